//! Gathers the logins that a pod's pull may try.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::ServiceAccountTokenProjection;
use minke_cri::AuthConfig;
use minke_logins::{Account, Provider, logins_in_secret, logins_of_node};
use tokio::time::timeout;

use crate::context::PodContext;
use crate::objects::ask;
use crate::pod::{PodExt, given};
use crate::references::{Reference, Use, pull_secrets};

/// A provider that takes longer is warned of, and still waited for.
const PATIENCE: Duration = Duration::from_secs(10);

/// The pod's own, and then the node's.
pub(super) async fn stored(context: &PodContext, container: &str, image: &str) -> Vec<AuthConfig> {
    let mut logins = Vec::new();
    for secret @ Reference { name, .. } in pull_secrets(&context.pod) {
        let data = secret.read(&*context.node.objects, &context.pod, Use::Files, false).await;
        match data.and_then(|data| logins_in_secret(&data, image)) {
            Ok(found) => logins.extend(found),
            Err(cause) => {
                let message = format!("Unable to use image pull secret {name}, so the pull may not succeed: {cause}");
                context.warn(Some(container), "FailedToRetrieveImagePullSecret", message);
            }
        }
    }
    match logins_of_node(&context.node.config.login_files, image) {
        Ok(found) => logins.extend(found),
        Err(cause) => tracing::warn!("cannot use the registry logins in {cause}"),
    }
    logins
}

/// Those of the credential providers that serve the image, in the order of their configuration.
pub(super) async fn provided(context: &PodContext, container: &str, image: &str) -> Vec<AuthConfig> {
    let serving = context.node.config.credential_providers.iter().filter(|provider| provider.serves(image));
    let answers = serving.map(|provider| async move {
        let warn = |trouble: String| {
            let message = format!("The credential provider {} gives no login for {image}: {trouble}", provider.name());
            context.warn(Some(container), "FailedToRetrieveImageCredentials", message);
        };
        let mut asking = pin!(from_provider(context, provider, image));
        let answer = match timeout(PATIENCE, &mut asking).await {
            Ok(answer) => answer,
            Err(_) => {
                warn(format!("it has not answered within {PATIENCE:?}, and is still waited for"));
                asking.await
            }
        };
        answer.map_err(warn).unwrap_or_default()
    });
    join_all(answers).await.concat()
}

async fn from_provider(context: &PodContext, provider: &Provider, image: &str) -> Result<Vec<AuthConfig>, String> {
    let (objects, pod, rules) = (&*context.node.objects, &*context.pod, provider.token_rules());
    let account = match (rules, given(&pod.spec().service_account_name)) {
        (Some(_), Some(name)) => {
            let found = ask(objects.service_account(pod.namespace(), name)).await;
            let found = found.map_err(|error| format!("cannot read the service account {name}: {error}"))?;
            let (uid, annotations) = (found.uid.unwrap_or_default(), found.annotations.unwrap_or_default());
            Some(Account { uid, annotations, pod: pod.uid().into() })
        }
        (Some(rules), None) if rules.require_service_account => return Ok(Vec::new()),
        _ => None,
    };
    let token = async {
        let audience = rules.map(|rules| rules.audience.clone());
        let token = ask(objects.token(pod, &ServiceAccountTokenProjection { audience, ..Default::default() })).await;
        let token = token.map_err(|error| format!("cannot get a token for it: {error}"))?;
        token.map(|token| (token.text, token.lifetime)).ok_or_else(|| "nothing issues tokens here".to_owned())
    };
    provider.logins(image, account, token).await
}
