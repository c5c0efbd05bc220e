//! A kube-apiserver with its etcd, and nothing else, on loopback: the reference for minke's API.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tempfile::TempDir;

use crate::Kube;
use crate::waiting::{eventually, patience};

/// It stops when it is dropped.
pub struct Upstream {
    address: SocketAddr,
    etcd_port: u16,
    daemons: Vec<Child>,
    directory: TempDir,
}

impl Upstream {
    /// The header of a user in `system:masters`.
    pub const AS_ADMIN: &str = "Authorization: Bearer admin";

    /// One of upstream's programs. One that the machine had already is on its `PATH`.
    pub fn tool(name: &str) -> PathBuf {
        let tools = std::env::var_os("MINKE_TEST_TOOLS");
        let own = PathBuf::from(tools.expect("this test needs upstream's programs; scripts/test-cluster runs it"));
        Some(own.join(name)).filter(|path| path.exists()).unwrap_or_else(|| name.into())
    }

    pub fn start() -> Self {
        let free = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").expect("find a free port"));
        let [port, store, peer] = free.map(|listener| listener.local_addr().expect("read a port").port());
        let directory = tempfile::tempdir().expect("make a directory");
        fs::write(directory.path().join("tokens"), "admin,admin,admin,system:masters\n").expect("write the tokens");
        let (address, etcd_url) = (SocketAddr::from(([127, 0, 0, 1], port)), format!("http://127.0.0.1:{store}"));
        let etcd = format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd_url} --advertise-client-urls={etcd_url} \
             --listen-peer-urls=http://127.0.0.1:{peer}"
        );
        // The advertised address may not be loopback. It is only written to the `kubernetes` Service's endpoints.
        let api_server = format!(
            "--etcd-servers={etcd_url} --bind-address=127.0.0.1 --secure-port={port} --advertise-address=192.0.2.1 \
             --cert-dir=. --token-auth-file=tokens --authorization-mode=Node,RBAC --allow-privileged \
             --enable-admission-plugins=NodeRestriction --service-cluster-ip-range=10.96.0.0/16 \
             --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=apiserver.key \
             --service-account-signing-key-file=apiserver.key"
        );
        let mut upstream = Self { address, etcd_port: store, daemons: Vec::new(), directory };
        upstream.launch("etcd", &etcd);
        upstream.launch("kube-apiserver", &api_server);
        let is_ready = eventually(|| upstream.call("GET", "/readyz", &[], b"").0 == 200);
        let log = || fs::read_to_string(upstream.directory.path().join("kube-apiserver.log")).unwrap_or_default();
        assert!(is_ready, "kube-apiserver did not become ready:\n{}", log());
        upstream
    }

    /// It has no credentials: send [`Self::AS_ADMIN`].
    pub fn client(&self) -> Kube {
        Kube::anonymous(self.address, &fs::read(self.directory.path().join("apiserver.crt")).unwrap_or_default())
    }

    /// As `admin`. Returns the status code, which is 0 if there was no answer, and the body.
    pub fn call(&self, method: &str, path: &str, headers: &[&str], body: &[u8]) -> (u16, Vec<u8>) {
        let headers = [headers, &[Self::AS_ADMIN]].concat();
        let answer = self.client().connect().and_then(|mut it| it.exchange(method, path, &headers, body));
        answer.map(|answer| (answer.code, answer.body)).unwrap_or_default()
    }

    /// Puts a value in etcd, past all validation.
    pub fn store(&self, key: &str, value: &[u8]) {
        let body = serde_json::json!({"key": STANDARD.encode(key), "value": STANDARD.encode(value)}).to_string();
        let head = format!("POST /v3/kv/put HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: {}", body.len());
        let mut etcd = TcpStream::connect(("127.0.0.1", self.etcd_port)).expect("connect to etcd");
        etcd.set_read_timeout(Some(patience())).expect("set a time limit");
        etcd.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).expect("write to etcd");
        let answer = io::read_to_string(etcd).expect("read from etcd");
        assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
    }

    fn launch(&mut self, program: &str, arguments: &str) {
        let log = File::create(self.directory.path().join(format!("{program}.log"))).expect("make a log");
        let mut command = Command::new(Self::tool(program));
        // Memory is cheaper here than the time that collecting it takes.
        command.args(arguments.split(' ')).env("GOGC", "400").current_dir(self.directory.path());
        let daemon = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn();
        self.daemons.push(daemon.unwrap_or_else(|error| panic!("start {program}: {error}")));
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }
}
