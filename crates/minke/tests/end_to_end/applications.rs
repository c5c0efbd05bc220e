//! Real applications on `minke up`, by way of real kubectl and Helm. `scripts/test-cluster applications` installs those,
//! makes the images from Debian's packages, and runs these.

mod chart;
mod ci_job;
mod operator;
mod rolling_update;
mod rollouts;

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use minke_testbed::{isolated, patience, wait_until};

use crate::harness::{Run, Transcript, minke};

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/end_to_end/applications");

fn directory(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run `scripts/test-cluster applications`"))
}

/// Runs a script as the cluster's administrator would, with minke, kubectl and Helm at hand.
fn attempt(script: &str) -> Transcript {
    let (tools, applications) = (directory("MINKE_TEST_TOOLS"), directory("MINKE_TEST_APPLICATIONS"));
    let (minke, _) = env!("CARGO_BIN_EXE_minke").rsplit_once('/').unwrap();
    let mut shell = Command::new("sh");
    shell.env("PATH", format!("{minke}:{tools}:{applications}/helm/bin:/usr/sbin:/usr/bin:/sbin:/bin"));
    shell.env("KUBECONFIG", "/var/lib/minke/admin.conf").env("IMAGES", applications).current_dir(FILES);
    // These may name the real home of the user who runs the tests.
    shell.env_remove("XDG_CACHE_HOME").env_remove("XDG_CONFIG_HOME").env_remove("SUDO_USER").env_remove("SUDO_UID");
    shell.args(["-ec", script]);
    Run::of(shell, b"").finish()
}

/// Its output. If it fails, that is shown with the state of the cluster.
#[track_caller]
fn sh(script: &str) -> String {
    let ended = attempt(script);
    let evidence =
        "kubectl get all,pvc,endpointslices,events -A; kubectl logs -l app --all-containers --prefix --ignore-errors";
    assert!(ended.code == Some(0), "`{script}` failed:\n{ended}\n\n{}", attempt(evidence));
    ended.to_string()
}

/// It is killed when dropped.
fn start_cluster() -> Run {
    // No server answers for the machine's search domain, so each look-up would first wait for that.
    std::fs::write("/etc/resolv.conf", "nameserver 127.0.0.1\n").unwrap();
    let mut process = Run::of(minke(&["up"]), b"");
    process.wait_for("minke is up");
    process
}

/// Over a connection of its own.
fn page(server: SocketAddr) -> io::Result<String> {
    let (mut connection, mut answer) = (TcpStream::connect_timeout(&server, patience())?, String::new());
    connection.set_read_timeout(Some(patience()))?;
    connection.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    connection.read_to_string(&mut answer)?;
    answer
        .split_once("\r\n\r\n")
        .map(|(_, body)| body.into())
        .ok_or_else(|| io::Error::other(format!("got {answer:?}")))
}
