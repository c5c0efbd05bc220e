//! What an init turns into: a program, with its environment, limits and seccomp filter.

use std::convert::Infallible;
use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use minke_seccomp::Filter;
use oci_spec::runtime::{LinuxSeccomp, PosixRlimitType, Process};
use rustix::fs::{Access, AtFlags, CWD};
use rustix::process::{Resource, Rlimit};

use super::Privileges;
use crate::sys::{self, CStrings};

const DEFAULT_UMASK: u32 = 0o022;

pub(crate) struct Program<'a> {
    process: &'a Process,
    name: &'a str,
    arguments: CStrings,
    environment: CStrings,
    privileges: Privileges<'a>,
    filter: Option<Filter>,
}

impl<'a> Program<'a> {
    pub(crate) fn prepare(process: &'a Process, seccomp: Option<&LinuxSeccomp>) -> Result<Self> {
        let arguments = process.args().as_deref().unwrap_or_default();
        let environment = process.env().as_deref().unwrap_or_default();
        Ok(Self {
            process,
            name: arguments.first().context("there is no command to run")?,
            arguments: c_strings(arguments, |argument| format!("the argument {argument:?}"))?,
            environment: c_strings(environment, |entry| {
                format!("the variable {}", entry.split('=').next().unwrap_or(""))
            })?,
            privileges: Privileges::of(process)?,
            filter: seccomp.map(minke_seccomp::compile).transpose().context("compiling the seccomp profile")?,
        })
    }

    pub(super) fn working_directory(&self) -> &Path {
        self.process.cwd()
    }

    pub(super) fn set_umask(&self) {
        rustix::process::umask(self.process.user().umask().unwrap_or(DEFAULT_UMASK).into());
    }

    pub(crate) fn limit_resources(&self) -> Result<()> {
        for limit in self.process.rlimits().iter().flatten() {
            let PosixRlimitType::RlimitNofile = limit.typ() else { bail!("{} is not supported", limit.typ()) };
            let values = Rlimit { current: Some(limit.soft()), maximum: Some(limit.hard()) };
            rustix::process::setrlimit(Resource::Nofile, values).context("setting the open-file limit")?;
        }
        Ok(())
    }

    pub(super) fn assume_privileges(&self) -> Result<()> {
        self.privileges.assume(self.filter.is_some())
    }

    pub(super) fn execute(&self) -> Result<Infallible> {
        let failed = || format!("exec {:?}", self.name);
        let path = CString::new(self.locate().with_context(failed)?.into_os_string().into_vec())?;
        if let Some(filter) = &self.filter {
            sys::load_seccomp(filter).context("loading the seccomp filter")?;
        }
        let error = sys::execute(&path, &self.arguments, &self.environment);
        let cause = match error.raw_os_error() {
            // The file is there, so the kernel means the one that it names.
            Some(libc::ENOENT) => "its interpreter or dynamic loader is not in the image",
            Some(libc::ENOEXEC) => "it is for another kind of machine, or a script with no #! line",
            _ => return Err(error).with_context(failed),
        };
        Err(error).context(cause).with_context(failed)
    }

    /// Looks as the container's user, in the container's PATH.
    fn locate(&self) -> Result<PathBuf> {
        if self.name.contains('/') {
            std::fs::metadata(self.name)?;
            return Ok(self.name.into());
        }
        let search = self.process.env().iter().flatten().rev().find_map(|entry| entry.strip_prefix("PATH="));
        let runnable = |path: &PathBuf| {
            path.is_file() && rustix::fs::accessat(CWD, path, Access::EXEC_OK, AtFlags::EACCESS).is_ok()
        };
        let mut candidates = search.unwrap_or("").split(':').map(|directory| Path::new(directory).join(self.name));
        candidates.find(runnable).context("executable file not found in $PATH")
    }
}

fn c_strings(strings: &[String], describe: impl Fn(&str) -> String) -> Result<CStrings> {
    let convert = |text: &String| {
        CString::new(text.as_str()).ok().with_context(|| format!("{} holds a NUL byte", describe(text)))
    };
    Ok(CStrings::new(strings.iter().map(convert).collect::<Result<_>>()?))
}
