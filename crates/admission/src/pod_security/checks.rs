//! The baseline and the restricted standard, as a table. Numbers are the minor versions that brought each rule.

use minke_model::{Json, pod};
use serde_json::Value;

use super::policy::{Level, Policy};

const DEFAULT_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP \
    SETGID SETPCAP SETUID SYS_CHROOT";
const VOLUME_FIELDS: &str =
    "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret";
const SELINUX_TYPES: &[(u32, &str)] =
    &[(0, "container_t container_init_t container_kvm_t"), (31, "container_engine_t")];
const SYSCTLS: &[(u32, &str)] = &[
    (0, "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start"),
    (0, "net.ipv4.tcp_syncookies net.ipv4.ping_group_range"),
    (27, "net.ipv4.ip_local_reserved_ports"),
    (
        29,
        "net.ipv4.tcp_keepalive_time net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_fin_timeout",
    ),
    (32, "net.ipv4.tcp_rmem net.ipv4.tcp_wmem"),
];
const APPARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
/// The most containers, volumes or sysctls that one complaint names.
const MAX_NAMED: usize = 10;

struct Check {
    level: Level,
    since: u32,
    /// The version from which a restricted check says all that this one does.
    replaced: Option<u32>,
    reason: &'static str,
    /// Says who must do what, or nothing.
    find: fn(&Pod) -> Vec<Option<String>>,
}

const fn baseline(reason: &'static str, find: fn(&Pod) -> Vec<Option<String>>) -> Check {
    Check { level: Level::Baseline, since: 0, replaced: None, reason, find }
}

const fn restricted(since: u32, reason: &'static str, find: fn(&Pod) -> Vec<Option<String>>) -> Check {
    Check { level: Level::Restricted, since, ..baseline(reason, find) }
}

const CHECKS: &[Check] = &[
    baseline("forbidden AppArmor profile", |pod| {
        let is_unconfined = |key: &str, profile: &str| {
            key.starts_with(APPARMOR_ANNOTATION)
                && !["", "runtime/default"].contains(&profile)
                && !profile.starts_with("localhost/")
        };
        let annotations = pod.annotations.entries().filter(|(key, profile)| is_unconfined(key, profile.text()));
        vec![
            pod.contexts("must not set an Unconfined AppArmor profile", |it| is_unconfining(&it["appArmorProfile"])),
            complaint(
                "annotation",
                annotations.map(|(key, _)| key),
                "must be runtime/default or start with localhost/",
            ),
        ]
    }),
    Check {
        replaced: Some(22),
        ..baseline("non-default capabilities", |pod| vec![pod.adds_only("the default ones", DEFAULT_CAPABILITIES)])
    },
    baseline("host namespaces", |pod| {
        let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| pod.spec[field] == true);
        vec![
            Some(shared.map(|field| format!("{field}=true")).collect::<Vec<_>>().join(", "))
                .filter(|all| !all.is_empty()),
        ]
    }),
    Check {
        replaced: Some(0),
        ..baseline("hostPath volumes", |pod| {
            vec![pod.volumes("must not be of the host", |it| !it["hostPath"].is_null())]
        })
    },
    baseline("hostPort", |pod| {
        let is_of_host = |port: &Value| port["hostPort"].as_i64().is_some_and(|port| port != 0);
        vec![pod.containers("must not use a hostPort", |it| it["ports"].items().iter().any(is_of_host))]
    }),
    Check {
        since: 34,
        ..baseline("probe or lifecycle host", |pod| {
            let names_host =
                |handler: &Value| ["httpGet", "tcpSocket"].iter().any(|way| !handler[way]["host"].text().is_empty());
            vec![pod.containers("must not set the host of a probe or a hook", |it| {
                let probes = ["livenessProbe", "readinessProbe", "startupProbe"].map(|probe| &it[probe]);
                probes.into_iter().chain(it["lifecycle"].entries().map(|(_, hook)| hook)).any(names_host)
            })]
        })
    },
    baseline("privileged", |pod| {
        vec![pod.containers("must not set securityContext.privileged=true", |it| {
            it["securityContext"]["privileged"] == true
        })]
    }),
    baseline("procMount", |pod| {
        vec![pod.contexts("must not set securityContext.procMount", |it| {
            !["", "Default"].contains(&it["procMount"].text())
        })]
    }),
    baseline("seLinuxOptions", |pod| {
        vec![pod.contexts("must set no SELinux user or role, and only a container's type", |it| {
            let [user, role, kind] = ["user", "role", "type"].map(|field| it["seLinuxOptions"][field].text());
            !user.is_empty() || !role.is_empty() || !kind.is_empty() && !pod.knows(SELINUX_TYPES, kind)
        })]
    }),
    Check { replaced: Some(19), ..baseline("seccompProfile", |pod| vec![pod.without_seccomp()]) },
    baseline("forbidden sysctls", |pod| {
        let names = pod.spec["securityContext"]["sysctls"].items().iter().map(|sysctl| sysctl["name"].text());
        vec![complaint("sysctl", names.filter(|name| !pod.knows(SYSCTLS, name)), "must not be set")]
    }),
    baseline("hostProcess", |pod| {
        vec![
            pod.contexts("must not set windowsOptions.hostProcess=true", |it| {
                it["windowsOptions"]["hostProcess"] == true
            }),
        ]
    }),
    restricted(8, "allowPrivilegeEscalation != false", |pod| {
        let requirement = "must set securityContext.allowPrivilegeEscalation=false";
        vec![pod.containers(requirement, |it| it["securityContext"]["allowPrivilegeEscalation"] != false)]
    }),
    restricted(22, "unrestricted capabilities", |pod| {
        let keeps_some = |it: &Value| !it["securityContext"]["capabilities"]["drop"].texts().any(|name| name == "ALL");
        vec![
            pod.containers("must set securityContext.capabilities.drop=[\"ALL\"]", keeps_some),
            pod.adds_only("NET_BIND_SERVICE", "NET_BIND_SERVICE"),
        ]
    }),
    restricted(0, "restricted volume types", |pod| {
        vec![
            pod.volumes("must be of another type", |it| it.entries().any(|(field, _)| !is_among(VOLUME_FIELDS, field))),
        ]
    }),
    restricted(0, "runAsNonRoot != true", |pod| {
        vec![
            pod.contexts("must not set securityContext.runAsNonRoot=false", |it| it["runAsNonRoot"] == false),
            pod.lacking("runAsNonRoot", "must set securityContext.runAsNonRoot=true"),
        ]
    }),
    restricted(23, "runAsUser=0", |pod| vec![pod.contexts("must not set runAsUser=0", |it| it["runAsUser"] == 0)]),
    restricted(19, "seccompProfile", |pod| {
        let requirement = "must set securityContext.seccompProfile.type to \"RuntimeDefault\" or \"Localhost\"";
        vec![pod.without_seccomp().or_else(|| pod.lacking("seccompProfile", requirement))]
    }),
];

