//! A runtime's use of the crate, and plugins that are shell scripts.

use std::fs;
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::path::Path;

use minke_cni::{Cni, Config, Pod};
use minke_testbed::{Netns, shell};
use serde_json::Value;

pub(crate) const RECORDS: &str = "/var/lib/minke/cni";
/// A script's answer to an ADD.
pub(crate) const RESULT: &str = r#"echo '{"ips": [{"address": "10.0.0.2/24"}]}'"#;

pub(crate) struct Runtime {
    pub(crate) cni: Cni,
    pub(crate) tokio: tokio::runtime::Runtime,
}

impl Runtime {
    pub(crate) fn start() -> Self {
        Self::with(|_| {})
    }

    pub(crate) fn with(change: impl FnOnce(&mut Config)) -> Self {
        let directories = ["/run/bin", "/opt/cni/bin", "/usr/lib/cni"].map(Into::into).into();
        let mut config = Config::new("/run/net.d".into(), directories, RECORDS.into());
        config.status_timeout = config.timeout;
        change(&mut config);
        Self { cni: Cni::new(config), tokio: tokio::runtime::Runtime::new().unwrap() }
    }

    /// Empty if it is ready.
    pub(crate) fn obstacle(&self) -> String {
        self.tokio.block_on(self.cni.readiness()).err().map(|error| error.to_string()).unwrap_or_default()
    }

    pub(crate) fn add(&self, id: &str, pod: &Pod) -> Result<(Vec<IpAddr>, Netns), String> {
        let netns = Netns::empty();
        let addresses = self.tokio.block_on(self.cni.add(id, netns.as_fd(), pod)).map_err(|error| error.to_string())?;
        Ok((addresses, netns))
    }

    pub(crate) fn refusal(&self, id: &str) -> String {
        self.add(id, &Pod::default()).err().unwrap()
    }

    pub(crate) fn delete(&self, id: &str) -> Result<(), String> {
        self.tokio.block_on(self.cni.delete(id)).map_err(|error| error.to_string())
    }

    pub(crate) fn keep_only(&self, running: &[&str]) {
        self.tokio.block_on(async { self.cni.keep_only(running) }).unwrap();
    }
}

pub(crate) fn configure(name: &str, text: impl ToString) {
    let file = Path::new("/run/net.d").join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text.to_string()).unwrap();
}

/// Notes each call, then runs the script for its command.
pub(crate) fn plugin(name: &str, add: &str, other: &str) {
    fs::create_dir_all("/run/bin").unwrap();
    let script = format!(
        "#!/bin/sh
        cat >/run/{name}.$CNI_COMMAND.json; env | grep ^CNI_ | sort >/run/{name}.$CNI_COMMAND.env
        echo {name} $CNI_COMMAND $CNI_CONTAINERID >>/run/calls
        if [ $CNI_COMMAND = ADD ]; then {add}; else {other}; fi"
    );
    fs::write(format!("/run/bin/{name}"), script).unwrap();
    shell(&format!("chmod +x /run/bin/{name}"));
}

/// Since the last look.
pub(crate) fn calls() -> String {
    shell("touch /run/calls; paste -sd, /run/calls; rm /run/calls").trim().to_owned()
}

pub(crate) fn input_of(call: &str) -> Value {
    serde_json::from_slice(&fs::read(format!("/run/{call}.json")).unwrap()).unwrap()
}

/// The records, and the paths of namespaces.
pub(crate) fn traces() -> String {
    shell(&format!("mkdir -p {RECORDS}; ls {RECORDS}; ls /run/netns | grep minke || true")).trim().replace('\n', " ")
}
