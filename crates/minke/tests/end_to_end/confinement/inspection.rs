//! An image whose `/inspect` prints all that confines it, and the containers worth inspecting.

use minke_testbed::{EntryType, Image, Layer};
use serde_json::{Value, json};

use super::pods::{merged, with_image};

/// Set aside for experiments, so no driver answers to it.
const UNUSED_MAJOR: u32 = 60;

pub(super) fn root() -> Layer {
    let mut root = Layer::busybox().file("inspect", include_str!("inspect.sh"));
    for (kind, name) in [(EntryType::Char, "char"), (EntryType::Block, "block")] {
        root = root.entry(kind, name, "", "").header(|header| {
            header.set_device_major(UNUSED_MAJOR).unwrap();
            header.set_device_minor(0).unwrap();
        });
    }
    root
}

/// `fields` of a container, with that image.
pub(super) fn inspectable(fields: Value) -> Value {
    merged(with_image(&Image::new().layer(root())), fields)
}

/// All that the "restricted" Pod Security Standard asks for, and limits.
pub(super) fn restricted() -> Value {
    json!({
        "workingDir": "/home/app",
        "env": [{"name": "GREETING", "value": "hello"}],
        "resources": {"limits": {"cpu": "1500m", "memory": "64Mi"}, "requests": {"cpu": "250m", "memory": "32Mi"}},
        "securityContext": {
            "runAsUser": 1000,
            "runAsGroup": 3000,
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    })
}

/// A filter without no-new-privileges is the case in which a launcher holds a capability for longest.
pub(super) fn with_added_capabilities() -> Value {
    json!({"securityContext": {
        "capabilities": {"add": ["NET_ADMIN", "SYS_PTRACE"], "drop": ["CHOWN"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }})
}

pub(super) fn privileged() -> Value {
    json!({"securityContext": {"privileged": true}})
}
