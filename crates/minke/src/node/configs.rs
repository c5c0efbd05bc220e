//! Turns the kubelet's settings into what each part is told.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use minke_certificates::{Role, serving_certificate_file};
use minke_cluster::{Offer, Registration, StaticPods};
use minke_cri::StatusResponse;
use minke_network::Ipv4Net;
use minke_node::{Backoff, Capacity, HugePages, RuntimeFeatures, Surroundings};
use minke_settings::{Amount, Authorization, Certificate, Settings};
use minke_shutdown::{Plan, Stage};
use minke_systemd::Driver;
use minke_throttle::Rate;
use minke_upkeep::{EvictionPolicy, ImagePolicy, Threshold};

use super::VERSION;

pub(crate) const LOG_LINKS: &str = "/var/log/containers";

pub(super) fn rate(given: Option<minke_settings::Rate>) -> Rate {
    given.map_or(Rate::UNLIMITED, |rate| Rate::per_second(rate.per_second, rate.burst))
}

/// Where the kubelet looks, and in its order.
fn login_files(root_dir: &Path) -> Vec<PathBuf> {
    // A service has no HOME.
    let home = std::env::var_os("HOME").map_or("/root".into(), PathBuf::from);
    let newer = [root_dir.into(), home.join(".docker"), "/.docker".into()].map(|it: PathBuf| it.join("config.json"));
    newer.into_iter().chain([root_dir, &home, Path::new("/")].map(|it| it.join(".dockercfg"))).collect()
}

/// The parent of all pods' cgroups, by its name under the cgroupfs driver.
pub(crate) fn pods_cgroup(settings: &Settings) -> String {
    format!("{}/kubepods", settings.cgroups.root.trim_end_matches('/'))
}

/// What a node that shares its process with the API is told besides its settings.
pub(crate) struct Embedding {
    pub pod_range: Ipv4Net,
    /// For pods, unless the settings name some.
    pub name_server: IpAddr,
    /// The port's certificate and its key, unless the settings name some.
    pub certificate: PathBuf,
    /// One more address for the port.
    pub also_at: Option<IpAddr>,
    pub log_links: PathBuf,
}

pub(crate) struct Configs<'a> {
    pub settings: &'a Settings,
    pub name: String,
    pub addresses: (IpAddr, Option<IpAddr>),
    embedding: Option<Embedding>,
    /// It is known once the runtime has been asked.
    pub cgroup_driver: Driver,
    pub capacity: Capacity,
    /// Less what is reserved.
    pub unreserved: Capacity,
    /// Less the hard eviction thresholds and the huge pages too.
    pub allocatable: Capacity,
    huge_pages: HugePages,
}

impl<'a> Configs<'a> {
    pub(crate) fn new(
        settings: &'a Settings,
        name: String,
        addresses: (IpAddr, Option<IpAddr>),
        embedding: Option<Embedding>,
    ) -> Result<Self> {
        let (capacity, reserved) = (Capacity::of_this_machine(&settings.root_dir), &settings.reserved);
        let unreserved = Capacity {
            milli_cpu: capacity.milli_cpu.saturating_sub(reserved.cpu.milli_value()),
            memory_bytes: capacity.memory_bytes.saturating_sub(reserved.memory.value()),
            storage_bytes: capacity.storage_bytes.saturating_sub(reserved.ephemeral_storage.value()),
        };
        let kept_free = |signal: &str, whole: i64| {
            let hard = settings.eviction.thresholds.iter().find(|it| it.signal == signal && it.grace.is_none());
            hard.map_or(0, |threshold| threshold.amount.out_of(whole))
        };
        let allocatable = Capacity {
            milli_cpu: unreserved.milli_cpu,
            memory_bytes: unreserved.memory_bytes.saturating_sub(kept_free("memory.available", capacity.memory_bytes)),
            storage_bytes: unreserved
                .storage_bytes
                .saturating_sub(kept_free("nodefs.available", capacity.storage_bytes)),
        };
        let Capacity { milli_cpu, memory_bytes, storage_bytes } = allocatable;
        for (resource, left) in [("cpu", milli_cpu), ("memory", memory_bytes), ("ephemeral-storage", storage_bytes)] {
            ensure!(
                left >= 0,
                "systemReserved, kubeReserved and evictionHard come to more {resource} than the machine has"
            );
        }
        let huge_pages = HugePages::of_this_machine(minke_cgroups::Hierarchies::discover()?.has_controller("hugetlb"));
        let allocatable = Capacity { memory_bytes: (memory_bytes - huge_pages.total_bytes()).max(0), ..allocatable };
        Ok(Self {
            settings,
            name,
            addresses,
            embedding,
            cgroup_driver: Driver::default(),
            capacity,
            unreserved,
            allocatable,
            huge_pages,
        })
    }

