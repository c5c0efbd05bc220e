//! The fields of a pod that minke cannot honour.
//!
//! A field that a pod relies on for its data or its confinement is refused. One without which it still does its work
//! is warned of. The structs are taken apart in full, so that a field of a newer Kubernetes fails to compile until it
//! is put on one side.

use std::fmt;

use k8s_openapi::api::core::v1::{
    AppArmorProfile, Container, Pod, PodSecurityContext, PodSpec, ResourceRequirements, SELinuxOptions,
    SecurityContext, Toleration, Volume,
};

use minke_lsm::{apparmor, selinux};
use minke_schema::{Quantity, Resources};

use crate::Surroundings;
use crate::pod::{APP_ARMOR_ANNOTATION, PodExt, given, is_sidecar};

const NO_SCHEDULER: &str = "has no effect: the pod runs on this machine, and no scheduler places it";
const NO_CLUSTER: &str = "is supported only on the node of a cluster";
/// No program starts in less. It is what `512m` or `128` comes to, for someone who meant megabytes.
const MIN_MEMORY_BYTES: i64 = 64 << 10;
const TOO_LITTLE_MEMORY: &str = "is under 64Ki, too little to start anything: megabytes are written as in 512Mi";
const NO_DYNAMIC_RESOURCES: &str = "dynamic resource allocation is not supported";
const NOT_MEASURED: &str = "is not enforced: only the node of a cluster measures what pods write to disk";
const NO_SE_LINUX: &str = "has no effect: this machine does not have SELinux enabled";
pub(super) const NO_APP_ARMOR: &str = "AppArmor is not enabled on the host";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// As in `spec.containers[0].restartPolicyRules`.
    pub field: String,
    pub cause: String,
    pub treatment: Treatment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// The pod does not run.
    Refuse,
    /// The pod runs without it.
    Warn,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.cause)
    }
}

/// Everything in a defaulted pod that would not have its effect on a node with no cluster around it.
///
/// Admission rejects a pod with a refused field, and reports each warning as an event with reason `UnsupportedField`.
pub fn unsupported(pod: &Pod) -> Vec<Finding> {
    findings(pod, Surroundings::None)
}

/// The same for a node in these surroundings.
pub fn findings(pod: &Pod, surroundings: Surroundings) -> Vec<Finding> {
    let (mut findings, is_alone) = (Vec::new(), surroundings == Surroundings::None);
    let mut annotations = Scope { findings: &mut findings, path: "metadata".into(), is_alone };
    for (key, profile) in pod.metadata.annotations.iter().flatten() {
        let confines = key.starts_with(APP_ARMOR_ANNOTATION) && !matches!(profile.as_str(), "" | "unconfined");
        annotations.refuse(confines && !apparmor::is_enabled(), format_args!("annotations[{key}]"), NO_APP_ARMOR);
    }
    // The scheduler has met a request for an extended resource with a claim, so no plugin would give the device.
    let has_claim = pod.status.as_ref().is_some_and(|status| status.extended_resource_claim_status.is_some());
    let mut status = Scope { findings: &mut findings, path: "status".into(), is_alone };
    status.refuse(has_claim, "extendedResourceClaimStatus", NO_DYNAMIC_RESOURCES);
    Scope { findings: &mut findings, path: "spec".into(), is_alone }.spec(pod.spec());
    findings
}

pub(super) fn of_ephemeral(container: &Container, index: usize) -> Vec<Finding> {
    let mut findings = Vec::new();
    let path = format!("spec.ephemeralContainers[{index}]");
    Scope { findings: &mut findings, path, is_alone: false }.container(container, false);
    findings
}

fn listed<T>(list: &Option<Vec<T>>) -> bool {
    list.as_ref().is_some_and(|list| !list.is_empty())
}

fn set<T: Default + PartialEq>(field: &Option<T>) -> bool {
    field.as_ref().is_some_and(|value| *value != T::default())
}

/// The API server gives these two to every pod.
fn is_default_toleration(toleration: &Toleration) -> bool {
    matches!(toleration.key.as_deref(), Some("node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable"))
}

