//! What a driver is told beside the volume: Secrets, who the pod is, and its tokens.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ServiceAccountTokenProjection;
use minke_csi::protocol::Map;
use minke_lifecycle::Instant;
use serde_json::{Value, json};

use crate::context::PodContext;
use crate::objects::ask;
use crate::pod::PodExt;
use crate::volumes::external::lock;
use crate::{CsiSource, DriverPolicy, SecretName, clock};

const MAX_TOKEN_AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// By audience and requested lifetime, each with the time of its renewal.
type Issued = HashMap<(String, Option<i64>), (Value, Instant)>;

#[derive(Default)]
pub(crate) struct Tokens(Mutex<Issued>);

pub(crate) async fn secrets(context: &PodContext, secret: &Option<SecretName>) -> Result<Map, String> {
    let Some(SecretName { namespace, name }) = secret else { return Ok(Map::new()) };
    let found = ask(context.node.objects.secret(namespace, name)).await;
    let found = found.map_err(|error| format!("cannot read the secret {namespace}/{name}: {error}"))?;
    let found = found.ok_or_else(|| format!("secret {name:?} not found in the namespace {namespace}"))?;
    let as_text = |(key, bytes): (&String, &k8s_openapi::ByteString)| match String::from_utf8(bytes.0.clone()) {
        Ok(text) => Ok((key.clone(), text)),
        Err(_) => Err(format!("the key {key} of the secret {namespace}/{name} is not UTF-8, as CSI requires")),
    };
    found.data.iter().flatten().map(as_text).collect()
}

pub(super) async fn volume_context(
    context: &PodContext,
    source: &CsiSource,
    policy: &DriverPolicy,
) -> Result<Map, String> {
    let (pod, mut all) = (&*context.pod, source.attributes.clone());
    let mut add = |key: &str, value: &str| all.insert(format!("csi.storage.k8s.io/{key}"), value.into());
    if policy.wants_pod_info {
        add("pod.name", pod.name());
        add("pod.namespace", pod.namespace());
        add("pod.uid", pod.uid());
        add("serviceAccount.name", pod.spec().service_account_name.as_deref().unwrap_or_default());
        add("ephemeral", &source.is_inline.to_string());
    }
    let mut tokens = serde_json::Map::new();
    for request in &policy.tokens {
        let token = token(context, request).await;
        let failed = |error| format!("failed to fetch token for the CSI driver {}: {error}", source.id.driver);
        tokens.insert(request.0.clone(), token.map_err(failed)?);
    }
    if !tokens.is_empty() {
        add("serviceAccount.tokens", &Value::Object(tokens).to_string());
    }
    Ok(all)
}

/// It is renewed at four fifths of its life.
async fn token(context: &PodContext, key: &(String, Option<i64>)) -> Result<Value, String> {
    let issued = &context.external.tokens.0;
    if let Some((token, _)) = lock(issued).get(key).filter(|(_, renew_at)| clock::boot() < *renew_at) {
        return Ok(token.clone());
    }
    let request =
        ServiceAccountTokenProjection { audience: Some(key.0.clone()), expiration_seconds: key.1, path: String::new() };
    let token = ask(context.node.objects.token(&context.pod, &request)).await.map_err(|error| error.to_string())?;
    let token = token.ok_or("nothing issues tokens here")?;
    let end = Timestamp::now().checked_add(token.lifetime).unwrap_or(Timestamp::MAX);
    let shown = json!({"token": token.text, "expirationTimestamp": format!("{end:.0}")});
    lock(issued).insert(key.clone(), (shown.clone(), clock::boot() + (token.lifetime / 5 * 4).min(MAX_TOKEN_AGE)));
    Ok(shown)
}
