//! Reads a `CredentialProviderConfig`.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use minke_schema::{Manifest, parse_document, qualified_name};
use serde::Deserialize;
use serde_json::Value;

use super::Provider;
use crate::scope;

const KIND: &str = "CredentialProviderConfig";
const VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];
const CONFIG_GROUP: &str = "kubelet.config.k8s.io/";
const EXCHANGE_GROUP: &str = "credentialprovider.kubelet.k8s.io/";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    api_version: String,
    kind: String,
    providers: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Entry {
    pub name: String,
    pub match_images: Vec<String>,
    pub default_cache_duration: GoDuration,
    /// Of the request and the response.
    pub api_version: String,
    pub args: Option<Vec<String>>,
    pub env: Option<Vec<Variable>>,
    pub token_attributes: Option<TokenRules>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Variable {
    pub name: String,
    #[serde(default)]
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TokenRules {
    #[serde(rename = "serviceAccountTokenAudience")]
    pub audience: String,
    /// Otherwise the provider is also run for a pod that has none, with no token.
    pub require_service_account: bool,
    pub(super) cache_type: CacheType,
    #[serde(default, rename = "requiredServiceAccountAnnotationKeys")]
    pub(super) required_annotations: Vec<String>,
    #[serde(default, rename = "optionalServiceAccountAnnotationKeys")]
    pub(super) optional_annotations: Vec<String>,
}

/// Who shares an answer that was given for a token.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
pub(super) enum CacheType {
    Token,
    ServiceAccount,
}

/// As in `1h30m`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct GoDuration(pub Duration);

impl TryFrom<String> for GoDuration {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let signed = if text == "0" { Some(jiff::SignedDuration::ZERO) } else { text.parse().ok() };
        let duration = signed.and_then(|signed| Duration::try_from(signed).ok());
        duration.map(Self).ok_or("a duration must be written as in 1h30m, and not be negative")
    }
}

impl Provider {
    /// `config` is a file, or a directory of them. Each error names its file, and its line if it has one.
    pub fn load_all(config: &Path, programs: &Path) -> Result<Vec<Self>, String> {
        let (mut providers, mut names) = (Vec::new(), HashSet::new());
        for path in files(config)? {
            let name = path.display().to_string();
            let bytes = fs::read(&path).map_err(|error| format!("cannot read {name}: {error}"))?;
            let document = parse_document(&name, &bytes).map_err(|problems| problems.to_string())?;
            let Manifest { object, origin } = document.ok_or_else(|| format!("{name} holds no {KIND}"))?;
            let at = |field: &str, cause: String| origin.problem(field, cause).to_string();
            let file = File::deserialize(object).map_err(|error| at("", error.to_string()))?;
            if file.kind != KIND || !is_version_of(CONFIG_GROUP, &file.api_version) {
                return Err(at("", format!("it must be a {KIND} of {CONFIG_GROUP}v1, v1beta1 or v1alpha1")));
            }
            for (index, entry) in file.providers.into_iter().enumerate() {
                let at = |field: &str, cause| at(&format!("providers[{index}]{field}"), cause);
                let entry = Entry::deserialize(entry).map_err(|error| at("", error.to_string()))?;
                entry.check().map_err(|(field, cause)| at(field, cause.into()))?;
                let program = programs.join(&entry.name);
                if !program.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0) {
                    return Err(at(".name", format!("there is no program at {}", program.display())));
                }
                if !names.insert(entry.name.clone()) {
                    return Err(at(".name", format!("another provider is called {} too", entry.name)));
                }
                providers.push(Self { entry, program, memory: Default::default() });
            }
        }
        if providers.is_empty() { Err(format!("{} names no provider", config.display())) } else { Ok(providers) }
    }
}

fn files(config: &Path) -> Result<Vec<PathBuf>, String> {
    if !config.is_dir() {
        return Ok(vec![config.into()]);
    }
    let entries = fs::read_dir(config).map_err(|error| format!("cannot read {}: {error}", config.display()))?;
    let is_config = |path: &PathBuf| path.extension().is_some_and(|it| it == "json" || it == "yaml" || it == "yml");
    let mut files: Vec<_> = entries.flatten().map(|it| it.path()).filter(|it| is_config(it) && !it.is_dir()).collect();
    files.sort();
    Ok(files)
}

fn is_version_of(group: &str, api_version: &str) -> bool {
    api_version.strip_prefix(group).is_some_and(|version| VERSIONS.contains(&version))
}

/// The field, and what is wrong with it.
type Fault = (&'static str, &'static str);

fn require(holds: bool, field: &'static str, cause: &'static str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err((field, cause)) }
}

impl Entry {
    fn check(&self) -> Result<(), Fault> {
        let is_file_name = !self.name.contains(['/', ' ']) && !matches!(self.name.as_str(), "" | "." | "..");
        require(is_file_name, ".name", "must be the name of a file, with no slash or space")?;
        let versions = "must be credentialprovider.kubelet.k8s.io/v1, v1beta1 or v1alpha1";
        require(is_version_of(EXCHANGE_GROUP, &self.api_version), ".apiVersion", versions)?;
        require(!self.match_images.is_empty(), ".matchImages", "must not be empty")?;
        let patterns = "each must be HOST[:PORT][/PATH], with no * in the port";
        require(self.match_images.iter().all(|it| scope::is_well_formed(it)), ".matchImages", patterns)?;
        let Some(rules) = &self.token_attributes else { return Ok(()) };
        let field = ".tokenAttributes";
        require(self.api_version.ends_with("/v1"), field, "needs the apiVersion credentialprovider.kubelet.k8s.io/v1")?;
        require(!rules.audience.is_empty(), field, "serviceAccountTokenAudience must not be empty")?;
        let may_require = rules.require_service_account || rules.required_annotations.is_empty();
        require(may_require, field, "an annotation can be required only with requireServiceAccount")?;
        let (mut keys, mut seen) =
            (rules.required_annotations.iter().chain(&rules.optional_annotations), HashSet::new());
        let are_sound = keys.all(|key| qualified_name(&key.to_lowercase()).is_ok() && seen.insert(key));
        require(are_sound, field, "each annotation key must be well formed, and be listed once")
    }
}
