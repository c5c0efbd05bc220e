//! The user who ran `sudo`, whose logins a pull should use.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// Where in a home programs get installed. `sudo` has dropped these from `PATH`.
const OWN_PROGRAMS: [&str; 4] = [".local/bin", "bin", "go/bin", "google-cloud-sdk/bin"];

pub struct User {
    name: String,
    uid: u32,
    gid: u32,
    pub home: PathBuf,
}

impl User {
    /// `None` unless this is root, and somebody else has become that.
    pub async fn behind_sudo() -> Option<Self> {
        let key = env::var("SUDO_USER").or_else(|_| env::var("SUDO_UID")).ok()?;
        if !rustix::process::geteuid().is_root() {
            return None;
        }
        let local = tokio::fs::read("/etc/passwd").await.unwrap_or_default();
        let user = match Self::find(&local, &key) {
            Some(user) => user,
            // One from a directory service.
            None => {
                let mut getent = Command::new("getent");
                getent.args(["passwd", "--", &key]).stdin(Stdio::null()).kill_on_drop(true);
                Self::find(&tokio::time::timeout(LOOKUP_TIMEOUT, getent.output()).await.ok()?.ok()?.stdout, &key)?
            }
        };
        (user.uid != 0).then_some(user)
    }

    fn find(passwd: &[u8], name_or_uid: &str) -> Option<Self> {
        String::from_utf8_lossy(passwd).lines().find_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
            [name, _, uid, gid, _, home, _] if name == name_or_uid || uid == name_or_uid => {
                Some(Self { name: name.into(), uid: uid.parse().ok()?, gid: gid.parse().ok()?, home: home.into() })
            }
            _ => None,
        })
    }

    /// Makes `command` run as this user, within reach of their programs and their keyring.
    pub(super) fn impersonate(&self, command: &mut Command) {
        command.uid(self.uid).gid(self.gid).current_dir("/");
        command.env("HOME", &self.home).env("USER", &self.name).env("LOGNAME", &self.name);
        let inherited = env::var_os("PATH").unwrap_or_default();
        if let Ok(path) = env::join_paths(env::split_paths(&inherited).chain(OWN_PROGRAMS.map(|it| self.home.join(it))))
        {
            command.env("PATH", path);
        }
        let runtime = format!("/run/user/{}", self.uid);
        if Path::new(&runtime).is_dir() {
            command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={runtime}/bus")).env("XDG_RUNTIME_DIR", runtime);
        }
    }
}
