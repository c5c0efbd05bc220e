//! A host: a throwaway machine inside this one, plugged into its bridge, that runs the scripts that it is sent.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Child, Command};
use std::{env, fs, thread};

use minke_testbed::{isolated_program, scaled, shell};

use crate::until;

/// All three machines see it. It also holds the hosts' own files, so that those go with this machine's.
pub(crate) const SHARED: &str = "/var/tmp";
/// The first argument of a host's process.
pub(crate) const ROLE: &str = "host";
const GATEWAY: &str = "192.0.2.1";

#[derive(Clone, Copy)]
pub(crate) struct Runtime {
    pub name: &'static str,
    pub socket: &'static str,
}

pub(crate) const CONTAINERD: Runtime = Runtime { name: "containerd", socket: "unix:///run/containerd/containerd.sock" };
pub(crate) const MINKE: Runtime = Runtime { name: "minke", socket: "unix:///run/minke/cri.sock" };

pub(crate) struct Host {
    pub name: &'static str,
    pub runtime: Runtime,
    _machine: Child,
}

pub(crate) fn make_network() {
    shell(&format!(
        "mkdir /var/lib/shared; mount --bind /var/lib/shared {SHARED}
         ip link add lan type bridge; ip address add {GATEWAY}/24 dev lan; ip link set lan up"
    ));
}

impl Host {
    pub(crate) fn start(name: &'static str, address: &str, runtime: Runtime) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([ROLE, name]).env_remove("MINKE_TESTBED_STAGE");
        let machine = command.spawn().unwrap();
        let line = until("a host to start", || UnixStream::connect(socket(name)).ok());
        let pid = rustix::net::sockopt::socket_peercred(line).unwrap().pid.as_raw_nonzero().get();
        shell(&format!("ip link add {name} master lan up type veth peer name eth0 netns {pid}"));
        let host = Self { name, runtime, _machine: machine };
        host.run(&format!(
            "ip address add {address}/24 dev eth0; ip link set eth0 up; ip route add default via {GATEWAY}"
        ));
        host
    }

    /// Its packets are dropped, and its own link stays up.
    pub(crate) fn cut_off(&self) {
        shell(&format!("ip link set {} nomaster", self.name));
    }

    pub(crate) fn reconnect(&self) {
        shell(&format!("ip link set {} master lan", self.name));
    }

    /// Runs a script with `bash -e`, and gives its output. The error has its standard error too.
    pub(crate) fn attempt(&self, script: &str) -> Result<String, String> {
        let mut line = UnixStream::connect(socket(self.name)).unwrap();
        line.set_read_timeout(Some(scaled(std::time::Duration::from_secs(600)))).unwrap();
        line.write_all(script.as_bytes()).and_then(|()| line.shutdown(Shutdown::Write)).unwrap();
        serde_json::from_str(&io::read_to_string(line).unwrap()).unwrap()
    }

    #[track_caller]
    pub(crate) fn run(&self, script: &str) -> String {
        match self.attempt(script) {
            Ok(output) => output,
            Err(output) => panic!("on {}, `{script}` failed:\n{output}", self.name),
        }
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        self.run(&format!("install -D /dev/stdin {path} <<'END'\n{text}\nEND"));
    }

    pub(crate) fn log(&self, unit: &str) -> String {
        self.attempt(&format!("cat /var/log/{unit}.log")).unwrap_or_else(|error| error)
    }
}

fn socket(name: &str) -> String {
    format!("{SHARED}/{name}.sock")
}

/// The life of a host's process.
pub(crate) fn serve(name: &str) {
    isolated_program(|| {
        fs::create_dir_all("/var/lib/home/.kube").unwrap();
        for line in UnixListener::bind(socket(name)).unwrap().incoming().flatten() {
            thread::spawn(move || {
                let script = io::read_to_string(&line).unwrap();
                let ran =
                    Command::new("bash").args(["-eo", "pipefail", "-c", &script]).current_dir("/").output().unwrap();
                let [output, errors] =
                    [ran.stdout, ran.stderr].map(|it| String::from_utf8_lossy(&it).trim().to_owned());
                let answer = if ran.status.success() { Ok(output) } else { Err(format!("{output}\n{errors}")) };
                let _ = serde_json::to_writer(io::BufWriter::new(&line), &answer);
            });
        }
    });
}
