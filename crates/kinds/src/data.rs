//! ConfigMaps and Secrets.

use minke_model::{At, Json};
use minke_schema::{defaults, validation};
use serde_json::Value;

use crate::cells;
use crate::declared::{AGE, Declared, NAME, column};

pub(crate) static CONFIG_MAP: Declared = Declared {
    validate: |map, write| {
        validation::config_map(map);
        write.old.inspect(|old| keep_frozen(map, old));
    },
    columns: &[NAME, column("Data", count_keys), AGE],
    ..Declared::PLAIN
};

pub(crate) static SECRET: Declared = Declared {
    default: defaults::secret,
    validate: |secret, write| {
        validation::secret(secret);
        if let Some(old) = write.old {
            secret.field("type").immutable(&old["type"]);
            keep_frozen(secret, old);
        }
    },
    selected: |secret, field| (field == "type").then(|| secret["type"].text().into()),
    columns: &[NAME, column("Type", |secret| cells::text(&secret["type"])), column("Data", count_keys), AGE],
    ..Declared::PLAIN
};

fn keep_frozen(object: &At, old: &Value) {
    for name in ["immutable", "data", "binaryData"] {
        if old["immutable"] == true && object[name] != old[name] {
            object.field(name).forbidden("field is immutable when `immutable` is set");
        }
    }
}

fn count_keys(object: &Value) -> Value {
    object["data"].entries().chain(object["binaryData"].entries()).count().into()
}
