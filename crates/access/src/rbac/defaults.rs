//! The roles and bindings that every cluster starts with.

use minke_model::Json;
use serde_json::{Value, json};

use super::GROUP;

/// Verbs, API groups and resources, as words. A resource's name has `=` before it. With no group, they are paths.
type Row = (&'static str, &'static str, &'static str);

const READ: &str = "get list watch";
const WRITE: &str = "create delete deletecollection patch update";
const ALL: &str = "create delete deletecollection get list patch update watch";
const METRICS_READER: &str = "system:aggregated-metrics-reader";

#[rustfmt::skip]
const CLUSTER_ROLES: &[(&str, &[Row])] = &[
    ("cluster-admin", &[
        ("*", "*", "*"),
        ("*", "", "*"),
    ]),
    ("system:aggregate-to-admin", &[
        ("create", "authorization.k8s.io", "localsubjectaccessreviews"),
        (ALL, "rbac.authorization.k8s.io", "rolebindings roles"),
    ]),
    ("system:aggregate-to-edit", &[
        (READ, "core", "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy"),
        ("impersonate", "core", "serviceaccounts"),
        (WRITE, "core", "pods pods/attach pods/exec pods/portforward pods/proxy"),
        ("create", "core", "pods/eviction"),
        (WRITE, "core", "configmaps events persistentvolumeclaims replicationcontrollers replicationcontrollers/scale \
            secrets serviceaccounts services services/proxy"),
        ("create", "core", "serviceaccounts/token"),
        (WRITE, "apps", "daemonsets deployments deployments/rollback deployments/scale replicasets replicasets/scale \
            statefulsets statefulsets/scale"),
        (WRITE, "autoscaling", "horizontalpodautoscalers"),
        (WRITE, "batch", "cronjobs jobs"),
        (WRITE, "extensions", "daemonsets deployments deployments/rollback deployments/scale ingresses \
            networkpolicies replicasets replicasets/scale replicationcontrollers/scale"),
        (WRITE, "policy", "poddisruptionbudgets"),
        (WRITE, "networking.k8s.io", "ingresses networkpolicies"),
        (ALL, "coordination.k8s.io", "leases"),
        (WRITE, "resource.k8s.io", "resourceclaims resourceclaimtemplates"),
    ]),
    ("system:aggregate-to-view", &[
        (READ, "core", "configmaps endpoints persistentvolumeclaims persistentvolumeclaims/status pods \
            replicationcontrollers replicationcontrollers/scale serviceaccounts services services/status"),
        (READ, "core", "bindings events limitranges namespaces/status pods/log pods/status \
            replicationcontrollers/status resourcequotas resourcequotas/status"),
        (READ, "core", "namespaces"),
        (READ, "discovery.k8s.io", "endpointslices"),
        (READ, "apps", "controllerrevisions daemonsets daemonsets/status deployments deployments/scale \
            deployments/status replicasets replicasets/scale replicasets/status statefulsets statefulsets/scale \
            statefulsets/status"),
        (READ, "autoscaling", "horizontalpodautoscalers horizontalpodautoscalers/status"),
        (READ, "batch", "cronjobs cronjobs/status jobs jobs/status"),
        (READ, "extensions", "daemonsets daemonsets/status deployments deployments/scale deployments/status ingresses \
            ingresses/status networkpolicies replicasets replicasets/scale replicasets/status \
            replicationcontrollers/scale"),
        (READ, "policy", "poddisruptionbudgets poddisruptionbudgets/status"),
        (READ, "networking.k8s.io", "ingresses ingresses/status networkpolicies"),
        (READ, "resource.k8s.io", "resourceclaims resourceclaims/status resourceclaimtemplates"),
    ]),
    (METRICS_READER, &[
        (READ, "metrics.k8s.io", "nodes pods"),
    ]),
    ("system:auth-delegator", &[
        ("create", "authentication.k8s.io", "tokenreviews"),
        ("create", "authorization.k8s.io", "subjectaccessreviews"),
    ]),
    ("system:basic-user", &[
        ("create", "authorization.k8s.io", "selfsubjectaccessreviews selfsubjectrulesreviews"),
        ("create", "authentication.k8s.io", "selfsubjectreviews"),
    ]),
    ("system:discovery", &[
        ("get", "", "/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/"),
    ]),
    ("system:kube-scheduler", &[
        ("create patch update", "core events.k8s.io", "events"),
        ("create", "coordination.k8s.io", "leases"),
        ("get list update watch", "coordination.k8s.io", "leases =kube-scheduler"),
        (ALL, "coordination.k8s.io", "leasecandidates"),
        (READ, "core", "nodes"),
        ("delete get list watch", "core", "pods"),
        ("create", "core", "bindings pods/binding"),
        ("patch update", "core", "pods/status"),
        (READ, "core", "replicationcontrollers services"),
        (READ, "apps extensions", "replicasets"),
        (READ, "apps", "statefulsets"),
        (READ, "policy", "poddisruptionbudgets"),
        (READ, "core", "persistentvolumeclaims persistentvolumes"),
        ("create", "authentication.k8s.io", "tokenreviews"),
        ("create", "authorization.k8s.io", "subjectaccessreviews"),
        (READ, "storage.k8s.io", "csinodes"),
        (READ, "storage.k8s.io", "volumeattachments"),
        (READ, "core", "namespaces"),
        (READ, "storage.k8s.io", "csidrivers"),
        (READ, "storage.k8s.io", "csistoragecapacities"),
        (READ, "resource.k8s.io", "deviceclasses"),
        ("get list patch update watch", "resource.k8s.io", "resourceclaims"),
        ("get list patch update watch", "resource.k8s.io", "resourceclaims/status"),
        ("update", "core", "pods/finalizers"),
        (READ, "resource.k8s.io", "resourceslices"),
    ]),
    ("system:kubelet-api-admin", &[
        (READ, "core", "nodes"),
        ("proxy", "core", "nodes"),
        ("*", "core", "nodes/log nodes/metrics nodes/proxy nodes/stats"),
        ("*", "core", "nodes/configz nodes/healthz nodes/pods"),
    ]),
    ("system:monitoring", &[
        ("get", "", "/healthz /healthz/* /livez /livez/* /metrics /metrics/slis /readyz /readyz/*"),
        ("get", "core", "nodes/metrics"),
    ]),
    ("system:node-problem-detector", &[
        ("get", "core", "nodes"),
        ("patch", "core", "nodes/status"),
        ("create patch update", "core events.k8s.io", "events"),
    ]),
    ("system:node-proxier", &[
        ("list watch", "core", "endpoints services"),
        (READ, "core", "nodes"),
        ("create patch update", "core events.k8s.io", "events"),
        ("list watch", "networking.k8s.io", "servicecidrs"),
        ("list watch", "discovery.k8s.io", "endpointslices"),
    ]),
    ("system:persistent-volume-provisioner", &[
        ("create delete get list watch", "core", "persistentvolumes"),
        ("get list update watch", "core", "persistentvolumeclaims"),
        (READ, "storage.k8s.io", "storageclasses"),
        ("watch", "core", "events"),
        ("create patch update", "core events.k8s.io", "events"),
    ]),
    ("system:public-info-viewer", &[
        ("get", "", "/healthz /livez /readyz /version /version/"),
    ]),
    ("system:service-account-issuer-discovery", &[
        ("get", "", "/.well-known/openid-configuration /.well-known/openid-configuration/ /openid/v1/jwks \
            /openid/v1/jwks/"),
    ]),
    ("system:volume-scheduler", &[
        ("get list patch update watch", "core", "persistentvolumes"),
        (READ, "storage.k8s.io", "storageclasses"),
        ("get list patch update watch", "core", "persistentvolumeclaims"),
    ]),
];

/// Each gathers the one before it, and `system:aggregate-to-` its own name.
const AGGREGATES: [&str; 3] = ["view", "edit", "admin"];

/// Each binds the ClusterRole of its name to these groups.
const BINDINGS: &[(&str, &str)] = &[
    ("cluster-admin", "system:masters"),
    ("system:basic-user", "system:authenticated"),
    ("system:discovery", "system:authenticated"),
    ("system:monitoring", "system:monitoring"),
    ("system:public-info-viewer", "system:authenticated system:unauthenticated"),
    ("system:service-account-issuer-discovery", "system:serviceaccounts"),
];

/// In normal form, with the aggregated rules filled in.
pub fn default_objects() -> Vec<Value> {
    let label = |aggregate| format!("{GROUP}/aggregate-to-{aggregate}");
    let mut all = Vec::new();
    for (name, rows) in CLUSTER_ROLES {
        let mut role = object("ClusterRole", name, json!({"rules": rules(rows)}));
        if let Some(aggregate) =
            name.strip_prefix("system:aggregate-to-").or((*name == METRICS_READER).then_some("view"))
        {
            role.at("metadata").at("labels").put(&label(aggregate), "true".into());
        }
        all.push(role);
    }
    for (index, name) in AGGREGATES.into_iter().enumerate() {
        // In order of the roles' names, as the controller has them, so that it finds nothing to write.
        let mut parts: Vec<_> = all.iter().filter(|role| role["metadata"]["labels"][label(name)] == "true").collect();
        parts.sort_by_key(|role| role.name());
        let rules: Vec<_> = parts.iter().flat_map(|role| role["rules"].items()).collect();
        let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {label(name): "true"}}]});
        let mut role = object("ClusterRole", name, json!({"rules": rules, "aggregationRule": selectors}));
        if let Some(next) = AGGREGATES.get(index + 1) {
            role.at("metadata").at("labels").put(&label(next), "true".into());
        }
        all.push(role);
    }
    for (name, groups) in BINDINGS {
        let subjects = groups.split(' ').map(|group| json!({"apiGroup": GROUP, "kind": "Group", "name": group}));
        let role = json!({"apiGroup": GROUP, "kind": "ClusterRole", "name": name});
        all.push(object("ClusterRoleBinding", name, json!({"roleRef": role, "subjects": Value::from_iter(subjects)})));
    }
    let rules = rules(&[(READ, "core", "configmaps =extension-apiserver-authentication")]);
    let mut reader = object("Role", "extension-apiserver-authentication-reader", json!({"rules": rules}));
    reader.at("metadata").put("namespace", "kube-system".into());
    all.push(reader);
    all
}

fn object(kind: &str, name: &str, mut fields: Value) -> Value {
    fields.put("apiVersion", format!("{GROUP}/v1").into());
    fields.put("kind", kind.into());
    let labels = json!({"kubernetes.io/bootstrapping": "rbac-defaults"});
    let annotations = json!({"rbac.authorization.kubernetes.io/autoupdate": "true"});
    fields.put("metadata", json!({"name": name, "labels": labels, "annotations": annotations}));
    fields
}

fn rules(rows: &[Row]) -> Value {
    let rule = |(verbs, groups, targets): &Row| {
        let mut rule = json!({"verbs": Value::from_iter(verbs.split(' '))});
        for group in groups.split_whitespace() {
            rule.at("apiGroups").push(if group == "core" { "" } else { group });
        }
        for target in targets.split(' ') {
            match target.strip_prefix('=') {
                Some(name) => rule.at("resourceNames").push(name),
                None => rule.at(if groups.is_empty() { "nonResourceURLs" } else { "resources" }).push(target),
            }
        }
        rule
    };
    rows.iter().map(rule).collect()
}
