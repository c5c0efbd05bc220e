//! What discovery says of each kind, and which of them nothing acts on.

use minke_model::Verb::{self, Create, Delete, Get, List, Patch, Update, Watch};
use minke_model::{Kind, Scale};

use crate::declared::Declared;
use crate::{
    accounts, admission, api_services, autoscaling, budgets, certificates, classes, data, devices, endpoints, events,
    flow_control, leases, limits, metrics, namespaces, networking, nodes, pods, rbac, services, storage, unstored,
    workloads,
};

const CREATE: &[Verb] = &[Create];
const STATUS: &[&str] = &["status"];
const SCALE: &[&str] = &["scale", "status"];
const OF_POD: &[&str] = &[
    "attach",
    "binding",
    "ephemeralcontainers",
    "eviction",
    "exec",
    "log",
    "portforward",
    "proxy",
    "resize",
    "status",
];
const EXTENSIONS: &str = "api-extensions";

// Each of these ends the sentence "minke stores this kind, but does not".
const NO_CAPACITY: &str = "schedule by the capacity of storage";
const NO_MODIFICATION: &str = "modify volumes";
const NO_DEVICES: &str = "allocate devices";
const NO_QUEUES: &str = "queue requests by priority";
const NO_RANGES: &str = "consult it: Services get their addresses from the range that it was started with";
const NO_SCALING: &str = "scale anything by it";

const USE_SLICES: &str = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice";

