//! A container's security context, merged with its pod's.

use std::path::Path;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{AppArmorProfile, Container, Pod, SELinuxOptions, SeccompProfile};
use minke_cri::{
    Capability, Image, Int64Value, LinuxContainerSecurityContext, NamespaceMode, NamespaceOption, ProfileType,
    SeLinuxOption, SecurityProfile, SupplementalGroupsPolicy,
};

use crate::Config;
use crate::pod::{APP_ARMOR_ANNOTATION, PodExt, given};

const MASKED_PATHS: [&str; 12] = [
    "/proc/asound",
    "/proc/acpi",
    "/proc/interrupts",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/timer_list",
    "/proc/timer_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/sys/firmware",
    "/sys/devices/virtual/powercap",
];
const READ_ONLY_PATHS: [&str; 5] = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"];

/// These counters are a side channel between containers. Only some processors have them.
static THERMAL_PATHS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let cpus = (0..).map(|cpu| format!("/sys/devices/system/cpu/cpu{cpu}")).take_while(|cpu| Path::new(cpu).exists());
    let mut paths = cpus.map(|cpu| cpu + "/thermal_throttle").peekable();
    let has_them = paths.peek().is_some_and(|first| Path::new(first).exists());
    if has_them { paths.filter(|path| Path::new(path).exists()).collect() } else { Vec::new() }
});

fn is_privileged(container: &Container) -> bool {
    container.security_context.as_ref().is_some_and(|context| context.privileged == Some(true))
}

pub(super) fn has_privileged(pod: &Pod) -> bool {
    pod.all_containers().any(|container| is_privileged(&container))
}

pub(crate) fn namespaces(pod: &Pod) -> NamespaceOption {
    let spec = pod.spec();
    let mode = |of_host, otherwise| i32::from(if of_host == Some(true) { NamespaceMode::Node } else { otherwise });
    let pid = if spec.share_process_namespace == Some(true) { NamespaceMode::Pod } else { NamespaceMode::Container };
    NamespaceOption {
        network: mode(spec.host_network, NamespaceMode::Pod),
        pid: mode(spec.host_pid, pid),
        ipc: mode(spec.host_ipc, NamespaceMode::Pod),
        ..Default::default()
    }
}

/// `image` is awaited only if the image's user matters.
pub(crate) async fn security_context(
    config: &Config,
    pod: &Pod,
    container: &Container,
    image: impl Future<Output = Result<Image, String>>,
) -> Result<LinuxContainerSecurityContext, String> {
    let (own, shared) = (container.security_context.clone().unwrap_or_default(), pod.security());
    let (mut user, group) = (own.run_as_user.or(shared.run_as_user), own.run_as_group.or(shared.run_as_group));
    let non_root = own.run_as_non_root.or(shared.run_as_non_root) == Some(true);
    // CRI takes no group without a user.
    let needs_a_user = user.is_none() && group.is_some();
    let image = if needs_a_user || (non_root && user.is_none()) { image.await? } else { Image::default() };
    let image_user = image.uid.map(|uid| uid.value).or(image.username.is_empty().then_some(0));
    if non_root {
        check_non_root(user, image_user, &image.username)
            .map_err(|cause| format!("{cause} (pod: {:?}, container: {})", pod.described(), container.name))?;
    }
    let mut run_as_username = String::new();
    if needs_a_user {
        (user, run_as_username) = (image_user, image.username);
    }
    let privileged = is_privileged(container);
    let is_unmasked = privileged || own.proc_mount.as_deref() == Some("Unmasked");
    let (apparmor, apparmor_profile) = app_armor(pod, container)?.unzip();
    let masked = MASKED_PATHS.map(String::from).into_iter().chain(THERMAL_PATHS.iter().cloned());
    let groups_policy = match shared.supplemental_groups_policy.as_deref() {
        Some("Strict") => SupplementalGroupsPolicy::Strict,
        _ => SupplementalGroupsPolicy::Merge,
    };
    Ok(LinuxContainerSecurityContext {
        capabilities: own.capabilities.map(|chosen| Capability {
            add_capabilities: chosen.add.unwrap_or_default(),
            drop_capabilities: chosen.drop.unwrap_or_default(),
            ..Default::default()
        }),
        privileged,
        namespace_options: Some(namespaces(pod)),
        run_as_user: user.map(|value| Int64Value { value }),
        run_as_username,
        run_as_group: group.map(|value| Int64Value { value }),
        supplemental_groups: shared
            .fs_group
            .iter()
            .chain(shared.supplemental_groups.iter().flatten())
            .copied()
            .collect(),
        supplemental_groups_policy: groups_policy.into(),
        readonly_rootfs: own.read_only_root_filesystem == Some(true),
        no_new_privs: own.allow_privilege_escalation == Some(false),
        masked_paths: if is_unmasked { Vec::new() } else { masked.collect() },
        readonly_paths: if is_unmasked { Vec::new() } else { READ_ONLY_PATHS.map(String::from).into() },
        seccomp: Some(seccomp(config, own.seccomp_profile.as_ref().or(shared.seccomp_profile.as_ref()))?),
        apparmor,
        apparmor_profile: apparmor_profile.unwrap_or_default(),
        selinux_options: own.se_linux_options.as_ref().or(shared.se_linux_options.as_ref()).map(se_linux),
        ..Default::default()
    })
}

