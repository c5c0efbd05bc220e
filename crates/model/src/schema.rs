//! A custom resource's `openAPIV3Schema`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Deref;
use std::sync::OnceLock;

use serde_json::Value;

/// It reads as the schema without its descriptions. A cluster has megabytes of schemas and uses few of them, so each
/// is parsed only at its first use.
pub struct Schema {
    read: Box<dyn Fn() -> Value + Send + Sync>,
    bare: OnceLock<Value>,
    digest: OnceLock<u64>,
}

impl Schema {
    pub fn new(read: impl Fn() -> Value + Send + Sync + 'static) -> Self {
        Self { read: Box::new(read), bare: OnceLock::new(), digest: OnceLock::new() }
    }

    /// The whole of it, which is parsed anew and not kept.
    pub fn described(&self) -> Value {
        (self.read)()
    }

    /// It changes when the whole of it does.
    pub fn digest(&self) -> u64 {
        *self.digest.get_or_init(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(self.described()))
    }
}

impl Deref for Schema {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.bare.get_or_init(|| {
            let mut schema = self.described();
            drop_descriptions(&mut schema);
            schema
        })
    }
}

fn drop_descriptions(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.remove("description");
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(drop_descriptions),
            ("items" | "additionalProperties", inner) => drop_descriptions(inner),
            _ => {}
        }
    }
}