pub(crate) fn kinds() -> Vec<Kind> {
    let mut all = Vec::new();
    let mut add = |api_version, entries: &[Entry]| all.extend(entries.iter().map(|entry| entry.kind(api_version)));
    add(
        "v1",
        &[
            namespaced("Binding", "bindings", &unstored::BINDING).verbs(CREATE),
            global("ComponentStatus", "componentstatuses", &unstored::COMPONENT_STATUS).short("cs").verbs(&[Get, List]),
            namespaced("ConfigMap", "configmaps", &data::CONFIG_MAP).short("cm"),
            namespaced("Endpoints", "endpoints", &endpoints::RULES).short("ep").deprecated(USE_SLICES),
            namespaced("Event", "events", &events::CORE).short("ev"),
            namespaced("LimitRange", "limitranges", &limits::RANGE).short("limits"),
            global("Namespace", "namespaces", &namespaces::RULES)
                .short("ns")
                .with(&["finalize", "status"])
                .verbs(&[Create, Delete, Get, List, Patch, Update, Watch]),
            global("Node", "nodes", &nodes::RULES).short("no").with(&["proxy", "status"]),
            namespaced("PersistentVolumeClaim", "persistentvolumeclaims", &storage::CLAIM).short("pvc").with(STATUS),
            global("PersistentVolume", "persistentvolumes", &storage::VOLUME).short("pv").with(STATUS),
            namespaced("Pod", "pods", &pods::POD).short("po").category("all").with(OF_POD),
            namespaced("PodTemplate", "podtemplates", &workloads::POD_TEMPLATE),
            workload("ReplicationController", "replicationcontrollers", &workloads::REPLICATION_CONTROLLER).short("rc"),
            namespaced("ResourceQuota", "resourcequotas", &limits::QUOTA)
                .short("quota")
                .with(STATUS)
                .idle("enforce it"),
            namespaced("Secret", "secrets", &data::SECRET),
            namespaced("ServiceAccount", "serviceaccounts", &accounts::RULES).short("sa").with(&["token"]),
            namespaced("Service", "services", &services::RULES).short("svc").category("all").with(&["proxy", "status"]),
        ],
    );
    add(
        "apiregistration.k8s.io/v1",
        &[global("APIService", "apiservices", &api_services::RULES).category(EXTENSIONS).with(STATUS)],
    );
    add(
        "apps/v1",
        &[
            namespaced("ControllerRevision", "controllerrevisions", &workloads::CONTROLLER_REVISION),
            workload("DaemonSet", "daemonsets", &workloads::DAEMON_SET).short("ds").with(STATUS),
            workload("Deployment", "deployments", &workloads::DEPLOYMENT).short("deploy"),
            workload("ReplicaSet", "replicasets", &workloads::REPLICA_SET).short("rs"),
            workload("StatefulSet", "statefulsets", &workloads::STATEFUL_SET).short("sts"),
        ],
    );
    add(
        "batch/v1",
        &[
            workload("CronJob", "cronjobs", &workloads::CRON_JOB).short("cj").with(STATUS),
            workload("Job", "jobs", &workloads::JOB).with(STATUS),
        ],
    );
    add("events.k8s.io/v1", &[namespaced("Event", "events", &events::VIEW).short("ev").view_of("v1", "events")]);
    add(
        "authentication.k8s.io/v1",
        &[
            global("SelfSubjectReview", "selfsubjectreviews", &Declared::PLAIN).verbs(CREATE),
            global("TokenReview", "tokenreviews", &Declared::PLAIN).verbs(CREATE),
        ],
    );
    add(
        "authorization.k8s.io/v1",
        &[
            namespaced("LocalSubjectAccessReview", "localsubjectaccessreviews", &Declared::PLAIN).verbs(CREATE),
            global("SelfSubjectAccessReview", "selfsubjectaccessreviews", &Declared::PLAIN).verbs(CREATE),
            global("SelfSubjectRulesReview", "selfsubjectrulesreviews", &Declared::PLAIN).verbs(CREATE),
            global("SubjectAccessReview", "subjectaccessreviews", &Declared::PLAIN).verbs(CREATE),
        ],
    );
    add(
        "autoscaling/v2",
        &[namespaced("HorizontalPodAutoscaler", "horizontalpodautoscalers", &autoscaling::V2)
            .short("hpa")
            .category("all")
            .with(STATUS)
            .idle(NO_SCALING)],
    );
    add(
        "autoscaling/v1",
        &[namespaced("HorizontalPodAutoscaler", "horizontalpodautoscalers", &autoscaling::V1)
            .short("hpa")
            .category("all")
            .with(STATUS)
            .idle(NO_SCALING)
            .view_of("autoscaling/v2", "horizontalpodautoscalers.autoscaling")],
    );
    add(
        "certificates.k8s.io/v1",
        &[global("CertificateSigningRequest", "certificatesigningrequests", &certificates::RULES)
            .short("csr")
            .with(&["approval", "status"])
            .idle("approve or sign it")],
    );
    add(
        "networking.k8s.io/v1",
        &[
            global("IngressClass", "ingressclasses", &networking::INGRESS_CLASS),
            namespaced("Ingress", "ingresses", &networking::INGRESS).short("ing").with(STATUS),
            global("IPAddress", "ipaddresses", &networking::IP_ADDRESS).short("ip").idle(NO_RANGES),
            namespaced("NetworkPolicy", "networkpolicies", &networking::POLICY).short("netpol").idle("enforce it"),
            global("ServiceCIDR", "servicecidrs", &networking::SERVICE_CIDR).with(STATUS).idle(NO_RANGES),
        ],
    );
    add(
        "policy/v1",
        &[namespaced("PodDisruptionBudget", "poddisruptionbudgets", &budgets::RULES).short("pdb").with(STATUS)],
    );
    add(
        "rbac.authorization.k8s.io/v1",
        &[
            global("ClusterRoleBinding", "clusterrolebindings", &rbac::BINDING),
            global("ClusterRole", "clusterroles", &rbac::ROLE),
            namespaced("RoleBinding", "rolebindings", &rbac::BINDING),
            namespaced("Role", "roles", &rbac::ROLE),
        ],
    );
    add(
        "storage.k8s.io/v1",
        &[
            global("CSIDriver", "csidrivers", &storage::DRIVER),
            global("CSINode", "csinodes", &storage::NODE),
            namespaced("CSIStorageCapacity", "csistoragecapacities", &storage::CAPACITY).idle(NO_CAPACITY),
            global("StorageClass", "storageclasses", &storage::CLASS).short("sc"),
            global("VolumeAttachment", "volumeattachments", &storage::ATTACHMENT).with(STATUS),
            global("VolumeAttributesClass", "volumeattributesclasses", &storage::ATTRIBUTES_CLASS)
                .short("vac")
                .idle(NO_MODIFICATION),
        ],
    );
    add(
        "admissionregistration.k8s.io/v1",
        &[
            global("MutatingWebhookConfiguration", "mutatingwebhookconfigurations", &admission::MUTATING)
                .category(EXTENSIONS),
            global("ValidatingAdmissionPolicy", "validatingadmissionpolicies", &admission::POLICY)
                .category(EXTENSIONS)
                .with(STATUS)
                .idle("enforce it"),
            global("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", &admission::POLICY_BINDING)
                .category(EXTENSIONS)
                .idle("enforce it"),
            global("ValidatingWebhookConfiguration", "validatingwebhookconfigurations", &admission::VALIDATING)
                .category(EXTENSIONS),
        ],
    );
    add("scheduling.k8s.io/v1", &[global("PriorityClass", "priorityclasses", &classes::PRIORITY).short("pc")]);
    add("coordination.k8s.io/v1", &[namespaced("Lease", "leases", &leases::RULES)]);
    add("node.k8s.io/v1", &[global("RuntimeClass", "runtimeclasses", &classes::RUNTIME)]);
    add("discovery.k8s.io/v1", &[namespaced("EndpointSlice", "endpointslices", &endpoints::SLICE)]);
    add(
        "resource.k8s.io/v1",
        &[
            global("DeviceClass", "deviceclasses", &devices::CLASS).idle(NO_DEVICES),
            namespaced("ResourceClaim", "resourceclaims", &devices::CLAIM).with(STATUS).idle(NO_DEVICES),
            namespaced("ResourceClaimTemplate", "resourceclaimtemplates", &devices::CLAIM_TEMPLATE).idle(NO_DEVICES),
            global("ResourceSlice", "resourceslices", &devices::SLICE).idle(NO_DEVICES),
        ],
    );
    add(
        "flowcontrol.apiserver.k8s.io/v1",
        &[
            global("FlowSchema", "flowschemas", &flow_control::SCHEMA).with(STATUS).idle(NO_QUEUES),
            global("PriorityLevelConfiguration", "prioritylevelconfigurations", &flow_control::PRIORITY_LEVEL)
                .with(STATUS)
                .idle(NO_QUEUES),
        ],
    );
    add(
        "metrics.k8s.io/v1beta1",
        &[
            global("NodeMetrics", "nodes", &metrics::RULES).verbs(&[Get, List]),
            namespaced("PodMetrics", "pods", &metrics::RULES).verbs(&[Get, List]),
        ],
    );
    all
}

