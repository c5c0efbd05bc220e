//! A kube-apiserver with its etcd, and nothing else, on loopback: the reference for minke's API.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tempfile::TempDir;

use crate::waiting::{eventually, patience};

/// It stops when it is dropped.
pub struct Upstream {
    pub url: String,
    etcd_url: String,
    daemons: Vec<Child>,
    directory: TempDir,
}

impl Upstream {
    /// A bearer token of `admin`, in `system:masters`.
    pub const TOKEN: &str = "admin";

    /// One of upstream's programs.
    pub fn tool(name: &str) -> PathBuf {
        let tools = std::env::var_os("MINKE_TEST_TOOLS");
        PathBuf::from(tools.expect("this test needs upstream's programs; scripts/test-cluster runs it")).join(name)
    }

    pub fn start() -> Self {
        let free = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").expect("find a free port"));
        let [port, store, peer] = free.map(|listener| listener.local_addr().expect("read a port").port());
        let directory = tempfile::tempdir().expect("make a directory");
        let tokens = format!("{},admin,admin,system:masters\n", Self::TOKEN);
        fs::write(directory.path().join("tokens"), tokens).expect("write the tokens");
        let (url, etcd_url) = (format!("https://127.0.0.1:{port}"), format!("http://127.0.0.1:{store}"));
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
        let mut upstream = Self { url, etcd_url, daemons: Vec::new(), directory };
        upstream.launch("etcd", &etcd);
        upstream.launch("kube-apiserver", &api_server);
        let is_ready = eventually(|| upstream.call("GET", "/readyz", &[], b"").0 == 200);
        let log = || fs::read_to_string(upstream.directory.path().join("kube-apiserver.log")).unwrap_or_default();
        assert!(is_ready, "kube-apiserver did not become ready:\n{}", log());
        upstream
    }

    /// The certificates that its own is checked against.
    pub fn ca_file(&self) -> PathBuf {
        self.directory.path().join("apiserver.crt")
    }

    /// As `admin`. Returns the status code, which is 0 if there was no answer, and the body.
    pub fn call(&self, method: &str, path: &str, headers: &[&str], body: &[u8]) -> (u16, Vec<u8>) {
        self.curl(method, &format!("{}{path}", self.url), headers, body)
    }

    /// Puts a value in etcd, past all validation.
    pub fn store(&self, key: &str, value: &[u8]) {
        let request = serde_json::json!({"key": STANDARD.encode(key), "value": STANDARD.encode(value)}).to_string();
        let (code, answer) = self.curl("POST", &format!("{}/v3/kv/put", self.etcd_url), &[], request.as_bytes());
        assert_eq!(code, 200, "{}", String::from_utf8_lossy(&answer));
    }

    fn curl(&self, method: &str, url: &str, headers: &[&str], body: &[u8]) -> (u16, Vec<u8>) {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--globoff", "--noproxy", "*", "--write-out", "%{http_code}", "--request", method, url]);
        curl.args(["--max-time", &patience().as_secs().to_string()]);
        if url.starts_with("https:") {
            curl.args(["--oauth2-bearer", Self::TOKEN, "--cacert"]).arg(self.ca_file());
        }
        curl.args(headers.iter().flat_map(|header| ["--header", header]));
        curl.args(if body.is_empty() { &[][..] } else { &["--data-binary", "@-"] });
        let mut curl = curl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("run curl");
        curl.stdin.take().expect("curl's input").write_all(body).expect("give curl the body");
        let mut answer = curl.wait_with_output().expect("wait for curl").stdout;
        let code = answer.split_off(answer.len().saturating_sub(3));
        (String::from_utf8_lossy(&code).parse().unwrap_or(0), answer)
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