    fn log_links(&self) -> PathBuf {
        self.embedding.as_ref().map_or(LOG_LINKS.into(), |embedding| embedding.log_links.clone())
    }

    fn all_addresses(&self) -> Vec<IpAddr> {
        [self.addresses.0].into_iter().chain(self.addresses.1).collect()
    }

    fn max_pods(&self) -> u32 {
        let cores = u32::try_from(self.capacity.milli_cpu / 1000).unwrap_or(u32::MAX);
        let pods = &self.settings.pods;
        pods.per_core.map_or(pods.max, |each| pods.max.min(each.saturating_mul(cores)))
    }

    pub(super) fn node(&self, runtime: &StatusResponse) -> minke_node::Config {
        let Settings { root_dir, pods, dns, cgroups, images, eviction, .. } = self.settings;
        let defaults = minke_node::Config::new(&self.name, self.addresses.0, root_dir);
        let longest = pods.max_restart_backoff;
        let crash_backoff = Backoff { first: defaults.lifecycle.crash_backoff.first.min(longest), max: longest };
        let default_handler = runtime.runtime_handlers.iter().find(|handler| handler.name.is_empty());
        let storage_bytes = if eviction.storage_limits { self.allocatable.storage_bytes } else { i64::MAX };
        minke_node::Config {
            surroundings: Surroundings::Cluster,
            second_address: self.addresses.1,
            pod_log_dir: self.settings.logs.directory.clone(),
            log_link_dir: Some(self.log_links()),
            seccomp_by_default: pods.seccomp_default,
            ids_per_pod: pods.ids_per_pod,
            user_range_dir: crate::machine::USER_RANGES.into(),
            cgroup_root: Some(pods_cgroup(self.settings)),
            cgroup_driver: self.cgroup_driver,
            qos_cgroups: cgroups.per_qos,
            cpu_period: cgroups.cpu_quota.then_some(cgroups.cpu_quota_period),
            oom_kills_container: cgroups.single_process_oom_kill != Some(true),
            cluster_dns: match (&dns.cluster_servers[..], &self.embedding) {
                ([], Some(embedding)) => vec![embedding.name_server],
                (given, _) => given.into(),
            },
            resolver_relay: self.embedding.as_ref().map(|embedding| embedding.name_server),
            cluster_domain: dns.cluster_domain.clone().unwrap_or_default(),
            resolv_conf: dns.resolv_conf.clone().unwrap_or_default(),
            capacity: Capacity { storage_bytes, ..self.allocatable },
            reserved_memory_bytes: self.capacity.memory_bytes - self.allocatable.memory_bytes,
            huge_pages: self.huge_pages.clone(),
            max_pods: Some(self.max_pods()),
            pod_pid_limit: cgroups.pod_pids_limit.map(|limit| limit.try_into().unwrap_or(u32::MAX)),
            allowed_unsafe_sysctls: pods.allowed_unsafe_sysctls.clone(),
            volume_check_period: pods.sync_period,
            lifecycle: minke_node::Settings { crash_backoff, ..defaults.lifecycle },
            call_limit: self.settings.runtime.request_timeout,
            login_files: login_files(root_dir),
            credential_providers: images.credential_providers.clone(),
            max_parallel_pulls: images.max_parallel_pulls,
            pull_rate: rate(images.pull_rate),
            runtime_features: RuntimeFeatures {
                strict_supplemental_groups: runtime.features.as_ref().is_some_and(|has| has.supplemental_groups_policy),
                recursive_read_only: (default_handler.and_then(|handler| handler.features.as_ref()))
                    .is_some_and(|has| has.recursive_read_only_mounts),
            },
            ..defaults
        }
    }