pub(super) fn se_linux(options: &SELinuxOptions) -> SeLinuxOption {
    let [user, role, r#type, level] =
        [&options.user, &options.role, &options.type_, &options.level].map(|part| part.clone().unwrap_or_default());
    SeLinuxOption { user, role, r#type, level }
}

/// In CRI's form, and in its older one. With none, a runtime applies its own profile where the host has AppArmor.
fn app_armor(pod: &Pod, container: &Container) -> Result<Option<(SecurityProfile, String)>, String> {
    let own = container.security_context.as_ref().and_then(|context| context.app_armor_profile.clone());
    let annotated = || {
        let annotation =
            pod.metadata.annotations.as_ref()?.get(&format!("{APP_ARMOR_ANNOTATION}{}", container.name))?;
        serde_json::from_value::<AppArmorProfile>(minke_schema::defaults::app_armor_profile(annotation)?).ok()
    };
    let Some(profile) = own.or_else(annotated).or_else(|| pod.security().app_armor_profile.clone()) else {
        return Ok(None);
    };
    let (kind, name, older) = match (profile.type_.as_str(), given(&profile.localhost_profile)) {
        ("Unconfined", _) => (ProfileType::Unconfined, "", "unconfined"),
        ("RuntimeDefault", _) => (ProfileType::RuntimeDefault, "", "runtime/default"),
        ("Localhost", Some(name)) => (ProfileType::Localhost, name, "localhost/"),
        _ => return Err("appArmorProfile must be RuntimeDefault, Unconfined, or Localhost with a profile".into()),
    };
    Ok(Some((SecurityProfile { profile_type: kind.into(), localhost_ref: name.into() }, format!("{older}{name}"))))
}

fn check_non_root(user: Option<i64>, image_user: Option<i64>, image_username: &str) -> Result<(), String> {
    match (user, image_user) {
        (Some(0), _) => Err("container's runAsUser breaks non-root policy".into()),
        (None, Some(0)) => Err("container has runAsNonRoot and image will run as root".into()),
        (None, None) => Err(format!(
            "container has runAsNonRoot and image has non-numeric user ({image_username}), \
             cannot verify user is non-root"
        )),
        // A number beyond 32 bits could wrap around to root.
        (None, Some(uid)) if u32::try_from(uid).is_err() => {
            Err(format!("container has runAsNonRoot and image has an invalid user id ({uid})"))
        }
        _ => Ok(()),
    }
}

fn seccomp(config: &Config, profile: Option<&SeccompProfile>) -> Result<SecurityProfile, String> {
    let (kind, localhost_ref) = match profile.map(|profile| (profile.type_.as_str(), given(&profile.localhost_profile)))
    {
        None if config.seccomp_by_default => (ProfileType::RuntimeDefault, String::new()),
        None | Some(("Unconfined", _)) => (ProfileType::Unconfined, String::new()),
        Some(("RuntimeDefault", _)) => (ProfileType::RuntimeDefault, String::new()),
        Some(("Localhost", Some(file))) => (ProfileType::Localhost, format!("{}/{file}", config.seccomp_dir.display())),
        Some(_) => return Err("seccompProfile must be RuntimeDefault, Unconfined, or Localhost with a profile".into()),
    };
    Ok(SecurityProfile { profile_type: kind.into(), localhost_ref })
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use serde_json::{Value, json};

    use super::*;
    use crate::pod::example;

    fn context(of_pod: Value, of_container: Value, image_user: &str) -> Result<LinuxContainerSecurityContext, String> {
        let pod =
            example(json!({"securityContext": of_pod, "containers": [{"name": "a", "securityContext": of_container}]}));
        let uid = image_user.parse().ok().map(|value| Int64Value { value });
        let image = Image { username: if uid.is_some() { "" } else { image_user }.into(), uid, ..Image::default() };
        security_context(&Config::example(), &pod, &pod.spec().containers[0], async { Ok(image) })
            .now_or_never()
            .unwrap()
    }

    #[test]
    fn run_as_non_root_needs_a_number_that_is_not_root() {
        for (own, image_user, refusal) in [
            (json!({}), "1000", None),
            (json!({"runAsUser": 5}), "", None),
            (json!({"runAsNonRoot": false}), "", None),
            (json!({}), "", Some("image will run as root (pod: \"web_shop(u1)\", container: a)")),
            (json!({}), "0", Some("image will run as root")),
            (json!({}), "4294967296", Some("invalid user id")),
            (json!({}), "app", Some("non-numeric user (app)")),
            (json!({"runAsUser": 0}), "1000", Some("breaks non-root policy")),
        ] {
            match (context(json!({"runAsNonRoot": true}), own, image_user), refusal) {
                (Ok(_), None) => {}
                (Err(error), Some(refusal)) if error.contains(refusal) => {}
                other => panic!("{image_user:?}: {other:?}"),
            }
        }
    }

    #[test]
    fn the_containers_settings_override_the_pods() {
        let shared = json!({
            "runAsUser": 1, "runAsGroup": 2, "fsGroup": 3, "supplementalGroups": [4],
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        let own = json!({
            "runAsUser": 9, "allowPrivilegeEscalation": false,
            "seccompProfile": {"type": "Localhost", "localhostProfile": "a/b.json"},
        });
        let merged = context(shared, own, "").unwrap();
        assert_eq!((merged.run_as_user.unwrap().value, merged.run_as_group.unwrap().value), (9, 2));
        assert_eq!((merged.supplemental_groups, merged.no_new_privs), (vec![3, 4], true));
        assert_eq!(merged.seccomp.unwrap().localhost_ref, "/node/seccomp/a/b.json");
        assert!(merged.masked_paths.contains(&"/proc/kcore".into()));
    }

    #[test]
    fn a_group_alone_goes_with_the_images_user() {
        let with_group = |image_user| context(json!({"runAsGroup": 2}), json!({}), image_user).unwrap();
        assert_eq!(with_group("7").run_as_user.unwrap().value, 7);
        assert_eq!((with_group("app").run_as_user, with_group("app").run_as_username.as_str()), (None, "app"));
    }

    #[test]
    fn each_container_has_its_own_processes_unless_the_pod_says_otherwise() {
        let pid = |spec| namespaces(&example(spec)).pid();
        assert_eq!(pid(json!({})), NamespaceMode::Container);
        assert_eq!(pid(json!({"shareProcessNamespace": true})), NamespaceMode::Pod);
        assert_eq!(pid(json!({"hostPID": true})), NamespaceMode::Node);
    }

    #[test]
    fn an_app_armor_profile_is_the_containers_or_else_its_annotations_or_else_the_pods() {
        let chosen = |of_pod: &str, annotation: &str, own: &str| {
            let field = |kind: &str| json!({"appArmorProfile": (!kind.is_empty()).then(|| json!({"type": kind}))});
            let containers = json!([{"name": "a", "securityContext": field(own)}]);
            let mut pod = example(json!({"securityContext": field(of_pod), "containers": containers}));
            pod.metadata.annotations = Some([(format!("{APP_ARMOR_ANNOTATION}a"), annotation.into())].into());
            let chosen = app_armor(&pod, &pod.spec().containers[0]).unwrap();
            chosen.map(|(it, older)| format!("{:?} {} {older}", it.profile_type(), it.localhost_ref))
        };
        assert_eq!(chosen("", "", ""), None);
        assert_eq!(chosen("RuntimeDefault", "", "").unwrap(), "RuntimeDefault  runtime/default");
        assert_eq!(chosen("RuntimeDefault", "localhost/web", "").unwrap(), "Localhost web localhost/web");
        assert_eq!(chosen("RuntimeDefault", "localhost/web", "Unconfined").unwrap(), "Unconfined  unconfined");
    }

    #[test]
    fn a_containers_se_linux_options_replace_all_its_pods() {
        let shared = json!({"seLinuxOptions": {"type": "spc_t", "level": "s0:c1"}});
        let sent = |own| context(shared.clone(), own, "").unwrap().selinux_options.map(|it| [it.r#type, it.level]);
        assert_eq!(sent(json!({})).unwrap(), ["spc_t", "s0:c1"]);
        assert_eq!(sent(json!({"seLinuxOptions": {"level": "s0:c2"}})).unwrap(), ["", "s0:c2"]);
    }

    #[test]
    fn an_unmasked_proc_has_no_path_hidden_or_read_only() {
        let unmasked = context(json!({}), json!({"procMount": "Unmasked"}), "").unwrap();
        assert!(unmasked.masked_paths.is_empty() && unmasked.readonly_paths.is_empty());
    }
}
