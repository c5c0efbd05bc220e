//! What discovery says of each kind, and which of them nothing acts on.

use minke_model::Kind;
use minke_model::Verb::{self, Create, Delete, Get, List, Patch, Update, Watch};

use crate::declared::Declared;

const CREATE: &[Verb] = &[Create];
const STATUS: &[&str] = &["status"];
const EXTENSIONS: &str = "api-extensions";

// Each of these ends the sentence "minke stores this kind, but does not".
const NO_CSI: &str = "use CSI drivers";
const NO_DEVICES: &str = "allocate devices";
const NO_QUEUES: &str = "queue requests by priority";
const NO_RANGES: &str = "consult it: Services get their addresses from the range that it was started with";
const NO_SCALING: &str = "scale anything by it";
const NO_VOLUMES: &str = "provision, bind or mount persistent volumes";

pub(crate) fn kinds() -> Vec<Kind> {
    let mut all = Vec::new();
    let mut add = |api_version, entries: &[Entry]| all.extend(entries.iter().map(|entry| entry.kind(api_version)));
    add(
        "v1",
        &[
            namespaced("Binding", "bindings", &Declared::PLAIN).verbs(CREATE),
            global("ComponentStatus", "componentstatuses", &Declared::PLAIN).short("cs").verbs(&[Get, List]),
            namespaced("Endpoints", "endpoints", &Declared::PLAIN).short("ep"),
            namespaced("Event", "events", &Declared::PLAIN).short("ev"),
            namespaced("LimitRange", "limitranges", &Declared::PLAIN).short("limits"),
            global("Namespace", "namespaces", &Declared::PLAIN)
                .short("ns")
                .with(&["finalize", "status"])
                .verbs(&[Create, Delete, Get, List, Patch, Update, Watch]),
            global("Node", "nodes", &Declared::PLAIN).short("no").with(&["proxy", "status"]),
            namespaced("PersistentVolumeClaim", "persistentvolumeclaims", &Declared::PLAIN)
                .short("pvc")
                .with(STATUS)
                .idle(NO_VOLUMES),
            global("PersistentVolume", "persistentvolumes", &Declared::PLAIN).short("pv").with(STATUS).idle(NO_VOLUMES),
            namespaced("ResourceQuota", "resourcequotas", &Declared::PLAIN)
                .short("quota")
                .with(STATUS)
                .idle("enforce it"),
            namespaced("ServiceAccount", "serviceaccounts", &Declared::PLAIN).short("sa").with(&["token"]),
            namespaced("Service", "services", &Declared::PLAIN).short("svc").category("all").with(&["proxy", "status"]),
        ],
    );
    add(
        "apiregistration.k8s.io/v1",
        &[global("APIService", "apiservices", &Declared::PLAIN).category(EXTENSIONS).with(STATUS)],
    );
    add("events.k8s.io/v1", &[namespaced("Event", "events", &Declared::PLAIN).short("ev").view_of("v1", "events")]);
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
        &[namespaced("HorizontalPodAutoscaler", "horizontalpodautoscalers", &Declared::PLAIN)
            .short("hpa")
            .category("all")
            .with(STATUS)
            .idle(NO_SCALING)],
    );
    add(
        "autoscaling/v1",
        &[namespaced("HorizontalPodAutoscaler", "horizontalpodautoscalers", &Declared::PLAIN)
            .short("hpa")
            .category("all")
            .with(STATUS)
            .idle(NO_SCALING)
            .view_of("autoscaling/v2", "horizontalpodautoscalers.autoscaling")],
    );
    add(
        "certificates.k8s.io/v1",
        &[global("CertificateSigningRequest", "certificatesigningrequests", &Declared::PLAIN)
            .short("csr")
            .with(&["approval", "status"])
            .idle("approve or sign it")],
    );
    add(
        "networking.k8s.io/v1",
        &[
            global("IngressClass", "ingressclasses", &Declared::PLAIN),
            namespaced("Ingress", "ingresses", &Declared::PLAIN).short("ing").with(STATUS),
            global("IPAddress", "ipaddresses", &Declared::PLAIN).short("ip").idle(NO_RANGES),
            namespaced("NetworkPolicy", "networkpolicies", &Declared::PLAIN).short("netpol").idle("enforce it"),
            global("ServiceCIDR", "servicecidrs", &Declared::PLAIN).with(STATUS).idle(NO_RANGES),
        ],
    );
    add(
        "policy/v1",
        &[namespaced("PodDisruptionBudget", "poddisruptionbudgets", &Declared::PLAIN).short("pdb").with(STATUS)],
    );
    add(
        "rbac.authorization.k8s.io/v1",
        &[
            global("ClusterRoleBinding", "clusterrolebindings", &Declared::PLAIN),
            global("ClusterRole", "clusterroles", &Declared::PLAIN),
            namespaced("RoleBinding", "rolebindings", &Declared::PLAIN),
            namespaced("Role", "roles", &Declared::PLAIN),
        ],
    );
    add(
        "storage.k8s.io/v1",
        &[
            global("CSIDriver", "csidrivers", &Declared::PLAIN).idle(NO_CSI),
            global("CSINode", "csinodes", &Declared::PLAIN),
            namespaced("CSIStorageCapacity", "csistoragecapacities", &Declared::PLAIN).idle(NO_CSI),
            global("StorageClass", "storageclasses", &Declared::PLAIN).short("sc").idle(NO_VOLUMES),
            global("VolumeAttachment", "volumeattachments", &Declared::PLAIN).with(STATUS).idle(NO_CSI),
            global("VolumeAttributesClass", "volumeattributesclasses", &Declared::PLAIN).short("vac").idle(NO_CSI),
        ],
    );
    add(
        "admissionregistration.k8s.io/v1",
        &[
            global("MutatingWebhookConfiguration", "mutatingwebhookconfigurations", &Declared::PLAIN)
                .category(EXTENSIONS),
            global("ValidatingAdmissionPolicy", "validatingadmissionpolicies", &Declared::PLAIN)
                .category(EXTENSIONS)
                .with(STATUS)
                .idle("enforce it"),
            global("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", &Declared::PLAIN)
                .category(EXTENSIONS)
                .idle("enforce it"),
            global("ValidatingWebhookConfiguration", "validatingwebhookconfigurations", &Declared::PLAIN)
                .category(EXTENSIONS),
        ],
    );
    add("scheduling.k8s.io/v1", &[global("PriorityClass", "priorityclasses", &Declared::PLAIN).short("pc")]);
    add("coordination.k8s.io/v1", &[namespaced("Lease", "leases", &Declared::PLAIN)]);
    add("node.k8s.io/v1", &[global("RuntimeClass", "runtimeclasses", &Declared::PLAIN)]);
    add("discovery.k8s.io/v1", &[namespaced("EndpointSlice", "endpointslices", &Declared::PLAIN)]);
    add(
        "resource.k8s.io/v1",
        &[
            global("DeviceClass", "deviceclasses", &Declared::PLAIN).idle(NO_DEVICES),
            namespaced("ResourceClaim", "resourceclaims", &Declared::PLAIN).with(STATUS).idle(NO_DEVICES),
            namespaced("ResourceClaimTemplate", "resourceclaimtemplates", &Declared::PLAIN).idle(NO_DEVICES),
            global("ResourceSlice", "resourceslices", &Declared::PLAIN).idle(NO_DEVICES),
        ],
    );
    add(
        "flowcontrol.apiserver.k8s.io/v1",
        &[
            global("FlowSchema", "flowschemas", &Declared::PLAIN).with(STATUS).idle(NO_QUEUES),
            global("PriorityLevelConfiguration", "prioritylevelconfigurations", &Declared::PLAIN)
                .with(STATUS)
                .idle(NO_QUEUES),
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
}

fn namespaced(kind: &'static str, plural: &'static str, rules: &'static Declared) -> Entry {
    let (short_name, category, stored, undone) = (None, None, None, None);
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
    }
}

fn global(kind: &'static str, plural: &'static str, rules: &'static Declared) -> Entry {
    Entry { is_namespaced: false, ..namespaced(kind, plural, rules) }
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

    fn kind(&self, api_version: &str) -> Kind {
        let mut kind = Kind {
            is_namespaced: self.is_namespaced,
            verbs: self.verbs,
            short_names: self.short_name.into_iter().map(String::from).collect(),
            categories: self.category.into_iter().map(String::from).collect(),
            subresources: self.subresources.into(),
            warning: self.undone.map(|undone| format!("minke stores this {}, but does not {undone}", self.kind)),
            ..Kind::new(api_version, self.kind, self.plural, self.rules)
        };
        if let Some((api_version, resource)) = self.stored {
            (kind.stored_version, kind.stored_as) = (api_version.into(), resource.into());
        }
        kind
    }
}
