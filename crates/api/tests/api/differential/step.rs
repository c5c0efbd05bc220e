//! One request of a case. A file is a list of these:
//!
//! ```yaml
//! - post: /api/v1/namespaces/$NS/services   # or get, put, delete, patch (strategic), merge, jsonpatch, apply
//!   body: {metadata: {name: a}}             # a string is sent as it is
//!   type: application/yaml                  # the rest is optional
//!   accept: table                           # or metadata, or a media type
//!   as: alice
//!   ignore: [spec.ports.*.nodePort]         # what may differ
//!   ignoreCauses: [spec.ports[0].name]      # fields for which a refusal's causes may
//!   differs: why minke answers otherwise    # then it must
//!   dryRunDiffers: why                      # the same, for the step's dry run alone
//! - ignoreBelow: ["**.finalizers"]          # for the rest of the file
//! ```
//!
//! `$NS` is a namespace of the file's own. `$UID`, `$VERSION` and `$CONTINUE` are the last that each server gave.

use std::collections::HashMap;
use std::fmt;

use minke_model::Json;
use minke_testbed::{Connection, Kube};
use serde_json::{Value, json};

const VERBS: [(&str, &str, &str); 8] = [
    ("get", "GET", "application/json"),
    ("post", "POST", "application/json"),
    ("put", "PUT", "application/json"),
    ("delete", "DELETE", "application/json"),
    ("patch", "PATCH", "application/strategic-merge-patch+json"),
    ("merge", "PATCH", "application/merge-patch+json"),
    ("jsonpatch", "PATCH", "application/json-patch+json"),
    ("apply", "PATCH", "application/apply-patch+yaml"),
];
const OTHER_KEYS: [&str; 8] = ["body", "type", "accept", "as", "ignore", "ignoreCauses", "differs", "dryRunDiffers"];
const VARIABLES: [(&str, &str); 3] = [("$UID", "uid"), ("$VERSION", "resourceVersion"), ("$CONTINUE", "continue")];

#[derive(Clone)]
pub(super) struct Step {
    method: &'static str,
    path: String,
    headers: Vec<String>,
    body: Value,
    /// Paths, as their steps.
    pub ignored: Vec<Vec<String>>,
    pub reason_to_differ: Option<String>,
    reason_for_dry_run_to_differ: Option<String>,
}

impl Step {
    pub(super) fn read(step: &Value) -> Self {
        let (verb, method, media_type) = VERBS.into_iter().find(|(verb, ..)| step[verb].is_string()).unwrap();
        assert!(step.entries().all(|(key, _)| key == verb || OTHER_KEYS.contains(&key)), "an unknown key in {step}");
        let accept = match step["accept"].as_str().unwrap_or("application/json") {
            "table" => "application/json;as=Table;v=v1;g=meta.k8s.io",
            "metadata" => "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io",
            other => other,
        };
        let mut headers = vec![
            format!("Content-Type: {}", step["type"].as_str().unwrap_or(media_type)),
            format!("Accept: {accept}"),
            "User-Agent: tester/1".into(),
            // The two servers know their administrators by different names.
            format!("Impersonate-User: {}", step["as"].as_str().unwrap_or("admin")),
        ];
        headers.extend(step["as"].is_null().then(|| "Impersonate-Group: system:masters".into()));
        let paths = step["ignore"].texts().map(|path| path.split('.').map(String::from).collect());
        let causes = step["ignoreCauses"].texts().map(|field| ["details", "causes", field].map(String::from).into());
        Self {
            method,
            path: step[verb].text().replace(' ', "%20").replace('>', "%3E"),
            headers,
            body: step["body"].clone(),
            ignored: paths.chain(causes).collect(),
            reason_for_dry_run_to_differ: step["dryRunDiffers"].as_str().map(String::from),
            reason_to_differ: step["differs"].as_str().map(String::from),
        }
    }

    /// None if it changes nothing as it is.
    pub(super) fn dry_run(&self) -> Option<Self> {
        let mut trial = Some(self.clone()).filter(|_| self.method != "GET" && !self.path.contains("dryRun="))?;
        if self.method == "DELETE" && self.body.is_object() {
            trial.body["dryRun"] = json!(["All"]);
        } else {
            trial.path += if self.path.contains('?') { "&dryRun=All" } else { "?dryRun=All" };
        }
        trial.reason_to_differ = self.reason_for_dry_run_to_differ.clone().or(trial.reason_to_differ);
        Some(trial)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {} {:.200}", self.method, self.path, self.body.to_string())
    }
}

pub(super) struct Server {
    client: Kube,
    connection: Option<Connection>,
    credentials: Option<&'static str>,
    variables: HashMap<&'static str, String>,
}

impl Server {
    pub(super) fn new(client: &Kube, credentials: Option<&'static str>) -> Self {
        Self { client: client.clone(), connection: None, credentials, variables: HashMap::new() }
    }

    /// Returns the `code` and the `body`. That of a watch is a list of its events.
    pub(super) fn ask(&mut self, step: &Step) -> Value {
        let fill = |text: String| self.variables.iter().fold(text, |text, (name, value)| text.replace(name, value));
        let body = match &step.body {
            Value::Null => String::new(),
            Value::String(text) => fill(text.clone()),
            value => fill(value.to_string()),
        };
        let headers: Vec<_> = step.headers.iter().map(String::as_str).chain(self.credentials).collect();
        let mut connection = self.connection.take().unwrap_or_else(|| self.client.connect().unwrap());
        let answer = connection.exchange(step.method, &fill(step.path.clone()), &headers, body.as_bytes());
        let answer = answer.unwrap_or_else(|error| panic!("{step}: {error}"));
        // A server may hang up after a refusal.
        self.connection =
            Some(connection).filter(|_| answer.code < 400 && answer.header("connection") != Some("close"));
        let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_slice(&answer.body).into_iter().collect();
        let body = match values {
            Ok(events) if answer.code == 200 && step.path.contains("watch") => events.into(),
            Ok(mut values) => values.pop().unwrap_or_default(),
            Err(_) if answer.header("content-type") == Some("application/yaml") => {
                minke_schema::parse_document("the answer", &answer.body).unwrap().unwrap().object
            }
            Err(_) => answer.text().into(),
        };
        if !step.path.contains("dryRun=") && step.body["dryRun"].is_null() {
            let given = |(name, field)| Some((name, body["metadata"][field].as_str()?.into()));
            self.variables.extend(VARIABLES.into_iter().filter_map(given));
        }
        json!({"code": answer.code, "body": body})
    }
}
