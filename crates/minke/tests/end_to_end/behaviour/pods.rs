//! Builds pods of shell scripts that share the journal. Every value is YAML on one line.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::journal::{SHARED, SHELL_FUNCTIONS};
use crate::harness::{self, BUSYBOX, Run, Transcript};

/// In seconds: longer than any test, for a limit that must not be reached.
pub(super) const NEVER: u32 = 86_400;

/// By default it does not restart, and its grace period does not run out.
pub(super) struct Pod {
    name: String,
    spec: Fields,
}

pub(super) struct Container(Fields);

#[derive(Default)]
struct Fields {
    values: BTreeMap<&'static str, String>,
    lists: BTreeMap<&'static str, Vec<String>>,
}

impl Pod {
    pub(super) fn named(name: &str) -> Self {
        Self { name: name.to_owned(), spec: Fields::default() }
            .set("restartPolicy", "Never")
            .set("terminationGracePeriodSeconds", NEVER)
            .volume("shared", format!("hostPath: {{path: {SHARED}, type: DirectoryOrCreate}}"))
    }

    /// Named `test`, with this one app so far.
    pub(super) fn of(app: Container) -> Self {
        Self::named("test").app(app)
    }

    pub(super) fn set(mut self, field: &'static str, value: impl Display) -> Self {
        self.spec.values.insert(field, value.to_string());
        self
    }

    pub(super) fn app(self, container: Container) -> Self {
        self.add("containers", container.0)
    }

    pub(super) fn init(self, container: Container) -> Self {
        self.add("initContainers", container.0)
    }

    pub(super) fn sidecar(self, container: Container) -> Self {
        self.init(container.set("restartPolicy", "Always"))
    }

    pub(super) fn volume(self, name: &str, source: impl Display) -> Self {
        self.add("volumes", format!("{{name: {name}, {source}}}"))
    }

    pub(super) fn start(&self) -> Run {
        Run::start(&self.to_string())
    }

    #[track_caller]
    pub(super) fn run(&self) -> Transcript {
        self.start().finish()
    }

    fn add(mut self, list: &'static str, item: impl Display) -> Self {
        self.spec.lists.entry(list).or_default().push(item.to_string());
        self
    }
}

impl Container {
    pub(super) fn set(mut self, field: &'static str, value: impl Display) -> Self {
        self.0.values.insert(field, value.to_string());
        self
    }

    /// `options` are more fields of the mount, or nothing.
    pub(super) fn mount(mut self, volume: &str, path: &str, options: &str) -> Self {
        let mount = format!("{{name: {volume}, mountPath: {path}, {options}}}");
        self.0.lists.entry("volumeMounts").or_default().push(mount);
        self
    }

    /// It has started once `entry` is in the journal.
    pub(super) fn started_by(self, entry: &str) -> Self {
        self.set("startupProbe", probe(&exec(&format!("noted {entry}")), NEVER))
    }

    pub(super) fn hook(self, kind: &str, handler: &str) -> Self {
        self.set("lifecycle", format!("{{{kind}: {{{handler}}}}}"))
    }
}

pub(super) fn script(name: &str, script: &str) -> Container {
    Container(Fields::default())
        .set("name", name)
        .set("image", BUSYBOX)
        .set("command", command(script))
        .mount("shared", "/shared", "")
}

/// Notes `NAME serves`, and at SIGTERM notes `NAME stops` and exits 0.
pub(super) fn server(name: &str) -> Container {
    script(name, &format!("serve {name}"))
}

/// The handler of a probe or a hook.
pub(super) fn exec(script: &str) -> String {
    format!("exec: {{command: {}}}", command(script))
}

/// One that runs each second and does not time out.
pub(super) fn probe(handler: &str, failure_threshold: u32) -> String {
    format!("{{{handler}, periodSeconds: 1, timeoutSeconds: {NEVER}, failureThreshold: {failure_threshold}}}")
}

/// A document of any other kind in `v1`.
pub(super) fn object(kind: &str, name: &str, fields: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}, {fields}}}\n")
}

/// The run succeeds, and its container `app` prints exactly this.
#[track_caller]
pub(super) fn check_output(manifests: impl Display, expected: &[&str]) {
    let transcript = harness::run(&manifests.to_string());
    assert_eq!(transcript.assert_code(0).output("app"), expected, "in:\n{transcript}");
}

fn command(script: &str) -> String {
    // Rust quotes plain text as YAML does.
    format!("[sh, -c, {:?}]", format!("{SHELL_FUNCTIONS}{script}"))
}

impl Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&harness::pod(&self.name, &self.spec.to_string()))
    }
}

impl Display for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.values.iter().map(|(field, value)| format!("{field}: {value}"));
        let lists = self.lists.iter().map(|(field, items)| format!("{field}: [{}]", items.join(", ")));
        write!(f, "{{{}}}", values.chain(lists).collect::<Vec<_>>().join(", "))
    }
}
