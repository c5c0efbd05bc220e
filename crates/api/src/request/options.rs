//! The options of a write, a delete and a list.

use minke_fields::Struct;
use minke_model::{At, FaultKind, FieldSelector, Findings, Json, LabelSelector, Status};
use serde_json::{Value, json};

use super::{Body, Query};
use crate::Result;

const MAX_MANAGER_BYTES: usize = 128;

/// Refuses options as one would an object of this kind.
fn check_options(kind: &str, options: &Value, check: impl FnOnce(&At)) -> Result<()> {
    let findings = Findings::default();
    check(&findings.at(options));
    let faults = findings.take_faults();
    if faults.is_empty() { Ok(()) } else { Err(Status::invalid_as("meta.k8s.io", kind, "", &faults)) }
}

fn from_query(query: &Query, names: &[&str]) -> Value {
    let mut options: Value = names.iter().filter_map(|name| Some((*name, query.get(name)?))).collect();
    query.all("dryRun").for_each(|stage| options.at("dryRun").push(stage));
    options
}

fn check_dry_run(options: &At) {
    if options["dryRun"].texts().any(|stage| stage != "All") {
        options.field("dryRun").one_of(&["All"]);
    }
}

fn typed(mut options: Value, kind: &str) -> Value {
    options.put("apiVersion", "meta.k8s.io/v1".into());
    options.put("kind", kind.into());
    options
}

/// What becomes of a field that is unknown, or there twice.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Strictness {
    Ignore,
    #[default]
    Warn,
    Strict,
}

#[derive(Default)]
pub(crate) struct WriteOptions {
    pub is_dry_run: bool,
    pub strictness: Strictness,
    pub manager: String,
    pub is_forced: bool,
    pub for_admission: Value,
}

impl WriteOptions {
    /// `kind` is `CreateOptions`, `UpdateOptions` or `PatchOptions`.
    pub(crate) fn read(kind: &str, query: &Query, agent: &str, is_apply: bool) -> Result<Self> {
        let options = from_query(query, &["fieldManager", "fieldValidation"]);
        let manager = options["fieldManager"].text();
        check_options(kind, &options, |options| {
            check_dry_run(options);
            options.field("fieldValidation").one_of(&["", "Ignore", "Strict", "Warn"]);
            let at = options.field("fieldManager");
            at.check(!manager.contains(char::is_control), "must be printable");
            if manager.len() > MAX_MANAGER_BYTES {
                at.raise(FaultKind::TooLong, format_args!("may not be more than {MAX_MANAGER_BYTES} bytes"));
            }
            if is_apply && manager.is_empty() {
                at.required("is required for apply patch");
            }
            if kind == "PatchOptions" && !is_apply && query.get("force").is_some() {
                options.field("force").forbidden("may not be specified for non-apply patch");
            }
        })?;
        let program = agent.split('/').next().filter(|name| !name.is_empty()).unwrap_or("unknown");
        Ok(Self {
            is_dry_run: !options["dryRun"].is_null(),
            strictness: match options["fieldValidation"].text() {
                "Ignore" => Strictness::Ignore,
                "Strict" => Strictness::Strict,
                _ => Strictness::Warn,
            },
            manager: if manager.is_empty() {
                program.chars().take(MAX_MANAGER_BYTES).collect()
            } else {
                manager.into()
            },
            is_forced: query.is_on("force"),
            for_admission: typed(options.clone(), if kind == "PatchOptions" { "UpdateOptions" } else { kind }),
        })
    }
}

pub(crate) struct DeleteOptions {
    pub write: WriteOptions,
    pub grace_seconds: Option<i64>,
    /// Empty if the client leaves it to the object.
    pub propagation: String,
    /// A `uid` and a `resourceVersion`, or either, or null.
    pub preconditions: Value,
}

impl DeleteOptions {
    /// From the body, or from the query if there is none.
    pub(crate) fn read(body: &Body, query: &Query) -> Result<Self> {
        if !body.bytes.is_empty() {
            return Self::of(body.object()?.value);
        }
        let mut options = from_query(query, &["propagationPolicy"]);
        for name in ["uid", "resourceVersion"] {
            query.get(name).into_iter().for_each(|wanted| options.at("preconditions").put(name, wanted.into()));
        }
        options.put("gracePeriodSeconds", query.number("gracePeriodSeconds")?.into());
        options.put("orphanDependents", query.flag("orphanDependents").into());
        Self::of(options)
    }

