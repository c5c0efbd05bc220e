//! Asks a `docker-credential-*` program for a registry's credentials.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::user::User;
use crate::Credentials;

/// Long enough for a helper that calls a cloud's API, or asks for a passphrase.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    username: String,
    secret: String,
}

/// Runs the helper as `user`, if one is given. The error is the cause, in words.
pub(super) async fn get(helper: &str, server: &str, user: Option<&User>) -> Result<Option<Credentials>, String> {
    let program = format!("docker-credential-{helper}");
    if helper.contains('/') {
        return Err(format!("{program:?} is not the name of a program"));
    }
    let mut command = Command::new(&program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    if let Some(user) = user {
        user.impersonate(&mut command);
    }
    let run = async {
        let mut child = command.spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A helper that has no use for the name may be gone already.
            let _ = input.write_all(server.as_bytes()).await;
        }
        let (output, errors) = tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
        io::Result::Ok((child.wait().await?, output, errors))
    };
    let ran = tokio::time::timeout(TIMEOUT, run).await.map_err(|_| format!("{program} took over {TIMEOUT:?}"))?;
    let (status, output, errors) = ran.map_err(|error| format!("cannot run {program}: {error}"))?;
    if !status.success() {
        let said = format!("{} {}", String::from_utf8_lossy(&output), String::from_utf8_lossy(&errors));
        // The protocol has no other way to say so.
        if said.contains("credentials not found") {
            return Ok(None);
        }
        return Err(format!("{program} failed ({status}): {:.200}", said.trim().lines().next().unwrap_or_default()));
    }
    match serde_json::from_slice(&output).map_err(|_| format!("{program} gave an invalid answer"))? {
        Answer { secret, .. } if secret.is_empty() => Ok(None),
        Answer { username, secret } if username == "<token>" => Ok(Some(Credentials::IdentityToken(secret))),
        Answer { username, secret } => Ok(Some(Credentials::Basic { username, password: secret })),
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
