//! Narrow accepts in the machine's own firewall, since an accept in minke's table cannot undo a drop in another.
//!
//! They go at the top of each chain that drops by default, and nowhere else. Each has a comment that begins with its
//! instance's name. So instances need no lock, and a dead one's can be swept.

mod expressions;
mod legacy;
mod nftables;

use std::collections::BTreeSet;
use std::net::SocketAddrV4;

pub(super) use self::legacy::{LOCK_FILE as LEGACY_LOCK_FILE, is_installed as has_legacy_programs};
use super::inspection::DroppingChain;
use crate::error::{Error, Result};
use crate::{Protocol, host};

const DNS_PORT: u16 = 53;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hook {
    Input,
    Forward,
    Output,
}

impl Hook {
    const ALL: [Self; 3] = [Self::Input, Self::Forward, Self::Output];

    fn iptables_chain(self) -> &'static str {
        match self {
            Self::Input => "INPUT",
            Self::Forward => "FORWARD",
            Self::Output => "OUTPUT",
        }
    }
}

/// The packets that one rule accepts.
#[derive(Clone, Copy)]
struct Accept {
    /// Or else they go to a pod.
    is_from_pods: bool,
    only: Option<Only>,
}

#[derive(Clone, Copy)]
enum Only {
    Answers,
    /// For a host port or a Service.
    Translated,
    To(Protocol, SocketAddrV4),
}

/// What the chains are to have.
struct Wanted<'a> {
    /// Begins each comment.
    mark: &'a str,
    /// None if all of the rules are to go.
    ports: Option<&'a BTreeSet<(Protocol, SocketAddrV4)>>,
}

impl Wanted<'_> {
    fn accepts(&self, hook: Hook) -> Vec<Accept> {
        let Some(ports) = self.ports else { return Vec::new() };
        let (from_pods, to_pods) =
            (|only| Accept { is_from_pods: true, only }, |only| Accept { is_from_pods: false, only });
        match hook {
            Hook::Input => {
                let resolvers =
                    host::own_name_servers().into_iter().map(|address| SocketAddrV4::new(address, DNS_PORT));
                let resolvers = resolvers.flat_map(|address| [(Protocol::Udp, address), (Protocol::Tcp, address)]);
                let ports = BTreeSet::from_iter(ports.iter().copied().chain(resolvers));
                let ports = ports.into_iter().map(|(protocol, address)| Only::To(protocol, address));
                ports.chain([Only::Answers]).map(Some).map(from_pods).collect()
            }
            Hook::Forward => vec![from_pods(None), to_pods(Some(Only::Answers)), to_pods(Some(Only::Translated))],
            Hook::Output => vec![to_pods(None)],
        }
    }

    /// It says all that the rule does, so rules are compared by it.
    fn comment(&self, accept: Accept) -> String {
        let (mark, way) = (self.mark, if accept.is_from_pods { "from pods" } else { "to pods" });
        match accept.only {
            None => format!("{mark}{way}"),
            Some(Only::Answers) => format!("{mark}answers {way}"),
            Some(Only::Translated) => format!("{mark}published ports {way}"),
            Some(Only::To(protocol, address)) => format!("{mark}{way} to {address}/{}", protocol.name()),
        }
    }

    /// Given a chain's rules with their comments, returns those to delete and the accepts to add. A chain that has
    /// ceased to drop keeps what it has, since that may be a step of a reload.
    fn compare<R>(&self, hook: Hook, drops: bool, rules: impl Iterator<Item = (R, String)>) -> (Vec<R>, Vec<Accept>) {
        if !drops && self.ports.is_some() {
            return Default::default();
        }
        let (mut surplus, mut missing) = (Vec::new(), self.accepts(hook));
        for (rule, comment) in rules.filter(|(_, comment)| comment.starts_with(self.mark)) {
            match missing.iter().position(|accept| self.comment(*accept) == comment) {
                Some(index) => drop(missing.remove(index)),
                None => surplus.push(rule),
            }
        }
        (surplus, missing)
    }

    fn bring_about(&self) -> Vec<Error> {
        nftables::bring_about(self).into_iter().chain(legacy::bring_about(self).err()).collect()
    }
}

/// Those that would get accepts.
pub(super) fn dropping_chains() -> Result<Vec<DroppingChain>> {
    Ok(nftables::dropping_chains()?.into_iter().chain(legacy::dropping_chains()?).collect())
}

pub(super) struct Accepts {
    mark: String,
    ports: BTreeSet<(Protocol, SocketAddrV4)>,
    is_kept: bool,
    /// What has been warned of, and is still so.
    failures: BTreeSet<String>,
}

impl Accepts {
    pub(super) fn new(label: &str) -> Self {
        Self { mark: format!("{label}: "), ports: BTreeSet::new(), is_kept: false, failures: BTreeSet::new() }
    }

    pub(super) fn admit(&mut self, protocol: Protocol, address: SocketAddrV4) {
        if self.ports.insert((protocol, address)) && self.is_kept {
            self.keep();
        }
    }

    /// Adds whichever are missing.
    pub(super) fn keep(&mut self) {
        self.is_kept = true;
        let wanted = Wanted { mark: &self.mark, ports: Some(&self.ports) };
        let mut failures = wanted.bring_about();
        if !failures.is_empty() {
            // The firewall may have changed between the look and the write.
            failures = wanted.bring_about();
        }
        let failures = BTreeSet::from_iter(failures.iter().map(Error::to_string));
        for failure in failures.difference(&self.failures) {
            tracing::warn!(
                "the machine's firewall may drop pods' traffic: {failure}; make it accept packets from and to the links \
                 named minke*"
            );
        }
        self.failures = failures;
    }

    pub(super) fn remove(&mut self) -> Result<()> {
        self.is_kept = false;
        let wanted = Wanted { mark: &self.mark, ports: None };
        if wanted.bring_about().is_empty() { Ok(()) } else { wanted.bring_about().pop().map_or(Ok(()), Err) }
    }
}
