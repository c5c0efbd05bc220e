//! `grpc.health.v1.Health/Check`, in plain text.

use bytes::{BufMut, Bytes};
use http::Request;
use http::header::{CONTENT_TYPE, TE, USER_AGENT};
use http_body_util::Full;
use percent_encoding::percent_decode;
use prost::Message;

use crate::connection::{self, Reply};
use crate::{Endpoint, Error};

/// A flag for compression, then the message's length.
const FRAME_HEADER_BYTES: usize = 5;
const SERVING: i32 = 1;

#[derive(Message)]
struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

/// Succeeds if the service is serving. An empty name stands for the whole server.
pub async fn grpc_health(endpoint: &Endpoint, service: &str, user_agent: &str) -> Result<(), Error> {
    let message = HealthCheckRequest { service: service.to_owned() }.encode_to_vec();
    let mut frame = vec![0];
    frame.put_u32(u32::try_from(message.len()).unwrap_or(u32::MAX));
    frame.extend(message);
    let request = Request::post(format!("http://{endpoint}/grpc.health.v1.Health/Check"))
        .header(CONTENT_TYPE, "application/grpc")
        .header(TE, "trailers")
        .header(USER_AGENT, user_agent)
        .body(Full::new(Bytes::from(frame)))?;
    let reply = connection::over_http2(connection::connect(endpoint).await?, request).await?;
    verdict(&reply).map_err(Error::Unhealthy)
}

fn verdict(reply: &Reply) -> Result<(), String> {
    let header = |name| reply.headers.get(name).map(|value| percent_decode(value.as_bytes()).decode_utf8_lossy());
    let detail = header("grpc-message").unwrap_or_default();
    match header("grpc-status").as_deref() {
        Some("0") => {}
        Some("12") => {
            return Err(format!(
                "this server does not implement the grpc health protocol (grpc.health.v1.Health): {detail}"
            ));
        }
        Some(code) => return Err(format!("health rpc probe failed: code {code}: {detail}")),
        None => return Err(format!("health rpc probe failed: HTTP status {} and no gRPC status", reply.status)),
    }
    let response = match reply.body.split_at_checked(FRAME_HEADER_BYTES) {
        Some(([0, ..], message)) => HealthCheckResponse::decode(message).ok(),
        _ => None,
    };
    let status = match response.ok_or("health rpc probe failed: the answer is not a health check response")?.status {
        SERVING => return Ok(()),
        2 => "NOT_SERVING",
        3 => "SERVICE_UNKNOWN",
        _ => "UNKNOWN",
    };
    Err(format!("service unhealthy (responded with {status:?})"))
}
