//! Accepts in the filter table of iptables-legacy, which only its own programs can change.

use std::fmt::Write;

use super::{Accept, DroppingChain, Hook, Only, Wanted};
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

fn is_in_use() -> bool {
    std::fs::read_to_string(TABLES).is_ok_and(|names| names.lines().any(|name| name == "filter"))
}

pub(super) fn dropping_chains() -> Result<Vec<DroppingChain>> {
    let saved = if is_in_use() { program::run(SAVE, &["-t", "filter"], "")? } else { String::new() };
    let chains = Hook::ALL.map(Hook::iptables_chain).into_iter().filter(|chain| drops(&saved, chain));
    Ok(chains.map(|chain| DroppingChain { name: format!("iptables-legacy {chain}"), is_locked: false }).collect())
}

pub(super) fn bring_about(wanted: &Wanted) -> Result<()> {
    if !is_in_use() || wanted.ports.is_none() && !is_installed() {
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
        let commented = rules(saved, chain).filter_map(|rule| Some((rule, rule.split('"').nth(1)?.to_owned())));
        let (surplus, missing) = wanted.compare(hook, drops(saved, chain), commented);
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

fn rules<'a>(saved: &'a str, chain: &str) -> impl Iterator<Item = &'a str> {
    let start = format!("-A {chain} ");
    saved.lines().filter_map(move |line| line.strip_prefix(&start))
}

fn drops(saved: &str, chain: &str) -> bool {
    let policy = format!(":{chain} DROP ");
    saved.lines().any(|line| line.starts_with(&policy)) || rules(saved, chain).any(drops_all)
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
