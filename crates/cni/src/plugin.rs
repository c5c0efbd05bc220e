//! Finds and runs one plugin, within limits of time and output.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};
use std::time::Duration;

use minke_program::{Chatter, Running};
use serde_json::Value;
use tokio::process::Command;

use crate::error::{Error, Result, Step};
use crate::{Config, INTERFACE, input};

/// How much of a complaint is kept.
const MAX_COMPLAINT_BYTES: usize = 2048;
/// An installer may be writing the program just now.
const BUSY_PAUSE: Duration = Duration::from_millis(100);

/// The sandbox that a call is about.
pub(crate) struct Subject<'a> {
    pub(crate) id: &'a str,
    pub(crate) netns: Option<&'a Path>,
    pub(crate) arguments: &'a str,
}

pub(crate) enum Call<'a> {
    Add(&'a Subject<'a>),
    Delete(&'a Subject<'a>),
    Status,
}

pub(crate) fn find(config: &Config, plugin: &str) -> Result<PathBuf> {
    let directories = &config.plugin_directories;
    directories.iter().map(|directory| directory.join(plugin)).find(|program| program.is_file()).ok_or_else(|| {
        let directories: Vec<_> = directories.iter().map(|directory| directory.to_string_lossy()).collect();
        Error::PluginMissing { plugin: plugin.to_owned(), directories: directories.join(" or ") }
    })
}

/// Returns the result of an `Add`. The other calls have none.
pub(crate) async fn run(config: &Config, plugin: &str, call: Call<'_>, input: &Value) -> Result<Value> {
    let (word, verb, subject, limit) = match call {
        Call::Add(subject) => ("ADD", "add the pod", Some(subject), config.timeout),
        Call::Delete(subject) => ("DEL", "delete the pod", Some(subject), config.timeout),
        Call::Status => ("STATUS", "get ready", None, config.status_timeout),
    };
    let failure = |cause| Error::PluginFailed { plugin: plugin.to_owned(), verb, cause };
    let search_path: Vec<OsString> = config.plugin_directories.iter().map(Into::into).collect();
    let mut command = Command::new(find(config, plugin)?);
    command.env("CNI_COMMAND", word).env("CNI_PATH", search_path.join(":".as_ref()));
    if let Some(Subject { id, netns, arguments }) = subject {
        command.envs([("CNI_CONTAINERID", *id), ("CNI_IFNAME", INTERFACE), ("CNI_ARGS", *arguments)]);
        command.env("CNI_NETNS", netns.unwrap_or(Path::new("")));
    }
    let input = match call {
        Call::Add(subject) => {
            let path = input::path(config, subject.id);
            input::locked(&path, &input.to_string()).step("write", &path)?
        }
        _ => input::unnamed(&input.to_string()).map_err(|error| failure(error.to_string()))?,
    };
    // With a group of its own, it is killed with the plugins that it has delegated to.
    command.stdin(input).process_group(0);
    let conversation = async {
        let running = start(command).await.map_err(|error| error.to_string())?;
        running.finish(b"", Chatter::Ignored).await.map_err(|error| format!("it {error}"))
    };
    let ended = tokio::time::timeout(limit, conversation).await;
    let ended = ended.map_err(|_| failure(format!("it did not finish in {limit:?}")))?;
    let Output { status, stdout: output, stderr: errors } = ended.map_err(failure)?;
    let answer = serde_json::from_slice(&output).ok().filter(Value::is_object);
    match (status.success(), answer) {
        (true, Some(result)) => Ok(result),
        (true, None) if matches!(call, Call::Add(_)) => Err(failure("its result is not a JSON object".to_owned())),
        (true, None) => Ok(Value::Null),
        (false, answer) => Err(failure(complaint(status, &answer.unwrap_or_default(), &errors))),
    }
}

fn complaint(status: ExitStatus, answer: &Value, errors: &[u8]) -> String {
    let mut text = match [&answer["msg"], &answer["details"]].map(|part| part.as_str().unwrap_or_default()) {
        ["", _] => format!("{status}; {}", String::from_utf8_lossy(errors).trim()),
        [message, details] => format!("{message}; {details}"),
    };
    text.truncate(text.floor_char_boundary(MAX_COMPLAINT_BYTES));
    text.trim_end_matches("; ").to_owned()
}

async fn start(mut command: Command) -> io::Result<Running> {
    loop {
        match Running::start(&mut command) {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => tokio::time::sleep(BUSY_PAUSE).await,
            started => return started,
        }
    }
}
