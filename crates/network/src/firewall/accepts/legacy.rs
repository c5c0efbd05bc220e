//! Accepts in the filter table of iptables-legacy, which only its own programs can change.

use std::fmt::Write;

use super::{Accept, Hook, Only, Wanted};
use crate::error::Result;
use crate::firewall::program;
use crate::links::PREFIX;

/// Each program that changes a table holds this meanwhile. `SAVE` does not.
pub(crate) const LOCK_FILE: &str = "/run/xtables.lock";
const SAVE: &str = "iptables-legacy-save";
const RESTORE: &str = "iptables-legacy-restore";
/// The tables that are in use. To ask the programs about another would make it.
const TABLES: &str = "/proc/thread-self/net/ip_tables_names";

pub(crate) fn is_installed() -> bool {
    program::find(SAVE).is_some()
}

pub(super) fn bring_about(wanted: &Wanted) -> Result<()> {
    let is_in_use = std::fs::read_to_string(TABLES).is_ok_and(|names| names.lines().any(|name| name == "filter"));
    if !is_in_use || wanted.ports.is_none() && !is_installed() {
        return Ok(());
    }
    let commands = commands(wanted, &program::run(SAVE, &["-t", "filter"], "")?);
    if !commands.is_empty() {
        program::run(RESTORE, &["--noflush", "--wait", "10"], &format!("*filter\n{commands}COMMIT\n"))?;
    }
    Ok(())
}

fn commands(wanted: &Wanted, saved: &str) -> String {
    let mut commands = String::new();
    for hook in Hook::ALL {
        let chain = hook.iptables_chain();
        let (policy, start) = (format!(":{chain} DROP "), format!("-A {chain} "));
        let rules = Vec::from_iter(saved.lines().filter_map(|line| line.strip_prefix(&start)));
        let drops = saved.lines().any(|line| line.starts_with(&policy)) || rules.iter().any(|it| drops_all(it));
        let commented = rules.iter().filter_map(|rule| Some((rule, rule.split('"').nth(1)?.to_owned())));
        let (surplus, missing) = wanted.compare(hook, drops, commented);
        for rule in surplus {
            let _ = writeln!(commands, "-D {chain} {rule}");
        }
        for accept in missing {
            let comment = wanted.comment(accept);
            let _ = writeln!(commands, "-I {chain} {} -m comment --comment \"{comment}\" -j ACCEPT", matches(accept));
        }
    }
    commands
}

fn drops_all(rule: &str) -> bool {
    let rest = match rule.strip_prefix("-m comment --comment ") {
        Some(comment) => comment.split_once(if comment.starts_with('"') { "\" " } else { " " }).unwrap_or_default().1,
        None => rule,
    };
    rest == "-j DROP" || rest.starts_with("-j REJECT")
}

fn matches(accept: Accept) -> String {
    let link = format!("{} {PREFIX}+", if accept.is_from_pods { "-i" } else { "-o" });
    match accept.only {
        None => link,
        Some(Only::Answers) => link + " -m conntrack --ctstate RELATED,ESTABLISHED",
        Some(Only::Translated) => link + " -m conntrack --ctstate DNAT",
        Some(Only::To(protocol, to)) => format!("{link} -d {} -p {} --dport {}", to.ip(), protocol.name(), to.port()),
    }
}
