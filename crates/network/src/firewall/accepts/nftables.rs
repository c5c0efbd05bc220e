//! Accepts in other programs' nftables chains, iptables-nft's among them.

use netlink_packet_core::NLM_F_CREATE;
use rustix::io::Errno;

use super::expressions::{self, Dialect};
use super::{DroppingChain, Hook, Wanted};
use crate::error::{Error, Step};
use crate::firewall::tables::{self, DELETE_RULE, GET_CHAIN, GET_RULE, GET_TABLE, NEW_RULE, TABLE_NAME, Transaction};
use crate::netlink::{Attributes, Fields, NetfilterMessage, Socket};
use crate::owner;

const FAMILY_INET: u8 = 1;
const TABLE_FLAGS: u16 = 2;
/// Only the socket that made the table can change it.
const TABLE_IS_OWNED: u32 = 2;
const CHAIN_NAME: u16 = 3;
const CHAIN_HOOK: u16 = 4;
const CHAIN_POLICY: u16 = 5;
const CHAIN_TYPE: u16 = 7;
const HOOK_NUMBER: u16 = 1;
const DROP: [u8; 4] = [0; 4];

const RULE_CHAIN: u16 = 2;
const RULE_HANDLE: u16 = 3;

/// `None` if the kernel has no nftables.
fn list() -> Result<Option<(Socket, Vec<Chain>)>, Error> {
    let listed = Socket::netfilter().and_then(|socket| {
        let chains = socket.dump(GET_CHAIN, &NetfilterMessage::default(), Chain::read)?;
        Ok((socket, chains))
    });
    match listed {
        // The second is how a kernel with only netfilter's other parts answers.
        Err(error) if tables::is_unsupported(&error) || error.kind() == std::io::ErrorKind::InvalidInput => Ok(None),
        listed => listed.map(Some).step("list the firewall's chains"),
    }
}

pub(super) fn dropping_chains() -> Result<Vec<DroppingChain>, Error> {
    let Some((socket, chains)) = list()? else { return Ok(Vec::new()) };
    let owned = socket.dump(GET_TABLE, &NetfilterMessage::default(), |body| {
        let table = NetfilterMessage::attributes(body);
        let is_owned = u32::from_be_bytes(table.bytes(TABLE_FLAGS)?) & TABLE_IS_OWNED != 0;
        is_owned.then_some((*body.first()?, table.text(TABLE_NAME)?))
    });
    let (owned, mut dropping) = (owned.step("list the firewall's tables")?, Vec::new());
    for chain in chains {
        if chain.drops(&chain.rules(&socket).step("list the firewall's rules")?) {
            let family = if chain.family == FAMILY_INET { "inet" } else { "ip" };
            let name = format!("{family} {} {}", chain.table, chain.name);
            dropping.push(DroppingChain { name, is_locked: owned.contains(&(chain.family, chain.table)) });
        }
    }
    Ok(dropping)
}

/// Returns a failure for each chain that could not be changed.
pub(super) fn bring_about(wanted: &Wanted) -> Vec<Error> {
    let (socket, chains) = match list() {
        Ok(Some(listed)) => listed,
        unlisted => return Vec::from_iter(unlisted.err()),
    };
    let change = |it: &Chain| it.change(&socket, wanted).step(&format!("change the chain `{} {}`", it.table, it.name));
    let failures = chains.iter().filter_map(|chain| change(chain).err()).collect();
    if !chains.is_empty() {
        socket.abandon();
    }
    failures
}

/// Another program's, through which pods' packets may pass.
struct Chain {
    family: u8,
    table: String,
    name: String,
    hook: Hook,
    has_drop_policy: bool,
}

struct Rule {
    handle: [u8; 8],
    comment: String,
    drops_all: bool,
    is_beyond_iptables: bool,
}

impl Chain {
    fn read(body: &[u8]) -> Option<Self> {
        let (family, chain) = (*body.first()?, NetfilterMessage::attributes(body));
        let hook = match u32::from_be_bytes(chain.nested(CHAIN_HOOK)?.bytes(HOOK_NUMBER)?) {
            1 => Hook::Input,
            2 => Hook::Forward,
            3 => Hook::Output,
            _ => return None,
        };
        let (table, name) = (chain.text(TABLE_NAME)?, chain.text(CHAIN_NAME)?);
        let filters = matches!(family, FAMILY_INET | NetfilterMessage::IPV4) && chain.text(CHAIN_TYPE)? == "filter";
        let has_drop_policy = chain.bytes(CHAIN_POLICY) == Some(DROP);
        (filters && !table.starts_with(owner::PREFIX)).then_some(Self { family, table, name, hook, has_drop_policy })
    }

    fn place(&self) -> Fields {
        tables::in_table(&self.table).text(RULE_CHAIN, &self.name)
    }

    fn rules(&self, socket: &Socket) -> Result<Vec<Rule>, Errno> {
        let request = NetfilterMessage::new(self.family, self.place());
        socket.dump(GET_RULE, &request, |body| Rule::read(NetfilterMessage::attributes(body)))
    }

    fn drops(&self, rules: &[Rule]) -> bool {
        self.has_drop_policy || rules.iter().any(|rule| rule.drops_all)
    }

    fn change(&self, socket: &Socket, wanted: &Wanted) -> Result<(), Errno> {
        let (place, request) = (|| self.place(), |fields| NetfilterMessage::new(self.family, fields));
        let rules = self.rules(socket)?;
        let (surplus, missing) =
            wanted.compare(self.hook, self.drops(&rules), rules.iter().map(|it| (it.handle, it.comment.clone())));
        if surplus.is_empty() && missing.is_empty() {
            return Ok(());
        }
        let commit = |dialect| {
            let deletions = surplus.iter().map(|handle| (DELETE_RULE, 0, place().with(RULE_HANDLE, handle)));
            // A rule that is not said to be appended goes to the top.
            let rule = |accept| expressions::rule(place(), accept, &wanted.comment(accept), dialect);
            let additions = missing.iter().map(|accept| (NEW_RULE, NLM_F_CREATE, rule(*accept)));
            let add = |all: Transaction, (kind, flags, fields): (_, _, Fields)| all.and(kind, flags, &request(fields));
            deletions.chain(additions).fold(Transaction::new(), add).commit(socket)
        };
        if self.family == FAMILY_INET {
            return commit(Dialect::Inet);
        }
        if self.name != self.hook.iptables_chain() || rules.iter().any(|rule| rule.is_beyond_iptables) {
            return commit(Dialect::Ip);
        }
        // A kernel that lacks iptables' matches has no iptables to mind.
        commit(Dialect::Iptables).or_else(|errno| if errno == Errno::NOENT { commit(Dialect::Ip) } else { Err(errno) })
    }
}

impl Rule {
    fn read(rule: Attributes) -> Option<Self> {
        Some(Self {
            handle: rule.bytes(RULE_HANDLE)?,
            comment: expressions::comment(rule).unwrap_or_default(),
            drops_all: expressions::drops_all(rule),
            is_beyond_iptables: expressions::is_beyond_iptables(rule),
        })
    }
}
