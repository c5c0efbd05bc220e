//! Which of a cluster's parts are minke's.

use std::env;
use std::path::Path;
use std::process::Command;

#[derive(Clone, Copy)]
pub(crate) struct Stack {
    pub(crate) name: &'static str,
    pub(crate) minke_node: bool,
    pub(crate) minke_runtime: bool,
}

const STACKS: [Stack; 4] = [
    Stack { name: "upstream", minke_node: false, minke_runtime: false },
    Stack { name: "node", minke_node: true, minke_runtime: false },
    Stack { name: "native", minke_node: true, minke_runtime: true },
    Stack { name: "runtime", minke_node: false, minke_runtime: true },
];

impl Stack {
    pub(crate) fn named(name: &str) -> Self {
        STACKS.into_iter().find(|stack| stack.name == name).unwrap_or_else(|| panic!("there is no stack {name:?}"))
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
pub(super) fn tool(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", format!("{}:{}", tools(), env::var("PATH").unwrap()));
    command
}

pub(super) fn tools() -> String {
    let tools = env::var("MINKE_TEST_TOOLS").unwrap_or_default();
    let advice = "run scripts/test-cluster, with XDG_CACHE_HOME outside /tmp, /run and /var/lib";
    assert!(Path::new(&tools).join("kubectl").exists(), "upstream's programs are not in {tools:?}; {advice}");
    tools
}
