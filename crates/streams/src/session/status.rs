//! How a command ended, in the words that clients look for.

use serde_json::json;

/// A failure can quote a command of any length.
const MAX_MESSAGE_BYTES: usize = 4096;

pub(super) enum Outcome {
    Exited(i32),
    Failed(String),
}

impl Outcome {
    /// From version 4 it is a `Status` of the Kubernetes API. Before that it is a text, and none for a success.
    pub(super) fn render(&self, version: u8) -> Option<String> {
        let mut status = match self {
            Self::Exited(0) => json!({"status": "Success"}),
            Self::Exited(code) => json!({
                "status": "Failure",
                "message": format!("command terminated with non-zero exit code: {code}"),
                "reason": "NonZeroExitCode",
                "details": {"causes": [{"reason": "ExitCode", "message": code.to_string()}]},
            }),
            Self::Failed(cause) => json!({
                "status": "Failure",
                "message": format!("Internal error occurred: {}", shortened(cause)),
                "reason": "InternalError",
                "details": {"causes": [{"message": shortened(cause)}]},
                "code": 500,
            }),
        };
        status["metadata"] = json!({});
        if version >= 4 { Some(status.to_string()) } else { status["message"].as_str().map(str::to_owned) }
    }
}

pub(super) fn shortened(message: &str) -> &str {
    &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]
}
