//! The table itself: one line for each setting, as (field, flag, type, default, note).

use super::Kind::{self, *};
use super::{Row, Treatment};

type Str = &'static str;

const fn honoured(name: Str, flag: Str, kind: Kind, default: Str, note: Str) -> Row {
    let flag = if let [b'-', b'-', ..] = name.as_bytes() { name.split_at(2).1 } else { flag };
    Row { name, flag, kind, default, treatment: Treatment::Honoured, note, zero_counts: false, synonym: "" }
}

const fn no_effect(name: Str, flag: Str, kind: Kind, default: Str, note: Str) -> Row {
    Row { treatment: Treatment::NoEffect, ..honoured(name, flag, kind, default, note) }
}

const fn refused(name: Str, flag: Str, kind: Kind, default: Str, note: Str) -> Row {
    Row { treatment: Treatment::Refused, ..honoured(name, flag, kind, default, note) }
}

impl Row {
    const fn zero_counts(self) -> Self {
        Self { zero_counts: true, ..self }
    }

    const fn or(self, synonym: Str) -> Self {
        Self { synonym, ..self }
    }
}

const MOST: i64 = i32::MAX as i64;
const INT: Kind = Integer(-MOST - 1, MOST);
const COUNT: Kind = Integer(0, MOST);
const POSITIVE: Kind = Integer(1, MOST);
const PORT: Kind = Integer(0, 65535);
const PERCENT: Kind = Integer(0, 100);
const PAIRS: Kind = Map('=');

const NO_CADVISOR: Str = "minke reads cgroups itself, and has no cAdvisor";
const NO_PINNING: Str = "minke gives no container CPUs or memory nodes of its own";
const NO_MOVES: Str = "minke moves no daemon into a cgroup; its service manager can";
const NO_PROFILER: Str = "minke has no /debug endpoints";
const ONE_DEAD: Str = "minke keeps the last dead instance of each container, and no other";
const ONE_STREAM: Str = "minke writes each line to standard error at once";