    /// A node that shares its process with the API does not: it is a guest on a machine that may have a kubelet.
    pub(super) fn stands_for_kubelet(&self) -> bool {
        self.embedding.is_none()
    }

    pub(super) fn devices(&self) -> minke_devices::Config {
        let (plugin_directory, yields) = (PathBuf::from(minke_devices::PLUGIN_DIRECTORY), !self.stands_for_kubelet());
        let checkpoint_directory =
            if yields { self.settings.root_dir.join("device-plugins") } else { plugin_directory.clone() };
        minke_devices::Config { plugin_directory, checkpoint_directory, yields }
    }

    pub(super) fn cluster(&self) -> minke_cluster::Config {
        let Settings { root_dir, node, pods, server, api, eviction, .. } = self.settings;
        let offer = |amounts| Offer { amounts, pods: self.max_pods(), has_storage: eviction.storage_limits };
        let static_pods = |path: &PathBuf| StaticPods {
            path: path.clone(),
            copies: root_dir.join("static-pods"),
            rescan_period: pods.file_check_period,
        };
        minke_cluster::Config {
            name: self.name.clone(),
            version: VERSION.into(),
            addresses: self.all_addresses(),
            port: server.https.as_ref().map_or(0, |https| https.address.port()),
            capacity: offer(self.capacity),
            allocatable: offer(self.allocatable),
            registration: Registration {
                is_own_duty: node.register,
                labels: node.labels.clone(),
                taints: node.taints.clone(),
                provider_id: node.provider_id.clone(),
                pod_cidr: self.embedding.as_ref().map(|embedding| embedding.pod_range.to_string()),
                external_cloud: node.external_cloud_provider,
                given_addresses: node.addresses.iter().copied().filter(|address| !address.is_unspecified()).collect(),
                controller_attach_detach: node.controller_attach_detach,
            },
            checkpoint: self.stands_for_kubelet().then(|| root_dir.join("minke-checkpoint")),
            pod_cidrs: node.pod_cidrs.iter().map(ToString::to_string).collect(),
            status_update_period: node.status_update_period,
            status_report_period: node.status_report_period,
            lease_duration: node.lease_duration,
            max_images: node.max_images.unwrap_or(usize::MAX),
            event_rate: rate(api.as_ref().and_then(|api| api.event_rate)),
            static_pods: pods.static_path.as_ref().map(static_pods),
        }
    }