    pub(crate) fn of(mut options: Value) -> Result<Self> {
        if !matches!(options["kind"].text(), "" | "DeleteOptions") {
            return Err(Status::bad_request(format_args!("the body is a {}, not DeleteOptions", options["kind"])));
        }
        minke_fields::normalize(Struct::DeleteOptions, &mut options).map_err(Status::bad_request)?;
        check_options("DeleteOptions", &options, |options| {
            check_dry_run(options);
            if let Some(policy) = options.set("propagationPolicy") {
                policy.one_of(&["Foreground", "Background", "Orphan"]);
                policy.check(options["orphanDependents"].is_null(), "cannot be set together with orphanDependents");
            }
        })?;
        let propagation = match options["orphanDependents"].as_bool() {
            Some(orphans) => ["Background", "Orphan"][usize::from(orphans)],
            None => options["propagationPolicy"].text(),
        };
        Ok(Self {
            grace_seconds: options["gracePeriodSeconds"].as_i64().map(|seconds| if seconds < 0 { 1 } else { seconds }),
            propagation: propagation.into(),
            preconditions: options["preconditions"].clone(),
            write: WriteOptions {
                is_dry_run: !options["dryRun"].is_null(),
                for_admission: typed(options, "DeleteOptions"),
                ..WriteOptions::default()
            },
        })
    }
}

pub(crate) struct ListOptions {
    pub labels: LabelSelector,
    pub fields: FieldSelector,
    /// None for the newest.
    pub version: Option<u64>,
    /// Whether a list is of that very version, and not of any since.
    pub is_exact: bool,
    pub limit: Option<usize>,
    pub continuation: String,
    pub sends_initial_events: Option<bool>,
    pub allows_bookmarks: bool,
    pub timeout_seconds: Option<u64>,
}

impl ListOptions {
    pub(crate) fn read(query: &Query, is_watch: bool) -> Result<Self> {
        let positive = |name| Ok(query.number(name)?.and_then(|it| u64::try_from(it).ok()).filter(|it| *it > 0));
        let limit: Result<_> = positive("limit");
        let (limit, continuation) = (limit?, query.text("continue"));
        let (version, matching) = (query.text("resourceVersion"), query.text("resourceVersionMatch"));
        let sends_initial_events = query.flag("sendInitialEvents");
        check_options("ListOptions", &json!({"resourceVersionMatch": matching}), |options| {
            let at = options.field("resourceVersionMatch");
            let forbid = |is_so, cause| {
                if is_so {
                    at.forbidden(cause);
                }
            };
            if !matching.is_empty() {
                at.one_of(if is_watch { &["NotOlderThan"] } else { &["Exact", "NotOlderThan", ""] });
                forbid(!continuation.is_empty(), "cannot be set together with continue");
                forbid(!is_watch && version.is_empty(), "needs a resourceVersion");
                forbid(!is_watch && matching == "Exact" && version == "0", "cannot be Exact for resourceVersion 0");
                forbid(is_watch && sends_initial_events.is_none(), "needs sendInitialEvents in a watch");
            }
            if sends_initial_events.is_some() {
                if is_watch {
                    forbid(matching != "NotOlderThan", "must be NotOlderThan with sendInitialEvents");
                } else {
                    options.field("sendInitialEvents").forbidden("is only for a watch");
                }
            }
        })?;
        let version = query.version()?;
        if version.is_some() && !continuation.is_empty() && !is_watch {
            return Err(Status::bad_request("specifying resource version is not allowed when using continue"));
        }
        Ok(Self {
            labels: query.text("labelSelector").parse().map_err(Status::bad_request)?,
            fields: query.text("fieldSelector").parse().map_err(Status::bad_request)?,
            version,
            is_exact: matching == "Exact" || matching.is_empty() && limit.is_some(),
            limit: limit.and_then(|limit| usize::try_from(limit).ok()),
            continuation: continuation.into(),
            sends_initial_events,
            allows_bookmarks: query.is_on("allowWatchBookmarks"),
            timeout_seconds: positive("timeoutSeconds")?,
        })
    }
}

impl Query {
    /// The `resourceVersion`. None if any will do.
    pub(crate) fn version(&self) -> Result<Option<u64>> {
        let text = Some(self.text("resourceVersion")).filter(|text| !text.is_empty()).unwrap_or("0");
        let invalid = |_| Status::bad_request(format_args!("invalid resource version: {text:?} is not a number"));
        Ok(Some(text.parse().map_err(invalid)?).filter(|version| *version > 0))
    }
}