#[derive(Clone, Copy)]
struct Entry {
    kind: &'static str,
    plural: &'static str,
    rules: &'static Declared,
    is_namespaced: bool,
    verbs: &'static [Verb],
    short_name: Option<&'static str>,
    category: Option<&'static str>,
    subresources: &'static [&'static str],
    /// The `apiVersion` and the resource under which it is stored, if they are not its own.
    stored: Option<(&'static str, &'static str)>,
    /// What minke does not do with it.
    undone: Option<&'static str>,
    deprecation: Option<&'static str>,
}

fn namespaced(kind: &'static str, plural: &'static str, rules: &'static Declared) -> Entry {
    let (short_name, category, stored, undone, deprecation) = (None, None, None, None, None);
    Entry {
        kind,
        plural,
        rules,
        is_namespaced: true,
        verbs: Verb::ALL,
        short_name,
        category,
        subresources: &[],
        stored,
        undone,
        deprecation,
    }
}

fn global(kind: &'static str, plural: &'static str, rules: &'static Declared) -> Entry {
    Entry { is_namespaced: false, ..namespaced(kind, plural, rules) }
}

fn workload(kind: &'static str, plural: &'static str, rules: &'static Declared) -> Entry {
    namespaced(kind, plural, rules).category("all").with(SCALE)
}

impl Entry {
    fn verbs(self, verbs: &'static [Verb]) -> Self {
        Self { verbs, ..self }
    }

    fn short(self, name: &'static str) -> Self {
        Self { short_name: Some(name), ..self }
    }

    fn category(self, name: &'static str) -> Self {
        Self { category: Some(name), ..self }
    }

    fn with(self, subresources: &'static [&'static str]) -> Self {
        Self { subresources, ..self }
    }

    fn view_of(self, api_version: &'static str, resource: &'static str) -> Self {
        Self { stored: Some((api_version, resource)), ..self }
    }

    fn idle(self, undone: &'static str) -> Self {
        Self { undone: Some(undone), ..self }
    }

    fn deprecated(self, warning: &'static str) -> Self {
        Self { deprecation: Some(warning), ..self }
    }

    fn kind(&self, api_version: &str) -> Kind {
        let idle = self.undone.map(|undone| format!("minke stores this {}, but does not {undone}", self.kind));
        let mut kind = Kind {
            is_namespaced: self.is_namespaced,
            verbs: self.verbs,
            short_names: self.short_name.into_iter().map(String::from).collect(),
            categories: self.category.into_iter().map(String::from).collect(),
            subresources: self.subresources.into(),
            scale: self.subresources.contains(&"scale").then(|| Scale {
                wanted: ".spec.replicas".into(),
                actual: ".status.replicas".into(),
                selector: ".spec.selector".into(),
            }),
            warning: idle.or(self.deprecation.map(String::from)),
            ..Kind::new(api_version, self.kind, self.plural, self.rules)
        };
        if let Some((api_version, resource)) = self.stored {
            (kind.stored_version, kind.stored_as) = (api_version.into(), resource.into());
        }
        kind
    }
}
