//! The AppArmor profile and the SELinux label that a program is to have. They are inherited, and take effect at an exec.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Result};
use oci_spec::runtime::Process;

/// Each file, what to write there, and what that is for an error.
pub(super) struct Labels(Vec<(File, String, String)>);

impl Labels {
    /// Through the host's /proc, which no container can have tampered with.
    pub(super) fn open(process: &Process) -> Result<Self> {
        let open = |name: &str| File::options().write(true).open(format!("/proc/self/attr/{name}"));
        let mut writes = Vec::new();
        if let Some(profile) = process.apparmor_profile() {
            let file = open("apparmor/exec").context("the kernel has no AppArmor")?;
            writes.push((file, format!("exec {profile}"), format!("the AppArmor profile {profile:?}")));
        }
        if let Some(label) = process.selinux_label() {
            for name in ["exec", "keycreate"] {
                writes.push((open(name)?, label.clone(), format!("the SELinux label {label:?}")));
            }
        }
        Ok(Self(writes))
    }

    /// For just before the init is forked, so that nothing else is executed with them.
    pub(super) fn pass_on(self) -> Result<()> {
        self.0.into_iter().try_for_each(|(mut file, text, what)| {
            // The kernel reads one write, and would cut a long one short.
            let whole = |count| if count == text.len() { Ok(()) } else { Err(io::Error::other("it is too long")) };
            file.write(text.as_bytes()).and_then(whole).with_context(|| format!("applying {what}"))
        })
    }
}
