//! Finds the process that holds a port, by /proc.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// Sockets' states, as the kernel's tables give them.
const LISTENING: &str = "0A";
const UNCONNECTED: &str = "07";
/// The commands of minke that hold a cluster's ports.
const SERVERS: [&str; 3] = ["up", "api", "node"];

#[derive(PartialEq)]
pub(super) enum Holder {
    Process(Process),
    /// Another user's process, or one in another PID namespace.
    Hidden {
        uid: u32,
    },
    Nobody,
}

#[derive(PartialEq)]
pub(super) struct Process {
    pub id: i32,
    name: String,
    pub role: Role,
}

#[derive(PartialEq)]
pub(super) enum Role {
    /// minke, as a cluster or a part of one.
    Part,
    /// What keeps DNS's sockets open between two `minke up`s.
    Heir,
    Other,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (process {})", self.name, self.id)
    }
}

pub(super) fn of_tcp(address: SocketAddr) -> Holder {
    find(["/proc/net/tcp", "/proc/net/tcp6"], LISTENING, address)
}

pub(super) fn of_udp(address: SocketAddr) -> Holder {
    find(["/proc/net/udp", "/proc/net/udp6"], UNCONNECTED, address)
}

/// A minke that is a cluster on this network, or a part of one. Only root can tell its network from another's.
pub(super) fn serving_minke() -> Option<Process> {
    let network = |directory: &Path| fs::read_link(directory.join("ns/net")).ok();
    let own = network("/proc/self".as_ref());
    let here = processes().filter(|(_, directory)| network(directory).is_none_or(|it| Some(it) == own));
    here.map(|(id, directory)| describe(id, &directory)).find(|process| process.role == Role::Part)
}

fn find(tables: [&str; 2], state: &str, wanted: SocketAddr) -> Holder {
    let tables = tables.map(|path| fs::read_to_string(path).unwrap_or_default());
    let mut sockets = tables.iter().flat_map(|table| table.lines()).filter_map(|row| Socket::read(row, state));
    let clashes = |ip: IpAddr| ip == wanted.ip() || ip.is_unspecified() || wanted.ip().is_unspecified();
    let Some(socket) = sockets.find(|it| it.address.port() == wanted.port() && clashes(it.address.ip())) else {
        return Holder::Nobody;
    };
    let name = PathBuf::from(format!("socket:[{}]", socket.inode));
    let has_it = |directory: &Path| {
        let mut descriptors = directory.join("fd").read_dir().into_iter().flatten().flatten();
        descriptors.any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|target| target == name))
    };
    match processes().find(|(_, directory)| has_it(directory)) {
        Some((id, directory)) => Holder::Process(describe(id, &directory)),
        None => Holder::Hidden { uid: socket.uid },
    }
}

fn processes() -> impl Iterator<Item = (i32, PathBuf)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
}

fn describe(id: i32, directory: &Path) -> Process {
    let read = |name| String::from_utf8_lossy(&fs::read(directory.join(name)).unwrap_or_default()).into_owned();
    let (name, arguments) = (read("comm").trim_end().to_owned(), read("cmdline"));
    // Under the name `kubelet`, only the file tells.
    let program = fs::read_link(directory.join("exe")).unwrap_or_else(|_| name.clone().into());
    let is_minke = program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"minke"));
    // A run may have a file of any name.
    let mut words = arguments.split('\0').take_while(|word| *word != "run");
    match words.find(|word| SERVERS.contains(word)).or((name == "kubelet").then_some("node")) {
        Some(command) if is_minke => Process { id, name: format!("`minke {command}`"), role: Role::Part },
        _ if name == "minke-holder" => Process { id, name, role: Role::Heir },
        _ => Process { id, name, role: Role::Other },
    }
}

#[derive(Debug, PartialEq)]
struct Socket {
    address: SocketAddr,
    uid: u32,
    inode: u64,
}

impl Socket {
    /// `None` unless it is in that state.
    fn read(row: &str, wanted: &str) -> Option<Self> {
        let [_, local, _, state, _, _, _, uid, _, inode, ..] = Vec::from_iter(row.split_whitespace())[..] else {
            return None;
        };
        let (ip, port) = local.split_once(':').filter(|_| state == wanted)?;
        // Each four bytes are printed as a number of the machine's own byte order.
        let word = |start| Some(u32::from_str_radix(ip.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
        let bytes = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
        let ip = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
        let address = SocketAddr::new(ip.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?);
        Some(Self { address, uid: uid.parse().ok()?, inode: inode.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_listener_is_traced_to_its_process() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let Holder::Process(process) = of_tcp(address) else { panic!("it was not found") };
        assert_eq!(process.id.unsigned_abs(), std::process::id());
        assert!(of_tcp(([127, 0, 0, 73], address.port()).into()) == Holder::Nobody);
    }

    #[test]
    fn a_row_is_read_whole_or_not_at_all() {
        let mapped = [0, 0, u32::from_ne_bytes([0, 0, 255, 255]), u32::from_ne_bytes([10, 1, 2, 3])];
        let ip = mapped.map(|word| format!("{word:08X}")).concat();
        let row = format!("0: {ip}:192B 0:0 0A 0:0 00:0 0 1000 0 7");
        let socket = Socket { address: "10.1.2.3:6443".parse().unwrap(), uid: 1000, inode: 7 };
        assert_eq!(Socket::read(&row, LISTENING), Some(socket));
        assert_eq!(Socket::read(&row, UNCONNECTED), None);
        (0..row.len()).for_each(|end| assert_eq!(Socket::read(&row[..end], LISTENING), None));
    }
}
