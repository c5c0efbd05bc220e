//! One webhook of a configuration.

use std::time::Duration;

use minke_model::{Json, LabelSelector};
use minke_store::Store;
use serde_json::Value;

use super::caller::Caller;

pub(super) struct Hook {
    pub config: Value,
    pub namespaces: LabelSelector,
    pub objects: LabelSelector,
    pub caller: Caller,
}

impl Hook {
    /// In the order of their configurations' names, and then as listed.
    pub(super) fn all(store: &Store, resource: &str) -> Vec<Self> {
        let mut all = Vec::new();
        for configuration in store.list(resource, "") {
            all.extend(configuration.value().items_mut("webhooks").iter_mut().map(|config| Self {
                namespaces: LabelSelector::of(&config["namespaceSelector"]),
                objects: LabelSelector::of(&config["objectSelector"]),
                caller: Caller::new(config.remove("clientConfig")),
                config: config.take(),
            }));
        }
        all
    }

    pub(super) fn name(&self) -> &str {
        self.config["name"].text()
    }

    pub(super) fn is_reinvoked(&self) -> bool {
        self.config["reinvocationPolicy"] == "IfNeeded"
    }

    pub(super) fn may_fail(&self) -> bool {
        self.config["failurePolicy"] == "Ignore"
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_secs(self.config["timeoutSeconds"].as_u64().unwrap_or(10))
    }
}