#[rustfmt::skip]
pub(crate) static SECTIONS: [(Str, &[Row]); 12] = [
    ("The program", &[
        honoured("--config", "", Path, "", "the KubeletConfiguration file, in YAML or JSON"),
        honoured("--config-dir", "", Path, "", "a directory whose *.conf files are laid over that file"),
        honoured("--help", "", Bool, "", "lists the flags"),
        honoured("--version", "", Text, "", "prints the version, at length with =raw; a version given as its value has no effect"),
        honoured("--root-dir", "", Path, "/var/lib/kubelet", "holds the pods' volumes and records"),
        honoured("featureGates", "feature-gates", Switches, "", "each gate is honoured, warned of or refused by itself"),
        honoured("oomScoreAdj", "oom-score-adj", Integer(-1000, 1000), "-999", "the node process's own OOM score").zero_counts(),
        honoured("maxOpenFiles", "max-open-files", Integer(0, i64::MAX), "1000000", "the node process's own limit on open files"),
        honoured("failSwapOn", "fail-swap-on", Bool, "true", "refuses to start on a machine with swap"),
        honoured("failCgroupV1", "fail-cgroupv1", Bool, "false", "refuses to start on a machine with cgroup v1"),
        no_effect("protectKernelDefaults", "protect-kernel-defaults", Bool, "", "the node neither changes nor checks the kernel's panic, overcommit and key settings"),
        honoured("syncFrequency", "sync-frequency", Duration, "1m", "how often a CSI volume is checked for a new size, or published again"),
        refused("runOnce", "runonce", Bool, "", "use `minke run` to run pods once"),
        honoured("--lock-file", "", Path, "", "a file to lock; the node waits until no other kubelet holds it"),
        honoured("--exit-on-lock-contention", "", Bool, "", "exits when another process opens that file"),
    ]),
    ("The API server", &[
        honoured("--kubeconfig", "", Path, "", "how to reach the API server; without it only static pods run"),
        honoured("kubeAPIQPS", "kube-api-qps", COUNT, "50", "requests a second; 0 is the default"),
        honoured("kubeAPIBurst", "kube-api-burst", COUNT, "100", "requests at once; 0 is the default"),
        honoured("eventRecordQPS", "event-qps", COUNT, "50", "events a second; 0 is no limit").zero_counts(),
        honoured("eventBurst", "event-burst", COUNT, "100", "events at once"),
        no_effect("contentType", "kube-api-content-type", Text, "application/vnd.kubernetes.protobuf", "minke speaks JSON to the API server").or("application/json"),
        no_effect("configMapAndSecretChangeDetectionStrategy", "", Choice(&["Watch", "Cache", "Get"]), "Watch", "minke always watches"),
        honoured("--bootstrap-kubeconfig", "", Path, "", "the credentials to ask for a client certificate with, when --kubeconfig has none that is valid; it need not exist"),
        honoured("rotateCertificates", "rotate-certificates", Bool, "", "renews the client certificate"),
    ]),
    ("The Node object", &[
        honoured("--hostname-override", "", Text, "", "the node's name, in place of the host name"),
        honoured("--node-ip", "", List, "", "the node's address, or one of each family; 0.0.0.0 or :: chooses a family"),
        honoured("--node-labels", "", PAIRS, "", "labels to register with"),
        honoured("--cloud-provider", "", Choice(&["external"]), "", "leaves the node tainted until a cloud controller has set it up"),
        honoured("providerID", "provider-id", Text, "", "the machine's name at its cloud provider"),
        honoured("registerNode", "register-node", Bool, "true", "creates the Node object"),
        honoured("registerWithTaints", "register-with-taints", Taints, "", "taints to register with"),
        honoured("nodeStatusUpdateFrequency", "node-status-update-frequency", Duration, "10s", "how often the node's status is worked out"),
        honoured("nodeStatusReportFrequency", "", Duration, "5m", "how often an unchanged status is posted; follows nodeStatusUpdateFrequency if only that is set"),
        honoured("nodeLeaseDurationSeconds", "", POSITIVE, "40", "the lease's length; it is renewed four times as often"),
        honoured("nodeStatusMaxImages", "node-status-max-images", Integer(-1, MOST), "50", "images listed in the status; -1 is all").zero_counts(),
        honoured("enableControllerAttachDetach", "enable-controller-attach-detach", Bool, "true", "leaves attaching volumes to the controller"),
    ]),
    ("Pods", &[
        honoured("staticPodPath", "pod-manifest-path", Path, "", "a static pod's manifest, or a directory of them"),
        honoured("fileCheckFrequency", "file-check-frequency", Duration, "20s", "how often static manifests are checked for a change that gave no notice"),
        refused("staticPodURL", "manifest-url", Text, "", "minke reads static pods only from files"),
        no_effect("staticPodURLHeader", "manifest-url-header", Opaque, "", "minke reads static pods only from files"),
        no_effect("httpCheckFrequency", "http-check-frequency", Duration, "20s", "minke reads static pods only from files"),
        honoured("maxPods", "max-pods", COUNT, "110", "the most pods on the node"),
        honoured("podsPerCore", "pods-per-core", COUNT, "", "the most pods for each CPU; 0 is no limit"),
        honoured("allowedUnsafeSysctls", "allowed-unsafe-sysctls", List, "", "further sysctls that pods may set; a name may end in *"),
        honoured("seccompDefault", "seccomp-default", Bool, "false", "gives the runtime's seccomp profile to pods that name none"),
        honoured("crashLoopBackOff.maxContainerRestartPeriod", "", Duration, "", "the longest wait between restarts, from 1s to 5m, which is the default").zero_counts(),
        honoured("userNamespaces.idsPerPod", "", Integer(0, u32::MAX as i64), "", "the ids in a pod's user namespace: a multiple of 65536, which is the default"),
        no_effect("volumePluginDir", "volume-plugin-dir", Path, "/usr/libexec/kubernetes/kubelet-plugins/volume/exec/", "minke refuses pods with FlexVolumes"),
        no_effect("--experimental-mounter-path", "", Path, "", "minke makes its mounts by system calls"),
        honoured("shutdownGracePeriod", "", Duration, "0s", "how long pods get to stop when the machine shuts down; with 0s, a shutdown is not delayed").zero_counts(),
        honoured("shutdownGracePeriodCriticalPods", "", Duration, "0s", "the last part of that time, which is kept for critical pods").zero_counts(),
        honoured("shutdownGracePeriodByPodPriority", "", Stages, "", "in place of those two, a time for each range of priorities"),
    ]),
    ("Network", &[
        honoured("clusterDomain", "cluster-domain", Text, "", "the domain that pods search"),
        honoured("clusterDNS", "cluster-dns", List, "", "the addresses of the cluster's DNS servers"),
        honoured("resolvConf", "resolv-conf", Path, "/etc/resolv.conf", "the resolver file that pods inherit from; \"\" is none").zero_counts(),
        honoured("podCIDR", "pod-cidr", Text, "", "the pods' addresses, until the Node object has some"),
        no_effect("hairpinMode", "hairpin-mode", Choice(&["promiscuous-bridge", "hairpin-veth", "none"]), "promiscuous-bridge", "the runtime's network decides"),
        no_effect("makeIPTablesUtilChains", "make-iptables-util-chains", Bool, "true", "the node makes no iptables chains"),
        no_effect("iptablesMasqueradeBit", "", INT, "14", "the node makes no iptables chains").zero_counts(),
        no_effect("iptablesDropBit", "", INT, "15", "the node makes no iptables chains").zero_counts(),
    ]),
    ("The HTTPS port", &[
        honoured("enableServer", "enable-server", Bool, "true", "serves the HTTPS port"),
        honoured("address", "address", Address, "0.0.0.0", "the address to serve on"),
        honoured("port", "port", Integer(1, 65535), "10250", "the HTTPS port"),
        honoured("readOnlyPort", "read-only-port", PORT, "", "a plain HTTP port for pods and metrics, open to all; 0 is none"),
        honoured("healthzBindAddress", "healthz-bind-address", Address, "127.0.0.1", "the address of the plain /healthz"),
        honoured("healthzPort", "healthz-port", PORT, "10248", "the port of the plain /healthz; 0 is none").zero_counts(),
        honoured("--cert-dir", "", Path, "/var/lib/kubelet/pki", "holds the certificates that the node asks for, and its self-signed one"),
        honoured("tlsCertFile", "tls-cert-file", Path, "", "the serving certificate, then its intermediates"),
        honoured("tlsPrivateKeyFile", "tls-private-key-file", Path, "", "that certificate's key"),
        honoured("tlsMinVersion", "tls-min-version", Choice(&["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"]), "", "the oldest TLS version; minke has none before 1.2"),
        honoured("tlsCipherSuites", "tls-cipher-suites", List, "", "the suites allowed for TLS 1.2; minke has those with ECDHE and either GCM or ChaCha20"),
        honoured("serverTLSBootstrap", "rotate-server-certificates", Bool, "", "asks the cluster for the serving certificate, and renews it"),
        honoured("authentication.x509.clientCAFile", "client-ca-file", Path, "", "the authorities whose client certificates are accepted"),
        honoured("authentication.webhook.enabled", "authentication-token-webhook", Bool, "true", "has the API server check bearer tokens; off by default without --kubeconfig"),
        honoured("authentication.webhook.cacheTTL", "authentication-token-webhook-cache-ttl", Duration, "2m", "how long a token's check is remembered"),
        honoured("authentication.anonymous.enabled", "anonymous-auth", Bool, "false", "takes requests without credentials, as system:anonymous"),
        honoured("authorization.mode", "authorization-mode", Choice(&["Webhook", "AlwaysAllow"]), "Webhook", "who decides on requests; AlwaysAllow by default without --kubeconfig"),
        honoured("authorization.webhook.cacheAuthorizedTTL", "authorization-webhook-cache-authorized-ttl", Duration, "5m", "how long a permission is remembered"),
        honoured("authorization.webhook.cacheUnauthorizedTTL", "authorization-webhook-cache-unauthorized-ttl", Duration, "30s", "how long a denial is remembered"),
        honoured("enableDebuggingHandlers", "enable-debugging-handlers", Bool, "true", "serves logs, exec, attach, port-forward and /configz"),
        no_effect("streamingConnectionIdleTimeout", "streaming-connection-idle-timeout", Duration, "4h", "the runtime decides"),
        no_effect("enableSystemLogHandler", "", Bool, "true", "minke never serves the machine's logs"),
        no_effect("enableSystemLogQuery", "", Bool, "false", "minke never serves the machine's logs"),
        no_effect("enableProfilingHandler", "", Bool, "true", NO_PROFILER),
        no_effect("enableDebugFlagsHandler", "", Bool, "true", NO_PROFILER),
        no_effect("enableContentionProfiling", "contention-profiling", Bool, "", NO_PROFILER),
        no_effect("showHiddenMetricsForVersion", "", Text, "", "minke hides no metrics"),
    ]),
    ("The runtime and images", &[
        honoured("containerRuntimeEndpoint", "container-runtime-endpoint", Text, "unix:///run/containerd/containerd.sock", "the runtime's CRI socket"),
        honoured("imageServiceEndpoint", "image-service-endpoint", Text, "", "the CRI socket for images, if it is another"),
        honoured("runtimeRequestTimeout", "runtime-request-timeout", Duration, "2m", "the limit on a call to the runtime, other than a pull or a stream"),
        no_effect("--pod-infra-container-image", "", Text, "", "the runtime chooses and keeps its own sandbox image"),
        honoured("registryPullQPS", "registry-qps", COUNT, "5", "pulls a second, beyond which a pull waits; 0 is no limit").zero_counts(),
        honoured("registryBurst", "registry-burst", COUNT, "10", "pulls at once"),
        honoured("serializeImagePulls", "serialize-image-pulls", Bool, "true", "starts one pull at a time; off by default if maxParallelImagePulls is over 1"),
        honoured("maxParallelImagePulls", "", POSITIVE, "", "the most pulls in progress; a pull that has taken 30s no longer counts").zero_counts(),
        honoured("--image-credential-provider-config", "", Path, "", "a CredentialProviderConfig, or a directory of them"),
        honoured("--image-credential-provider-bin-dir", "", Path, "", "the directory of those providers' programs"),
        refused("imagePullCredentialsVerificationPolicy", "", Text, "", "any pod may use an image that is already on the node").or("NeverVerify"),
        no_effect("preloadedImagesVerificationAllowlist", "", List, "", "any pod may use an image that is already on the node"),
    ]),
    ("Resources", &[
        honoured("systemReserved", "system-reserved", PAIRS, "", "cpu, memory, ephemeral-storage and pid kept back for the system"),
        honoured("kubeReserved", "kube-reserved", PAIRS, "", "the same, kept back for the node and the runtime"),
        honoured("enforceNodeAllocatable", "enforce-node-allocatable", List, "pods", "pods or none; limits on the reserved cgroups are refused"),
        no_effect("systemReservedCgroup", "system-reserved-cgroup", Text, "", "minke limits only the pods' cgroups"),
        no_effect("kubeReservedCgroup", "kube-reserved-cgroup", Text, "", "minke limits only the pods' cgroups"),
        no_effect("--experimental-allocatable-ignore-eviction", "", Bool, "", "allocatable always leaves room for the hard eviction thresholds"),
        honoured("cgroupRoot", "cgroup-root", Text, "", "the cgroup that holds the pods' cgroups"),
        honoured("cgroupsPerQOS", "cgroups-per-qos", Bool, "true", "gives each QoS class a cgroup; each pod has one either way"),
        honoured("cgroupDriver", "cgroup-driver", Choice(&["cgroupfs", "systemd"]), "cgroupfs", "for a runtime that reports no driver; where systemd is not running, it is cgroupfs with a warning"),
        no_effect("kubeletCgroups", "kubelet-cgroups", Text, "", NO_MOVES),
        no_effect("systemCgroups", "system-cgroups", Text, "", NO_MOVES),
        no_effect("--runtime-cgroups", "", Text, "", NO_MOVES),
        honoured("podPidsLimit", "pod-max-pids", Integer(i64::MIN, i64::MAX), "-1", "the most processes in a pod; -1 is no limit"),
        honoured("cpuCFSQuota", "cpu-cfs-quota", Bool, "true", "enforces CPU limits"),
        honoured("cpuCFSQuotaPeriod", "cpu-cfs-quota-period", Duration, "100ms", "the period of those limits, from 1ms to 1s"),
        honoured("singleProcessOOMKill", "", Bool, "", "on cgroup v2, lets the OOM killer take one process and not its whole container"),
        refused("memorySwap.swapBehavior", "", Choice(&["NoSwap", "LimitedSwap"]), "", "minke gives pods no swap").or("NoSwap"),
        no_effect("memoryThrottlingFactor", "", Float, "0.9", "it belongs to the MemoryQoS gate").zero_counts(),
        refused("qosReserved", "qos-reserved", PAIRS, "", "minke keeps no memory back from the lower QoS classes"),
        refused("cpuManagerPolicy", "cpu-manager-policy", Choice(&["none", "static"]), "none", NO_PINNING),
        no_effect("cpuManagerPolicyOptions", "cpu-manager-policy-options", PAIRS, "", NO_PINNING),
        no_effect("cpuManagerReconcilePeriod", "cpu-manager-reconcile-period", Duration, "10s", NO_PINNING),
        refused("reservedSystemCPUs", "reserved-cpus", Text, "", "minke keeps pods off no CPU; reserve an amount with systemReserved"),
        refused("memoryManagerPolicy", "memory-manager-policy", Choice(&["None", "Static"]), "None", NO_PINNING),
        no_effect("reservedMemory", "reserved-memory", Opaque, "", NO_PINNING),
        refused("topologyManagerPolicy", "topology-manager-policy", Choice(&["none", "best-effort", "restricted", "single-numa-node"]), "none", NO_PINNING),
        no_effect("topologyManagerScope", "topology-manager-scope", Choice(&["container", "pod"]), "container", NO_PINNING),
        no_effect("topologyManagerPolicyOptions", "topology-manager-policy-options", PAIRS, "", NO_PINNING),
    ]),
    ("Eviction and garbage collection", &[
        honoured("evictionHard", "eviction-hard", Map('<'), "imagefs.available<15%,imagefs.inodesFree<5%,memory.available<100Mi,nodefs.available<10%,nodefs.inodesFree<5%", "levels at which pods are evicted at once"),
        honoured("mergeDefaultEvictionSettings", "", Bool, "false", "keeps the default for each signal that evictionHard leaves out"),
        honoured("evictionSoft", "eviction-soft", Map('<'), "", "levels at which pods are evicted after a grace period"),
        honoured("evictionSoftGracePeriod", "eviction-soft-grace-period", PAIRS, "", "that period, for each signal"),
        honoured("evictionMaxPodGracePeriod", "eviction-max-pod-grace-period", INT, "", "the most seconds that a soft eviction gives a pod to stop; negative is the pod's own"),
        honoured("evictionMinimumReclaim", "eviction-minimum-reclaim", PAIRS, "", "how far past its level each signal is brought back"),
        honoured("evictionPressureTransitionPeriod", "eviction-pressure-transition-period", Duration, "5m", "how long a pressure condition outlasts its cause"),
        no_effect("kernelMemcgNotification", "kernel-memcg-notification", Bool, "", "minke measures memory at intervals"),
        honoured("localStorageCapacityIsolation", "local-storage-capacity-isolation", Bool, "true", "offers ephemeral-storage, and enforces limits on it"),
        honoured("volumeStatsAggPeriod", "volume-stats-agg-period", Duration, "1m", "how long a measure of a volume's size is used; negative is not to measure"),
        honoured("imageGCHighThresholdPercent", "image-gc-high-threshold", PERCENT, "85", "the disk usage at which unused images are removed; 100 is never").zero_counts(),
        honoured("imageGCLowThresholdPercent", "image-gc-low-threshold", PERCENT, "80", "the disk usage at which that stops").zero_counts(),
        honoured("imageMinimumGCAge", "minimum-image-ttl-duration", Duration, "2m", "the age below which an image is kept"),
        honoured("imageMaximumGCAge", "", Duration, "0s", "the time unused after which an image is removed; 0s is never"),
        no_effect("--maximum-dead-containers", "", INT, "-1", ONE_DEAD),
        no_effect("--maximum-dead-containers-per-container", "", INT, "1", ONE_DEAD),
        no_effect("--minimum-container-ttl-duration", "", Duration, "0s", ONE_DEAD),
    ]),
    ("Containers' logs", &[
        honoured("podLogsDir", "", Path, "/var/log/pods", "holds the containers' logs"),
        honoured("containerLogMaxSize", "container-log-max-size", Quantity, "10Mi", "the size at which a log is rotated; negative is never"),
        honoured("containerLogMaxFiles", "container-log-max-files", Integer(2, MOST), "5", "the most files in a container's log").zero_counts(),
        no_effect("containerLogMaxWorkers", "", POSITIVE, "1", "minke rotates a log as it reaches its size").zero_counts(),
        no_effect("containerLogMonitorInterval", "", Duration, "10s", "minke rotates a log as it reaches its size"),
    ]),
    ("The node's own log", &[
        honoured("logging.verbosity", "v", COUNT, "0", "how much the node logs; also -v"),
        honoured("logging.format", "logging-format", Choice(&["text", "json"]), "text", "the form of each line"),
        no_effect("logging.vmodule", "vmodule", Opaque, "", "it names the kubelet's source files"),
        no_effect("logging.flushFrequency", "log-flush-frequency", Nanoseconds, "5s", ONE_STREAM),
        no_effect("logging.options.text.splitStream", "log-text-split-stream", Bool, "", ONE_STREAM),
        no_effect("logging.options.text.infoBufferSize", "log-text-info-buffer-size", Quantity, "0", ONE_STREAM),
        no_effect("logging.options.json.splitStream", "log-json-split-stream", Bool, "", ONE_STREAM),
        no_effect("logging.options.json.infoBufferSize", "log-json-info-buffer-size", Quantity, "0", ONE_STREAM),
        no_effect("tracing", "", Opaque, "", "minke exports no traces"),
    ]),
    ("cAdvisor", &[
        no_effect("--application-metrics-count-limit", "", INT, "100", NO_CADVISOR),
        no_effect("--boot-id-file", "", Text, "/proc/sys/kernel/random/boot_id", NO_CADVISOR),
        no_effect("--container-hints", "", Text, "/etc/cadvisor/container_hints.json", NO_CADVISOR),
        no_effect("--containerd", "", Text, "/run/containerd/containerd.sock", NO_CADVISOR),
        no_effect("--containerd-namespace", "", Text, "k8s.io", NO_CADVISOR),
        no_effect("--enable-load-reader", "", Bool, "", NO_CADVISOR),
        no_effect("--event-storage-age-limit", "", Text, "default=0", NO_CADVISOR),
        no_effect("--event-storage-event-limit", "", Text, "default=0", NO_CADVISOR),
        no_effect("--global-housekeeping-interval", "", Duration, "1m", NO_CADVISOR),
        no_effect("--housekeeping-interval", "", Duration, "10s", NO_CADVISOR),
        no_effect("--log-cadvisor-usage", "", Bool, "", NO_CADVISOR),
        no_effect("--machine-id-file", "", Text, "/etc/machine-id,/var/lib/dbus/machine-id", NO_CADVISOR),
        no_effect("--storage-driver-buffer-duration", "", Duration, "1m", NO_CADVISOR),
        no_effect("--storage-driver-db", "", Text, "cadvisor", NO_CADVISOR),
        no_effect("--storage-driver-host", "", Text, "localhost:8086", NO_CADVISOR),
        no_effect("--storage-driver-password", "", Text, "", NO_CADVISOR),
        no_effect("--storage-driver-secure", "", Bool, "", NO_CADVISOR),
        no_effect("--storage-driver-table", "", Text, "stats", NO_CADVISOR),
        no_effect("--storage-driver-user", "", Text, "root", NO_CADVISOR),
    ]),
];
