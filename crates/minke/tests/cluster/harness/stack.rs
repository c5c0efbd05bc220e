//! Which of a cluster's parts are minke's.

use std::env;
use std::path::Path;
use std::process::Command;

/// Names the directory of upstream's programs.
const TOOLS: &str = "MINKE_TEST_TOOLS";

#[derive(Clone, Copy)]
pub(crate) struct Stack {
    pub(crate) name: &'static str,
    pub(crate) minke_api: bool,
    pub(crate) minke_node: bool,
    pub(crate) minke_runtime: bool,
    /// Whether all three are one `minke up`. Whatever kills or restarts one of them then does so to all.
    pub(crate) is_solo: bool,
    /// Whether upstream's programs are at hand, kubectl and crun among them.
    pub(crate) has_tools: bool,
}

impl Stack {
    pub(crate) fn named(name: &'static str) -> Self {
        let [minke_api, minke_node, minke_runtime] = match name {
            "solo" | "split" => [true, true, true],
            "api" => [true, false, false],
            "native" => [false, true, true],
            "node" => [false, true, false],
            "runtime" => [false, false, true],
            "upstream" => [false, false, false],
            _ => panic!("there is no stack {name:?}"),
        };
        Self {
            name,
            minke_api,
            minke_node,
            minke_runtime,
            is_solo: name == "solo",
            has_tools: env::var_os(TOOLS).is_some(),
        }
    }

    /// The node's own directory.
    pub(crate) fn node_root(self) -> &'static Path {
        Path::new(if self.is_solo { "/var/lib/minke/up/node" } else { "/var/lib/kubelet" })
    }

    pub(crate) fn pods_cgroup(self) -> &'static str {
        if self.is_solo { "/minke-up/kubepods" } else { "/kubepods" }
    }
}

/// While a case has a file here, that is the minke that is started.
pub(crate) const INSTALLED_MINKE: &str = "/var/lib/installed-minke";

pub(crate) fn minke_under_test() -> String {
    env::var("MINKE_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_minke").into())
}

pub(super) fn minke(part: &str) -> Command {
    let mut command =
        if Path::new(INSTALLED_MINKE).exists() { tool(INSTALLED_MINKE) } else { tool(&minke_under_test()) };
    command.arg(part);
    command
}

/// A program that is looked for among upstream's first, as is any that it starts.
pub(crate) fn tool(program: &str) -> Command {
    let mut command = Command::new(program);
    command.envs(tools().map(|tools| ("PATH", format!("{tools}:{}", env::var("PATH").unwrap()))));
    command
}

pub(super) fn tools() -> Option<String> {
    let tools = env::var(TOOLS).ok()?;
    let advice = "run scripts/test-cluster, with XDG_CACHE_HOME outside /tmp, /run and /var/lib";
    assert!(Path::new(&tools).join("kubectl").exists(), "upstream's programs are not in {tools:?}; {advice}");
    Some(tools)
}
