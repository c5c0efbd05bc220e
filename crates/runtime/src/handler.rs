//! RuntimeClass handlers: other OCI runtimes, driven through their command line.
//!
//! What starts a process is run by the pod's keeper, which must be its ancestor. The rest is run from here.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use minke_keeper::protocol;
use oci_spec::runtime::LinuxResources;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::Config;
use crate::error::invalid;
use crate::sandbox::kernel_has_user_namespaces;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 256 << 10;

pub(crate) struct Handlers(BTreeMap<String, Configured>);

struct Configured {
    program: PathBuf,
    /// Asked of the program once it is installed, which may be after this process has started.
    features: OnceCell<Features>,
    options: OnceCell<Vec<String>>,
}

/// What a program that lacks it would pass over in silence.
#[derive(Clone, Copy, Default)]
pub(crate) struct Features {
    pub(crate) recursive_read_only: bool,
    pub(crate) user_namespaces: bool,
}

/// One sandbox's. It stays the same if the runtime is started again with other handlers.
#[derive(Serialize, Deserialize)]
pub(crate) struct Handler {
    pub(crate) name: String,
    pub(crate) invocation: protocol::Handler,
    pub(crate) has_recursive_read_only: bool,
}

impl Handlers {
    pub(crate) fn new(config: &Config) -> Self {
        let configured = |program: &PathBuf| Configured {
            program: program.clone(),
            features: OnceCell::new(),
            options: OnceCell::new(),
        };
        Self(config.handlers.iter().map(|(name, program)| (name.clone(), configured(program))).collect())
    }

    /// The empty name is the default: the keeper's own launcher. `state` is a directory for the program.
    pub(crate) async fn choose(&self, name: &str, state: PathBuf, needs_users: bool) -> Result<Option<Handler>> {
        if name.is_empty() {
            return Ok(None);
        }
        let Some(configured) = self.0.get(name) else {
            let known: Vec<_> = self.0.keys().collect();
            return Err(invalid(format!("there is no runtime handler {name:?}; those configured are {known:?}")));
        };
        let unusable = || format!("the runtime handler {name:?} cannot be used");
        let program = configured.locate().with_context(unusable)?;
        let options =
            configured.options.get_or_try_init(|| options_for(&program)).await.with_context(unusable)?.clone();
        let Features { recursive_read_only: has_recursive_read_only, user_namespaces } = configured.features().await;
        if needs_users && !user_namespaces {
            return Err(invalid(format!("the runtime handler {name:?} does not say that it has user namespaces")));
        }
        Ok(Some(Handler {
            name: name.to_owned(),
            invocation: protocol::Handler { program, state, options },
            has_recursive_read_only,
        }))
    }

    pub(crate) async fn list(&self) -> Vec<(String, Features)> {
        let own = Features { recursive_read_only: true, user_namespaces: kernel_has_user_namespaces() };
        let mut all = vec![(String::new(), own)];
        for (name, configured) in &self.0 {
            all.push((name.clone(), configured.features().await));
        }
        all
    }
}

impl Configured {
    fn locate(&self) -> Result<PathBuf> {
        let found = if self.program.components().count() > 1 {
            Some(self.program.clone()).filter(|path| path.is_file())
        } else {
            let search = std::env::var_os("PATH").unwrap_or_else(|| protocol::Handler::PATH.into());
            std::env::split_paths(&search).map(|directory| directory.join(&self.program)).find(|path| path.is_file())
        };
        Ok(std::path::absolute(found.with_context(|| format!("{} is not installed", self.program.display()))?)?)
    }

    async fn features(&self) -> Features {
        let ask = || async {
            let printed = run(&self.locate()?, &["features".as_ref()]).await.unwrap_or_default();
            let features: Value = serde_json::from_slice(&printed).unwrap_or_default();
            let lists = |list: &Value, word: &str| list.as_array().is_some_and(|list| list.contains(&word.into()));
            anyhow::Ok(Features {
                recursive_read_only: lists(&features["mountOptions"], "rro"),
                user_namespaces: lists(&features["linux"]["namespaces"], "user") && kernel_has_user_namespaces(),
            })
        };
        self.features.get_or_try_init(ask).await.copied().unwrap_or_default()
    }
}

impl Handler {
    pub(crate) async fn signal(&self, id: &str, signal: i32) -> Result<()> {
        self.run("kill", &[id.as_ref(), signal.to_string().as_ref()]).await
    }

    pub(crate) async fn update(&self, id: &str, bundle: &Path, resources: &LinuxResources) -> Result<()> {
        let file = bundle.join("resources.json");
        std::fs::write(&file, serde_json::to_vec(resources)?).with_context(|| format!("writing {}", file.display()))?;
        self.run("update", &["--resources".as_ref(), file.as_ref(), id.as_ref()]).await
    }

    pub(crate) async fn delete(&self, id: &str) -> Result<()> {
        self.run("delete", &["--force".as_ref(), id.as_ref()]).await
    }

    async fn run(&self, verb: &str, rest: &[&OsStr]) -> Result<()> {
        let protocol::Handler { program, state, options } = &self.invocation;
        let options: Vec<&OsStr> = options.iter().map(AsRef::as_ref).collect();
        let ran =
            run(program, &[&options[..], &["--root".as_ref(), state.as_ref(), verb.as_ref()], rest].concat()).await;
        ran.map(drop).with_context(|| format!("running `{} {verb}`", program.display()))
    }
}

/// gVisor passes over a seccomp profile unless it is told to load it. It is known by its own word, since it may have
/// another file name, or be behind a script.
async fn options_for(program: &Path) -> Result<Vec<String>> {
    let version = run(program, &["--version".as_ref()]).await.context("asking for its version")?;
    Ok(version.starts_with(b"runsc ").then(|| "--oci-seccomp".to_owned()).into_iter().collect())
}

/// Returns what it printed. If the future is dropped, the program still does its work.
async fn run(program: &Path, arguments: &[&OsStr]) -> Result<Vec<u8>> {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().env("PATH", protocol::Handler::PATH);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdout, stderr) = (read(child.stdout.take()), read(child.stderr.take()));
    let finished = tokio::time::timeout(TIMEOUT, async { tokio::try_join!(child.wait(), stdout, stderr) }).await;
    let Ok(finished) = finished else {
        // It fails if the program has exited, and something else holds its output open.
        let _ = child.start_kill();
        bail!("it did not finish within {TIMEOUT:?}");
    };
    let (status, printed, errors) = finished?;
    ensure!(status.success(), "{} ({status})", String::from_utf8_lossy(&errors).trim());
    Ok(printed)
}

async fn read(output: Option<impl AsyncRead + Unpin>) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(output) = output {
        output.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
