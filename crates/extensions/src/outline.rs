//! A stored definition, read without its schemas, which are nearly all of it.

use minke_model::Json;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Outline {
    pub spec: Spec,
    pub status: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Spec {
    pub group: String,
    pub scope: String,
    pub versions: Vec<Version>,
    pub conversion: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Version {
    pub name: String,
    pub served: bool,
    pub storage: bool,
    pub deprecated: bool,
    pub deprecation_warning: Option<String>,
    pub subresources: Value,
    pub additional_printer_columns: Value,
    pub selectable_fields: Value,
}

impl Outline {
    /// What is stored has been validated. Anything else reads as a definition with no versions.
    pub(crate) fn read(definition: &[u8]) -> Self {
        serde_json::from_slice(definition).unwrap_or_default()
    }

    pub(crate) fn is_established(&self) -> bool {
        self.status["conditions"].items().iter().any(|each| each["type"] == "Established" && each["status"] == "True")
    }
}

impl Version {
    /// Sorts the preferred first: stable, beta, then alpha, each from the highest number down, then all other names.
    pub(crate) fn rank(&self) -> (u8, i64, i64, &str) {
        let number = |text: &str| text.parse::<i64>().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()));
        let numbered = self.name.strip_prefix('v').and_then(|rest| {
            let staged = |(stage, word)| rest.split_once(word).map(|(major, minor)| (stage, major, minor));
            let (stage, major, minor) =
                [(1, "beta"), (2, "alpha")].into_iter().find_map(staged).unwrap_or((0, rest, "0"));
            Some((stage, -number(major)?, -number(minor)?, ""))
        });
        numbered.unwrap_or((3, 0, 0, &self.name))
    }
}

#[test]
fn versions_sort_by_stability_and_then_by_number() {
    let sorted = ["v10", "v2", "v1", "v11beta2", "v3beta10", "v3beta1", "v12alpha1", "foo1", "foo10", "v1beta"];
    let versions = sorted.map(|name| Version { name: name.into(), ..Version::default() });
    assert!(versions.is_sorted_by(|a, b| a.rank() < b.rank()));
}
