//! A request's body, in any of its formats.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use minke_model::Status;
use minke_schema::{Problem, Problems};
use serde_json::Value;

use super::{Request, header, json};
use crate::Result;

const MAX_BYTES: usize = 3 << 20;

pub(crate) struct Body {
    pub media_type: String,
    pub bytes: Bytes,
}

/// A body as JSON, before any check of its fields.
#[derive(Clone, Default)]
pub(crate) struct Document {
    pub value: Value,
    /// The paths of keys that were there twice.
    pub duplicates: Vec<String>,
}

impl Body {
    pub(crate) async fn read(request: Request) -> Result<Self> {
        let media_type = header(request.headers(), CONTENT_TYPE).split(';').next().unwrap_or_default();
        let media_type = media_type.trim().to_ascii_lowercase();
        match Limited::new(request.into_body(), MAX_BYTES).collect().await {
            Ok(body) => Ok(Self { media_type, bytes: body.to_bytes() }),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(Status::too_large(format_args!("limit is {MAX_BYTES}")))
            }
            Err(error) => Err(Status::bad_request(format_args!("cannot read the body: {error}"))),
        }
    }

    /// An object, in the format that the request names.
    pub(crate) fn object(&self) -> Result<Document> {
        let document = match self.media_type.as_str() {
            "" | "application/json" => self.json(),
            "application/yaml" => self.yaml(),
            "application/vnd.kubernetes.protobuf" => {
                let value = minke_fields::from_protobuf(&self.bytes).map_err(Status::bad_request)?;
                Ok(Document { value, duplicates: Vec::new() })
            }
            _ => Err(Self::unsupported("application/json, application/yaml, application/vnd.kubernetes.protobuf")),
        };
        document?.into_object()
    }

    pub(crate) fn json(&self) -> Result<Document> {
        let failure = |error| Status::bad_request(format_args!("the body is not valid JSON: {error}"));
        json::parse(&self.bytes).map(|(value, duplicates)| Document { value, duplicates }).map_err(failure)
    }

    /// Most that is sent as YAML is JSON, which is far quicker to read.
    pub(crate) fn yaml(&self) -> Result<Document> {
        self.json().or_else(|_| {
            let document = minke_schema::parse_document("the body", &self.bytes).map_err(bad_yaml)?;
            Ok(Document { value: document.map(|it| it.object).unwrap_or_default(), duplicates: Vec::new() })
        })
    }

    pub(crate) fn unsupported(accepted: &str) -> Status {
        let message =
            format!("the body of the request was in an unknown format - accepted media types include: {accepted}");
        Status::new(415, "UnsupportedMediaType", message)
    }
}

/// A body is no file, so a problem's place is only its line.
fn bad_yaml(problems: Problems) -> Status {
    let at_its_line = |problem: &Problem| {
        let file = format!("line {}", problem.position.map_or(1, |position| position.line));
        Problem { file, cause: problem.cause.clone(), ..Problem::default() }.to_string()
    };
    let all = Vec::from_iter(problems.iter().map(at_its_line));
    Status::bad_request(format_args!("the body is not valid YAML: {}", all.join("; ")))
}

impl Document {
    pub(crate) fn into_object(self) -> Result<Self> {
        if self.value.is_object() { Ok(self) } else { Err(Status::bad_request("the body must be an object")) }
    }
}
