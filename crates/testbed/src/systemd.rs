//! A stand-in for systemd on its private socket, for a throwaway machine. It makes units' cgroups, and sets no limits.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fs, thread};

use zbus::Message;
use zbus::message::PrimaryHeader;
use zbus::wire::{ObjectPath, OwnedVariant};

const GREETING: &[u8] = b"\0AUTH EXTERNAL\r\nDATA\r\nBEGIN\r\n";
/// The sender that systemd gives. zbus builds no message with such a one, so it replaces another of its length.
const SENDER: &[u8; 24] = b"org.freedesktop.systemd1";
const PLACEHOLDER: &str = ":1.000000000000000000000";

type Properties = Vec<(String, OwnedVariant)>;

/// It serves until the machine ends.
pub struct Systemd(Arc<Mutex<SystemdState>>);

#[derive(Default)]
pub struct SystemdState {
    /// Those that are active, with their properties.
    pub units: BTreeMap<String, BTreeMap<String, OwnedVariant>>,
    /// What happens to the next calls.
    pub mishaps: VecDeque<Mishap>,
}

pub enum Mishap {
    /// It does the work, and hangs up without an answer, as if it had executed itself again.
    HangUp,
    Refusal,
    FailedJob,
}

impl Systemd {
    pub fn start() -> Self {
        place("init.scope", Some(1));
        fs::create_dir_all("/run/systemd").expect("make systemd's directory");
        let listener = UnixListener::bind("/run/systemd/private").expect("listen as systemd");
        let state = Arc::<Mutex<SystemdState>>::default();
        let shared = state.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(serve(client, &shared))));
        Self(state)
    }

    pub fn state(&self) -> MutexGuard<'_, SystemdState> {
        self.0.lock().expect("the state")
    }

    pub fn units(&self) -> Vec<String> {
        self.state().units.keys().cloned().collect()
    }

    pub fn property<T: TryFrom<OwnedVariant>>(&self, unit: &str, name: &str) -> Option<T> {
        self.state().units.get(unit)?.get(name)?.try_clone().ok()?.try_into().ok()
    }
}

fn serve(mut client: UnixStream, state: &Mutex<SystemdState>) -> zbus::Result<()> {
    let mut greeting = [0; GREETING.len()];
    client.read_exact(&mut greeting)?;
    assert_eq!(greeting, GREETING);
    client.write_all(b"DATA\r\nOK 0123456789abcdef0123456789abcdef\r\n")?;
    loop {
        let mut bytes = vec![0; 16];
        client.read_exact(&mut bytes)?;
        bytes.resize(PrimaryHeader::parse_with_len(&bytes)?.1, 0);
        client.read_exact(&mut bytes[16..])?;
        let call = Message::from_parts(bytes, &mut Vec::new())?;
        let Some(answers) = state.lock().expect("the state").answer(&call)? else { return Ok(()) };
        answers.iter().try_for_each(|answer| send(&mut client, answer))?;
    }
}

fn send(client: &mut UnixStream, message: &Message) -> io::Result<()> {
    let mut bytes = message.data().to_vec();
    let at = bytes.windows(SENDER.len()).position(|window| window == PLACEHOLDER.as_bytes()).expect("a sender");
    bytes[at..at + SENDER.len()].copy_from_slice(SENDER);
    client.write_all(&bytes)
}

impl SystemdState {
    fn answer(&mut self, call: &Message) -> zbus::Result<Option<Vec<Message>>> {
        let (header, body, mishap) = (call.header(), call.body(), self.mishaps.pop_front());
        let reply = Message::method_return(&header).sender(PLACEHOLDER);
        let refusal = |name: &str| {
            let error = Message::error(&header, format!("org.freedesktop.systemd1.{name}")).sender(PLACEHOLDER);
            Ok(Some(vec![error.build(&"It will not do.")?]))
        };
        let path = |job: u32| ObjectPath::try_from(format!("/org/freedesktop/systemd1/job/{job}"));
        let end = |job: u32, result: &str| {
            let signal = Message::signal("/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "JobRemoved");
            signal.sender(PLACEHOLDER).build(&(job, path(job)?, "a.service", result))
        };
        let result = match (&mishap, header.member().map(|member| member.as_str())) {
            (Some(Mishap::Refusal), _) => return refusal("ShuttingDown"),
            (Some(Mishap::FailedJob), _) => "failed",
            (_, Some("StartTransientUnit")) => {
                let (unit, _, properties, _): (String, String, Properties, Vec<(String, Properties)>) =
                    body.deserialize()?;
                if self.units.contains_key(&unit) {
                    return refusal("UnitExists");
                }
                self.start(unit, properties.into_iter().collect())?;
                "done"
            }
            (_, Some("SetUnitProperties")) => {
                let (unit, is_until_reboot, properties): (String, bool, Properties) = body.deserialize()?;
                assert!(is_until_reboot);
                self.units.entry(unit).or_default().extend(properties);
                return Ok(Some(vec![reply.build(&())?]));
            }
            (_, Some("StartUnit")) => "done",
            (_, Some("StopUnit")) => match self.units.remove(&body.deserialize::<(String, String)>()?.0) {
                Some(_) => "done",
                None => return refusal("NoSuchUnit"),
            },
            _ => return refusal("UnknownMethod"),
        };
        // Every client hears of everybody's jobs.
        let answers = vec![end(1, "failed")?, reply.build(&path(3)?)?, end(2, "canceled")?, end(3, result)?];
        Ok((!matches!(mishap, Some(Mishap::HangUp))).then_some(answers))
    }

    fn start(&mut self, unit: String, properties: BTreeMap<String, OwnedVariant>) -> zbus::Result<()> {
        if let (Some(slice), Some(pids)) = (properties.get("Slice"), properties.get("PIDs")) {
            let (slice, pids) = (String::try_from(slice.try_clone()?)?, Vec::<u32>::try_from(pids.try_clone()?)?);
            place(&format!("{}{unit}", directory_of(&slice)), pids.first().copied());
        } else {
            place(&directory_of(&unit), None);
        }
        self.units.insert(unit, properties);
        Ok(())
    }
}

fn directory_of(slice: &str) -> String {
    let names: Vec<_> = slice.trim_end_matches(".slice").split('-').filter(|name| !name.is_empty()).collect();
    (1..=names.len()).map(|depth| format!("{}.slice/", names[..depth].join("-"))).collect()
}

/// Makes a cgroup in one hierarchy that needs no preparing.
fn place(cgroup: &str, pid: Option<u32>) {
    let hierarchy = ["/sys/fs/cgroup", "/sys/fs/cgroup/pids"].map(Path::new);
    let hierarchy = hierarchy.into_iter().find(|root| root.join("cgroup.procs").exists()).expect("a hierarchy");
    let directory = hierarchy.join(cgroup);
    fs::create_dir_all(&directory).expect("make a unit's cgroup");
    pid.map(|pid| fs::write(directory.join("cgroup.procs"), pid.to_string())).transpose().expect("move a process");
}
