//! Asks a `docker-credential-*` program for a registry's credentials.

use std::process::Output;
use std::time::Duration;

use serde::Deserialize;
use tokio::process::Command;

use super::user::User;
use crate::Credentials;

/// Long enough for a helper that calls a cloud's API, or asks for a passphrase.
const TIMEOUT: Duration = Duration::from_secs(30);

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
    command.arg("get");
    if let Some(user) = user {
        user.impersonate(&mut command);
    }
    let ran = minke_program::run_in_foreground(&mut command, server.as_bytes(), TIMEOUT).await;
    let Output { status, stdout: output, stderr: errors } = ran.map_err(|error| format!("{program} {error}"))?;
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