struct Scope<'a> {
    findings: &'a mut Vec<Finding>,
    path: String,
    /// There is no cluster.
    is_alone: bool,
}

impl Scope<'_> {
    fn at(&mut self, field: impl fmt::Display) -> Scope<'_> {
        Scope { path: format!("{}.{field}", self.path), findings: self.findings, is_alone: self.is_alone }
    }

    fn note(&mut self, treatment: Treatment, found: bool, field: impl fmt::Display, cause: &str) {
        if found {
            self.findings.push(Finding { field: format!("{}.{field}", self.path), cause: cause.into(), treatment });
        }
    }

    fn refuse(&mut self, found: bool, field: impl fmt::Display, cause: &str) {
        self.note(Treatment::Refuse, found, field, cause);
    }

    fn warn(&mut self, found: bool, field: impl fmt::Display, cause: &str) {
        self.note(Treatment::Warn, found, field, cause);
    }

    fn warn_if_alone(&mut self, found: bool, field: impl fmt::Display, cause: &str) {
        self.warn(found && self.is_alone, field, cause);
    }

    fn spec(&mut self, spec: &PodSpec) {
        #[rustfmt::skip]
        let PodSpec {
            affinity, containers, ephemeral_containers, init_containers, node_selector, os, readiness_gates,
            resource_claims, resources, runtime_class_name, scheduler_name, scheduling_gates, security_context,
            tolerations, topology_spread_constraints, volumes,
            // Honoured.
            active_deadline_seconds: _, dns_config: _, dns_policy: _, host_aliases: _, host_ipc: _, host_network: _,
            host_pid: _, hostname: _, hostname_override: _, image_pull_secrets: _, overhead: _, restart_policy: _,
            set_hostname_as_fqdn: _, share_process_namespace: _, subdomain: _, termination_grace_period_seconds: _,
            host_users: _,
            // Filled in on every pod of a cluster, and about things that only a cluster has.
            automount_service_account_token: _, enable_service_links: _, node_name: _, preemption_policy: _,
            priority: _, priority_class_name: _, service_account: _, service_account_name: _,
        } = spec;
        self.refuse(os.as_ref().is_some_and(|os| os.name != "linux"), "os.name", "only Linux pods can run here");
        self.refuse(self.is_alone && given(runtime_class_name).is_some(), "runtimeClassName", NO_CLUSTER);
        self.refuse(listed(resource_claims), "resourceClaims", NO_DYNAMIC_RESOURCES);
        self.refuse(self.is_alone && listed(ephemeral_containers), "ephemeralContainers", NO_CLUSTER);

        let selects = |(key, value): (&String, &String)| key != "kubernetes.io/os" || value != "linux";
        self.warn_if_alone(node_selector.iter().flatten().any(selects), "nodeSelector", NO_SCHEDULER);
        self.warn_if_alone(set(affinity), "affinity", NO_SCHEDULER);
        self.warn_if_alone(!tolerations.iter().flatten().all(is_default_toleration), "tolerations", NO_SCHEDULER);
        self.warn_if_alone(listed(topology_spread_constraints), "topologySpreadConstraints", NO_SCHEDULER);
        self.warn_if_alone(
            given(scheduler_name).is_some_and(|name| name != "default-scheduler"),
            "schedulerName",
            NO_SCHEDULER,
        );
        self.warn_if_alone(
            listed(scheduling_gates),
            "schedulingGates",
            "nothing would remove them, so the pod starts at once",
        );
        self.warn_if_alone(
            listed(readiness_gates),
            "readinessGates",
            "nothing sets them, so the pod will never be Ready",
        );

        self.resources(resources);
        security_context.iter().for_each(|context| self.at("securityContext").pod_security(context));
        for (index, volume) in volumes.iter().flatten().enumerate() {
            self.at(format_args!("volumes[{index}]")).volume(volume);
        }
        for (index, container) in init_containers.iter().flatten().enumerate() {
            self.at(format_args!("initContainers[{index}]")).container(container, is_sidecar(container));
        }
        for (index, container) in containers.iter().enumerate() {
            self.at(format_args!("containers[{index}]")).container(container, false);
        }
    }

    fn container(&mut self, container: &Container, is_sidecar: bool) {
        #[rustfmt::skip]
        let Container {
            env, lifecycle, resources, restart_policy, restart_policy_rules, security_context, stdin, tty,
            // Honoured.
            args: _, command: _, env_from: _, image: _, image_pull_policy: _, liveness_probe: _, name: _, ports: _,
            readiness_probe: _, startup_probe: _, termination_message_path: _, termination_message_policy: _,
            volume_devices: _, volume_mounts: _, working_dir: _,
            // These only say how to attach and to resize.
            stdin_once: _, resize_policy: _,
        } = container;
        let no_rules = "only the pod's restartPolicy, and Always on an init container, are supported";
        self.refuse(restart_policy.is_some() && !is_sidecar, "restartPolicy", no_rules);
        self.refuse(listed(restart_policy_rules), "restartPolicyRules", no_rules);
        self.warn_if_alone(*stdin == Some(true), "stdin", "nothing can attach to the container, so it gets no input");
        self.warn_if_alone(
            *tty == Some(true),
            "tty",
            "nothing can attach to the container, so nobody is at its terminal",
        );
        for (index, variable) in env.iter().flatten().enumerate() {
            let from_file = variable.value_from.as_ref().is_some_and(|source| source.file_key_ref.is_some());
            let field = format_args!("env[{index}].valueFrom.fileKeyRef");
            self.refuse(from_file, field, "variables from files are not supported");
        }
        if let Some(lifecycle) = lifecycle {
            let cause = "is not supported: set STOPSIGNAL in the image, or send the signal from a preStop hook";
            self.refuse(lifecycle.stop_signal.is_some(), "lifecycle.stopSignal", cause);
            for (name, hook) in [("postStart", &lifecycle.post_start), ("preStop", &lifecycle.pre_stop)] {
                let is_tcp = hook.as_ref().is_some_and(|hook| hook.tcp_socket.is_some());
                self.warn(
                    is_tcp,
                    format_args!("lifecycle.{name}.tcpSocket"),
                    "such a hook always fails, as in Kubernetes",
                );
            }
        }
        self.resources(resources);
        security_context.iter().for_each(|context| self.at("securityContext").container_security(context));
    }

    fn resources(&mut self, resources: &Option<ResourceRequirements>) {
        let Some(ResourceRequirements { claims, limits, requests }) = resources else { return };
        self.refuse(listed(claims), "resources.claims", NO_DYNAMIC_RESOURCES);
        let is_limited = |name: &str| limits.as_ref().is_some_and(|limits| limits.contains_key(name));
        let limited = limits.iter().flatten().map(|(name, _)| ("limits", name));
        let only_requested = requests.iter().flatten().map(|(name, _)| ("requests", name)).filter(|r| !is_limited(r.1));
        for (side, name) in limited.chain(only_requested) {
            let field = format_args!("resources.{side}[{name}]");
            match name.as_str() {
                "memory" if side == "limits" => {
                    let bytes = Resources::limits(resources.as_ref()).get("memory").map_or(0, Quantity::value);
                    self.refuse((1..MIN_MEMORY_BYTES).contains(&bytes), field, TOO_LITTLE_MEMORY);
                }
                "cpu" | "memory" => {}
                "ephemeral-storage" => self.warn_if_alone(side == "limits", field, NOT_MEASURED),
                _ => self.refuse(self.is_alone, field, NO_CLUSTER),
            }
        }
    }

    fn pod_security(&mut self, context: &PodSecurityContext) {
        #[rustfmt::skip]
        let PodSecurityContext {
            app_armor_profile, se_linux_change_policy, se_linux_options, windows_options,
            // Honoured.
            fs_group: _, fs_group_change_policy: _, run_as_group: _, run_as_non_root: _, run_as_user: _,
            seccomp_profile: _, supplemental_groups: _, supplemental_groups_policy: _, sysctls: _,
        } = context;
        let by_option = se_linux_change_policy.as_deref() == Some("MountOption") && selinux::is_enabled();
        self.warn(by_option, "seLinuxChangePolicy", "volumes are relabelled file by file, as with Recursive");
        self.platform_security(app_armor_profile, se_linux_options, set(windows_options));
    }

    fn container_security(&mut self, context: &SecurityContext) {
        #[rustfmt::skip]
        let SecurityContext {
            app_armor_profile, se_linux_options, windows_options,
            // Honoured.
            allow_privilege_escalation: _, capabilities: _, privileged: _, read_only_root_filesystem: _,
            run_as_group: _, run_as_non_root: _, run_as_user: _, seccomp_profile: _, proc_mount: _,
        } = context;
        self.platform_security(app_armor_profile, se_linux_options, set(windows_options));
    }

    fn platform_security(
        &mut self,
        app_armor: &Option<AppArmorProfile>,
        se_linux: &Option<SELinuxOptions>,
        windows: bool,
    ) {
        let confines = app_armor.as_ref().is_some_and(|profile| profile.type_ != "Unconfined");
        self.refuse(confines && !apparmor::is_enabled(), "appArmorProfile", NO_APP_ARMOR);
        // One warning speaks for the pod and all its containers.
        let is_first = || !self.findings.iter().any(|finding| finding.cause == NO_SE_LINUX);
        self.warn(set(se_linux) && !selinux::is_enabled() && is_first(), "seLinuxOptions", NO_SE_LINUX);
        self.warn(windows, "windowsOptions", "has no effect on Linux");
    }

    fn volume(&mut self, volume: &Volume) {
        let rest = Volume {
            name: String::new(),
            config_map: None,
            csi: None,
            downward_api: None,
            empty_dir: None,
            ephemeral: None,
            host_path: None,
            image: None,
            nfs: None,
            persistent_volume_claim: None,
            projected: None,
            secret: None,
            ..volume.clone()
        };
        if let Ok(serde_json::Value::Object(fields)) = serde_json::to_value(rest) {
            for kind in fields.keys().filter(|field| *field != "name") {
                self.refuse(true, kind, "this kind of volume is not supported");
            }
        }
        let no_claims = "claims need a cluster: use `minke up`, or hostPath for data that must last";
        self.refuse(self.is_alone && volume.persistent_volume_claim.is_some(), "persistentVolumeClaim", no_claims);
        self.refuse(self.is_alone && volume.ephemeral.is_some(), "ephemeral", no_claims);
        self.refuse(self.is_alone && volume.csi.is_some(), "csi", "CSI drivers need a cluster: use `minke up`");
        let is_relative = volume.host_path.as_ref().is_some_and(|source| !source.path.starts_with('/'));
        self.refuse(is_relative, "hostPath.path", "must be an absolute path");
        if let Some(empty) = &volume.empty_dir {
            let medium = given(&empty.medium);
            let is_huge = medium.is_some_and(|medium| medium == "HugePages" || medium.starts_with("HugePages-"));
            self.refuse(is_huge && self.is_alone, "emptyDir.medium", NO_CLUSTER);
            let is_unknown = !is_huge && medium.is_some_and(|medium| medium != "Memory");
            self.refuse(is_unknown, "emptyDir.medium", "only Memory and HugePages are supported");
            self.warn_if_alone(medium.is_none() && empty.size_limit.is_some(), "emptyDir.sizeLimit", NOT_MEASURED);
        }
        for (index, source) in volume.projected.iter().flat_map(|all| all.sources.iter().flatten()).enumerate() {
            let mut scope = self.at(format_args!("projected.sources[{index}]"));
            scope.refuse(
                source.cluster_trust_bundle.is_some(),
                "clusterTrustBundle",
                "trust bundles are not supported",
            );
            scope.refuse(source.pod_certificate.is_some(), "podCertificate", "pod certificates are not supported");
        }
    }
}
