//! Which class a claim, a volume or an Ingress is of, and which class is the default.

use std::borrow::Borrow;
use std::cmp::Reverse;

use serde_json::Value;

use crate::Json;

/// What a StorageClass names to get folders on the node.
pub const LOCAL_PROVISIONER: &str = "minke/local";
/// The annotation by which a volume names its provisioner.
pub const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

/// It is only what the volume says of itself.
pub fn is_provisioned_locally(volume: &Value) -> bool {
    volume["metadata"]["annotations"][PROVISIONED_BY] == LOCAL_PROVISIONER
}

pub struct Classes {
    pub resource: &'static str,
    /// The annotations, any of which makes a class the default. The first is the one to write.
    pub marks: &'static [&'static str],
    /// Where an object names its class: in its spec, or in an older annotation.
    pub field: &'static str,
    annotation: &'static str,
}

pub const STORAGE: Classes = Classes {
    resource: "storageclasses.storage.k8s.io",
    marks: &["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"],
    field: "storageClassName",
    annotation: "volume.beta.kubernetes.io/storage-class",
};

pub const INGRESS: Classes = Classes {
    resource: "ingressclasses.networking.k8s.io",
    marks: &["ingressclass.kubernetes.io/is-default-class"],
    field: "ingressClassName",
    annotation: "kubernetes.io/ingress.class",
};

impl Classes {
    /// An empty name asks for no class, which is not the same as leaving it out.
    pub fn named_by<'a>(&self, object: &'a Value) -> Option<&'a str> {
        object["metadata"]["annotations"][self.annotation].as_str().or(object["spec"][self.field].as_str())
    }

    pub fn is_default(&self, class: &Value) -> bool {
        self.marks.iter().any(|mark| class["metadata"]["annotations"][mark] == "true")
    }

    /// Of several defaults the newest counts, and of those the first by name.
    pub fn default_among<T: Borrow<Value>>(&self, classes: impl IntoIterator<Item = T>) -> Option<T> {
        let rank = |class: &Value| {
            (Reverse(class["metadata"]["creationTimestamp"].text().to_owned()), class.name().to_owned())
        };
        classes.into_iter().filter(|class| self.is_default(class.borrow())).min_by_key(|class| rank(class.borrow()))
    }
}