/// The reason and the details of each check that a pod or a template fails.
pub(super) fn violations(policy: Policy, object: &Value) -> impl Iterator<Item = (&'static str, String)> {
    let Policy { level, version } = policy;
    let pod = Pod { spec: &object["spec"], annotations: &object["metadata"]["annotations"], version };
    let is_replaced =
        move |check: &Check| level == Level::Restricted && check.replaced.is_some_and(|since| since <= version);
    let checks =
        CHECKS.iter().filter(move |check| check.level <= level && check.since <= version && !is_replaced(check));
    checks.filter_map(move |check| {
        let details: Vec<_> = (check.find)(&pod).into_iter().flatten().collect();
        (!details.is_empty()).then(|| (check.reason, details.join("; ")))
    })
}

struct Pod<'a> {
    spec: &'a Value,
    annotations: &'a Value,
    /// Of the standard.
    version: u32,
}

impl Pod<'_> {
    fn containers(&self, requirement: &str, offends: impl Fn(&Value) -> bool) -> Option<String> {
        complaint(
            "container",
            pod::containers(self.spec).filter(|it| offends(it)).map(|it| it["name"].text()),
            requirement,
        )
    }

    fn volumes(&self, requirement: &str, offends: impl Fn(&Value) -> bool) -> Option<String> {
        let volumes = self.spec["volumes"].items().iter();
        complaint("volume", volumes.filter(|it| offends(it)).map(|it| it["name"].text()), requirement)
    }

    /// Tests the security contexts of the pod and of each container.
    fn contexts(&self, requirement: &str, offends: impl Fn(&Value) -> bool) -> Option<String> {
        match (
            offends(&self.spec["securityContext"]),
            self.containers(requirement, |it| offends(&it["securityContext"])),
        ) {
            (true, Some(containers)) => Some(format!("pod and {containers}")),
            (true, None) => Some(format!("pod {requirement}")),
            (false, containers) => containers,
        }
    }

    /// The containers that neither set a field of the security context nor get it from the pod.
    fn lacking(&self, field: &str, requirement: &str) -> Option<String> {
        let lacks = |it: &Value| it["securityContext"][field].is_null();
        self.containers(requirement, lacks)
            .filter(|_| lacks(self.spec))
            .map(|containers| format!("pod or {containers}"))
    }

    fn adds_only(&self, what: &str, allowed: &str) -> Option<String> {
        self.containers(&format!("must include only {what} in securityContext.capabilities.add"), |it| {
            it["securityContext"]["capabilities"]["add"].texts().any(|name| !is_among(allowed, name))
        })
    }

    fn without_seccomp(&self) -> Option<String> {
        let requirement = "must not set securityContext.seccompProfile.type to \"Unconfined\"";
        self.contexts(requirement, |it| is_unconfining(&it["seccompProfile"]))
    }

    fn knows(&self, allowed: &[(u32, &str)], word: &str) -> bool {
        allowed.iter().any(|(since, words)| *since <= self.version && is_among(words, word))
    }
}

fn is_unconfining(profile: &Value) -> bool {
    !profile.is_null() && !["RuntimeDefault", "Localhost"].contains(&profile["type"].text())
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|each| each == word)
}

fn complaint<'a>(noun: &str, names: impl Iterator<Item = &'a str>, requirement: &str) -> Option<String> {
    let names: Vec<_> = names.take(MAX_NAMED).map(|name| format!("{name:?}")).collect();
    let plural = if names.len() > 1 { "s" } else { "" };
    (!names.is_empty()).then(|| format!("{noun}{plural} {} {requirement}", names.join(", ")))
}