    pub(super) fn ports(&self) -> minke_port::Config {
        let server = &self.settings.server;
        let https = server.https.clone().map(|https| minke_port::Https {
            address: https.address,
            also_at: (self.embedding.iter().filter_map(|embedding| embedding.also_at))
                .filter(|address| !https.address.ip().is_unspecified() && *address != https.address.ip())
                .collect(),
            certificate: match (https.certificate, &self.embedding) {
                (Certificate::Files { certificate, key }, _) => minke_port::Certificate::Files { certificate, key },
                (_, Some(Embedding { certificate, .. })) => {
                    minke_port::Certificate::Files { certificate: certificate.clone(), key: certificate.clone() }
                }
                (Certificate::Requested { directory, meanwhile }, None) => {
                    let file = serving_certificate_file(&directory);
                    minke_port::Certificate::Awaited { file, meanwhile }
                }
                (Certificate::SelfSigned { directory }, None) => {
                    minke_port::Certificate::SelfSigned { directory, addresses: self.all_addresses() }
                }
            },
            min_version: if https.tls13_only { minke_port::TlsVersion::V1_3 } else { minke_port::TlsVersion::V1_2 },
            cipher_suites: https.cipher_suites,
            authentication: minke_port::Authentication {
                client_ca: https.client_ca,
                token_ttl: https.token_ttl,
                anonymous: https.anonymous,
            },
            authorization: match https.authorization {
                Authorization::AlwaysAllow => minke_port::Authorization::AlwaysAllow,
                Authorization::Webhook { allowed_ttl, denied_ttl } => {
                    minke_port::Authorization::Webhook { allowed_ttl, denied_ttl }
                }
            },
        });
        minke_port::Config {
            node_name: self.name.clone(),
            https,
            healthz: server.healthz,
            read_only: server.read_only,
            debugging_handlers: server.debugging_handlers,
            configz: self.settings.configz.clone(),
        }
    }

    pub(super) fn renewed_certificates(&self) -> Vec<(PathBuf, Role)> {
        let Settings { api, server, .. } = self.settings;
        let client = api.iter().filter(|api| api.rotate_certificates);
        let serving = server.https.iter().filter_map(|https| match &https.certificate {
            Certificate::Requested { directory, .. } => Some((directory.clone(), Role::Server)),
            _ => None,
        });
        client.map(|api| (api.certificate_directory.clone(), Role::Client)).chain(serving).collect()
    }

    pub(super) fn usage(&self, cgroups: minke_cgroups::Hierarchies) -> Result<minke_usage::Config> {
        Ok(minke_usage::Config {
            node_name: self.name.clone(),
            root_dir: self.settings.root_dir.clone(),
            pods_cgroup: self.cgroup_driver.cgroup(&cgroups, &pods_cgroup(self.settings))?,
            cgroups,
            version: VERSION.into(),
            volume_stats_period: self.settings.eviction.volume_stats_period,
        })
    }

    pub(super) fn upkeep(&self) -> Result<minke_upkeep::Config> {
        let Settings { eviction, images, cgroups, logs, .. } = self.settings;
        let amount = |amount| match amount {
            Amount::Absolute(quantity) => minke_upkeep::Amount::Quantity(quantity),
            Amount::Percent(percent) => minke_upkeep::Amount::Percent(percent),
        };
        let thresholds = eviction.thresholds.iter().map(|it| {
            let (signal, min_reclaim) = (it.signal.parse()?, it.min_reclaim.map(amount));
            Ok(Threshold { signal, amount: amount(it.amount), grace: it.grace, min_reclaim })
        });
        Ok(minke_upkeep::Config {
            pod_log_dir: logs.directory.clone(),
            log_link_dir: self.log_links(),
            eviction: EvictionPolicy {
                thresholds: thresholds.collect::<Result<_>>()?,
                max_pod_grace: eviction.max_pod_grace,
                transition_period: eviction.transition_period,
                enforce_allocatable: cgroups.enforce_allocatable,
                storage_limits: eviction.storage_limits,
                ..EvictionPolicy::default()
            },
            images: ImagePolicy {
                high_percent: images.gc_high_percent,
                low_percent: images.gc_low_percent,
                min_age: images.gc_min_age,
                max_age: images.gc_max_age,
                ..ImagePolicy::default()
            },
            faults_period: self.settings.node.status_update_period,
            ..minke_upkeep::Config::default()
        })
    }

    pub(super) fn shutdown(&self) -> Option<Plan> {
        Plan::new(self.settings.shutdown.iter().map(|stage| Stage { priority: stage.priority, period: stage.period }))
    }

    pub(super) fn rotation(&self) -> Option<minke_logs::Rotation> {
        let logs = &self.settings.logs;
        Some(minke_logs::Rotation {
            directory: logs.directory.clone(),
            max_size: logs.max_size?,
            max_files: logs.max_files,
        })
    }
}
