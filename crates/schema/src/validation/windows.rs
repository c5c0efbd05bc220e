//! What a pod may have, given its operating system. No pod for Windows runs here, but charts carry them.

use minke_model::formats::dns_subdomain;
use minke_model::{At, Json};

use super::checks::Checks;
use super::pod::containers;

const MAX_CREDENTIALS_KIB: usize = 64;
const LINUX_IN_SPEC: [&str; 5] = ["hostUsers", "hostPID", "hostIPC", "shareProcessNamespace", "resources"];
const LINUX_IN_CONTEXT: [&str; 16] = [
    "allowPrivilegeEscalation",
    "appArmorProfile",
    "capabilities",
    "fsGroup",
    "fsGroupChangePolicy",
    "privileged",
    "procMount",
    "readOnlyRootFilesystem",
    "runAsGroup",
    "runAsUser",
    "seLinuxChangePolicy",
    "seLinuxOptions",
    "seccompProfile",
    "supplementalGroups",
    "supplementalGroupsPolicy",
    "sysctls",
];

pub(super) fn system(spec: &At) {
    let system = spec["os"]["name"].text();
    if spec.set("os").is_some_and(|os| os.field("name").require()) {
        let os = spec.field("os");
        os.field("name").reported_at(&os).one_of(&["linux", "windows"]);
    }
    let not_on_windows = |at: &At, names: &[&str]| {
        names
            .iter()
            .filter(|_| system == "windows")
            .for_each(|name| at.field(name).unwanted("cannot be set for Windows"));
    };
    not_on_windows(spec, &LINUX_IN_SPEC);
    for context in containers(spec).chain([spec.clone()]).filter_map(|owner| owner.set("securityContext")) {
        not_on_windows(&context, &LINUX_IN_CONTEXT);
        context.set("windowsOptions").inspect(options);
        if system == "linux" {
            context.field("windowsOptions").unwanted("cannot be set for Linux");
        }
    }
    host_processes(spec);
}

fn options(options: &At) {
    options.field("gmsaCredentialSpecName").may_be(dns_subdomain);
    if let Some(credentials) = options.set("gmsaCredentialSpec")
        && !(1..=MAX_CREDENTIALS_KIB << 10).contains(&credentials.text().len())
    {
        credentials.wrong(format_args!("must have from 1 byte to {MAX_CREDENTIALS_KIB} KiB"));
    }
    if let Some(name) = options.set("runAsUserName") {
        let (domain, user) = name.text().split_once('\\').unwrap_or(("", name.text()));
        let is_user = user.len() <= 104
            && user.contains(|c| c != '.' && c != ' ')
            && !user.contains(|c| r#""/\:;|=,+*?<>@[]"#.contains(c));
        let holds = is_user && domain.len() < 256 && !name.text().contains(|c: char| c.is_ascii_control());
        name.check(holds, "must be a Windows user, as USER or DOMAIN\\USER");
    }
}

/// All of a pod's containers are host processes, or none is.
fn host_processes(spec: &At) {
    let of_pod = spec["securityContext"]["windowsOptions"]["hostProcess"].as_bool();
    let (mut has_host, mut has_other) = (false, false);
    for container in containers(spec) {
        let own = container["securityContext"]["windowsOptions"]["hostProcess"].as_bool();
        if own.zip(of_pod).is_some_and(|(own, of_pod)| own != of_pod) {
            container.field("securityContext.windowsOptions.hostProcess").wrong("must be the same as the pod's");
        }
        *(if own.or(of_pod) == Some(true) { &mut has_host } else { &mut has_other }) = true;
    }
    if has_host && has_other {
        spec.wrong("if one container is a host process, all must be");
    }
    if has_host && spec["hostNetwork"] != true {
        spec.field("hostNetwork").wrong("must be true in a pod of host processes");
    }
}
