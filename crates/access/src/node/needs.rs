//! Whether a node's pods need an object.
//!
//! It keeps no graph that could lag or take memory. It searches the stored bytes of the namespace's pods for the
//! object's name, which is far quicker than parsing them, and parses only those that have it, until one needs it.

use memchr::memmem::Finder;
use minke_model::{Json, Sieve, pod};
use minke_store::Store;
use serde_json::Value;

const VOLUMES: &str = "persistentvolumes";
const CLAIMS: &str = "persistentvolumeclaims";

pub(super) fn is_needed(store: &Store, node: &str, resource: &str, namespace: &str, name: &str) -> bool {
    let is_here = |object: &Value| object["spec"]["nodeName"] == node;
    // A node makes mirror pods itself, so what they name proves nothing.
    let any_pod = |mentions: &str, needs: &dyn Fn(&Value) -> bool| {
        !namespace.is_empty()
            && mentioning(store, "pods", namespace, mentions)
                .any(|it| is_here(&it) && !pod::is_mirror(&it) && needs(&it))
    };
    let quoted = &Value::from(name).to_string();
    match resource {
        "pods" => store.outline("pods", namespace, name).is_some_and(|pod| is_here(&pod)),
        "volumeattachments" => store.read("volumeattachments.storage.k8s.io", "", name).is_some_and(|it| is_here(&it)),
        "serviceaccounts" => any_pod(quoted, &|pod| pod["spec"]["serviceAccountName"] == name),
        "configmaps" => any_pod(quoted, &|it| pod::config_maps(&it["spec"]).any(|used| used == name)),
        "secrets" => {
            any_pod(quoted, &|it| {
                pod::secrets(&it["spec"]).chain(pod::pull_secrets(&it["spec"])).any(|used| used == name)
            }) || mentioning(store, VOLUMES, "", quoted)
                .any(|volume| mounts_with(&volume, namespace, name) && is_claimed(store, node, &volume))
        }
        VOLUMES => store.read(VOLUMES, "", name).is_some_and(|volume| is_claimed(store, node, &volume)),
        CLAIMS => {
            let is_named = |volume: &Value| volume["persistentVolumeClaim"]["claimName"] == name;
            let is_made_for = |pod: &Value, volume: &Value| {
                !volume["ephemeral"].is_null() && name == [pod.name(), volume["name"].text()].join("-")
            };
            any_pod(quoted, &|pod| pod["spec"]["volumes"].items().iter().any(is_named))
                || any_pod("\"ephemeral\"", &|pod| pod["spec"]["volumes"].items().iter().any(|it| is_made_for(pod, it)))
        }
        "resourceclaims" => any_pod(quoted, &|pod| {
            let claims = [&pod["spec"]["resourceClaims"], &pod["status"]["resourceClaimStatuses"]];
            claims.into_iter().flat_map(Json::items).any(|claim| claim["resourceClaimName"] == name)
        }),
        _ => false,
    }
}

fn mentioning<'a>(
    store: &Store,
    resource: &str,
    namespace: &str,
    text: &'a str,
) -> impl Iterator<Item = Value> + use<'a> {
    let finder = Finder::new(text);
    let all = store.list(resource, namespace).into_iter();
    all.filter(move |object| finder.find(&object.json).is_some()).map(|object| object.part(Sieve::CONTENT))
}

fn is_claimed(store: &Store, node: &str, volume: &Value) -> bool {
    let claim = &volume["spec"]["claimRef"];
    is_needed(store, node, CLAIMS, claim["namespace"].text(), claim["name"].text())
}

/// A driver's controller has Secrets of its own, which are not the node's to read.
fn mounts_with(volume: &Value, namespace: &str, name: &str) -> bool {
    let fields = ["secretRef", "nodeStageSecretRef", "nodePublishSecretRef", "nodeExpandSecretRef"];
    let mut secrets = volume["spec"].entries().flat_map(|(_, source)| fields.map(|field| &source[field]));
    let home = &volume["spec"]["claimRef"]["namespace"];
    secrets.any(|secret| secret["name"] == name && secret.get("namespace").unwrap_or(home) == namespace)
}
