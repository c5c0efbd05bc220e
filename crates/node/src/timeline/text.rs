//! What may be kept of a message. A timeline gets pasted into bug reports, so it holds nothing that a container wrote,
//! no command line, no variable's value, and no login or query of a URL.

use k8s_openapi::api::core::v1::Container;

use crate::explanation::Kind;
use crate::pod::given;

/// Of a longer message the middle goes, since errors name their subject first and their cause last.
const HEAD_BYTES: usize = 160;
const TAIL_BYTES: usize = 240;
const WITHHELD: &str = "the error is withheld, since it may quote a Secret";

/// For what the node or the runtime has to say.
pub(super) fn of_message(message: &str) -> Box<str> {
    let text = without_credentials(message.trim());
    if text.len() <= HEAD_BYTES + TAIL_BYTES {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(HEAD_BYTES), text.ceil_char_boundary(text.len() - TAIL_BYTES));
    format!("{} … {}", &text[..head], &text[tail..]).into()
}

/// For the error of a piece of work.
pub(super) fn of_error(kind: Kind, container: Option<&Container>, error: &str) -> Box<str> {
    match kind {
        Kind::PostStartHook | Kind::PreStopHook if error.starts_with("command ") => {
            let after = error.split_once("' exited with ").and_then(|(_, after)| after.split_once(':'));
            match after.and_then(|(code, _)| code.parse::<u8>().ok()) {
                Some(code) => format!("its command exited with code {code}").into(),
                None => "its command failed".into(),
            }
        }
        Kind::Create | Kind::Start if container.is_none_or(|it| may_quote_a_secret(kind, it, error)) => WITHHELD.into(),
        _ => of_message(error),
    }
}

/// For what a probe found. Of one that runs a command, that is the command's output.
pub(super) fn of_probe(kind: Kind, container: Option<&Container>, output: &str) -> Box<str> {
    let probe = container.and_then(|container| match kind {
        Kind::StartupProbe => container.startup_probe.as_ref(),
        Kind::LivenessProbe => container.liveness_probe.as_ref(),
        _ => container.readiness_probe.as_ref(),
    });
    match probe {
        Some(probe) if probe.exec.is_none() => of_message(output),
        _ if output.starts_with("command timed out") => "its command timed out".into(),
        _ => "its command did not exit 0".into(),
    }
}

/// Errors quote a program's name and a subPath, and variables are expanded in both.
fn may_quote_a_secret(kind: Kind, container: &Container, error: &str) -> bool {
    let mut sources = container.env.iter().flatten().filter_map(|variable| variable.value_from.as_ref());
    let has_secrets = sources.any(|source| source.secret_key_ref.is_some())
        || container.env_from.iter().flatten().any(|source| source.secret_ref.is_some());
    let program = container.command.iter().chain(&container.args).flatten().next();
    let mut mounts = container.volume_mounts.iter().flatten();
    has_secrets
        && (kind == Kind::Start && program.is_some_and(|program| program.contains("$("))
            || error.contains("subPath") && mounts.any(|mount| given(&mount.sub_path_expr).is_some()))
}

/// A probe's URL may carry a token, and a registry's redirect a signature.
fn without_credentials(mut rest: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = rest.split_once("://") {
        let (url, following) = after.split_at(after.find([' ', '"', '\n']).unwrap_or(after.len()));
        let (place, query) = url.split_once('?').map_or((url, ""), |(place, _)| (place, "?…"));
        let (authority, path) = place.split_at(place.find('/').unwrap_or(place.len()));
        kept.extend([before, "://", authority.rsplit('@').next().unwrap_or(authority), path, query]);
        rest = following;
    }
    kept + rest
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn urls_lose_their_logins_and_queries() {
        let message = r#"Get "http://me:p@ss@a:80/up?token=1": see https://b/x@sha256:1?sig=2 or unix:///c"#;
        assert_eq!(&*of_message(message), r#"Get "http://a:80/up?…": see https://b/x@sha256:1?… or unix:///c"#);
    }

    #[test]
    fn a_long_message_keeps_its_two_ends() {
        let kept = of_message(&format!("pulling {} denied", "€".repeat(5000)));
        assert!(kept.starts_with("pulling €") && kept.contains("€ … €") && kept.ends_with("€ denied"), "{kept}");
        assert!(kept.len() <= 405);
    }

    #[test]
    fn an_error_is_withheld_only_where_a_secret_can_be_expanded_into_it() {
        let secret = json!([{"secretRef": {"name": "s"}}]);
        let mount = json!([{"name": "v", "mountPath": "/v", "subPathExpr": "$(P)"}]);
        let is_withheld = |kind, mut container: Value, error| {
            container["name"] = "main".into();
            &*of_error(kind, Some(&serde_json::from_value(container).unwrap()), error) == WITHHELD
        };
        assert!(is_withheld(Kind::Start, json!({"envFrom": secret, "args": ["$(P)"]}), "no such file"));
        assert!(is_withheld(Kind::Create, json!({"envFrom": secret, "volumeMounts": mount}), "bad subPath"));
        assert!(!is_withheld(Kind::Create, json!({"envFrom": secret, "volumeMounts": mount}), "secret not found"));
        assert!(!is_withheld(Kind::Start, json!({"envFrom": secret, "command": ["sh", "$(P)"]}), "no such file"));
        assert!(!is_withheld(Kind::Start, json!({"command": ["$(P)"]}), "no such file"));
    }
}
