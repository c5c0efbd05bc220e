//! Finds and pulls images.

mod credentials;

use std::time::Duration;

use minke_cri::{AuthConfig, Error, ErrorKind, ImageSpec};
use minke_lifecycle::{Image, Outcome};
use minke_throttle::Queue;

use super::failed;
use crate::Config;
use crate::calls::within;
use crate::context::PodContext;
use crate::references::{Reference, Use, pull_secrets};

/// A large image on a slow line. The runtime gives up far sooner on a pull that makes no progress.
const PULL_LIMIT: Duration = Duration::from_secs(12 * 60 * 60);

/// After this a pull goes on without its place in the queue, so that one stalled registry cannot hold up every pod.
const LONGEST_TURN: Duration = Duration::from_secs(30);

pub(crate) fn pull_queue(config: &Config) -> Queue {
    Queue::new(config.max_parallel_pulls.unwrap_or(usize::MAX), config.pull_rate, LONGEST_TURN)
}

pub(super) async fn find(context: &PodContext, name: &str) -> Outcome {
    match context.node.ask(context.node.runtime.image_status(&spec(name))).await {
        Ok(Some(image)) => {
            let reference = image.repo_digests.first().unwrap_or(&image.id).as_str().into();
            Outcome::Image(Image { id: image.id.into(), reference, size: image.size })
        }
        Ok(None) => Outcome::ImageAbsent,
        Err(error) => refusal(error),
    }
}

/// Tries each login that the pod or the node has for the image. With none, the runtime uses its own.
pub(super) async fn pull(context: &PodContext, container: &str, name: &str) -> Outcome {
    let logins = logins(context, container, name).await;
    let tries: Vec<_> = if logins.is_empty() { vec![None] } else { logins.iter().map(Some).collect() };
    let mut errors = Vec::new();
    for login in tries {
        match context.node.pulls.in_turn(within(PULL_LIMIT, context.node.runtime.pull_image(&spec(name), login))).await
        {
            Ok(id) => {
                return match find(context, &id).await {
                    Outcome::ImageAbsent => failed("the image was removed as soon as it was pulled"),
                    outcome => outcome,
                };
            }
            Err(error) if error.kind == ErrorKind::InvalidArgument => return refusal(error),
            Err(error) => errors.push(error.message),
        }
    }
    errors.dedup();
    failed(errors.join("; "))
}

async fn logins(context: &PodContext, container: &str, image: &str) -> Vec<AuthConfig> {
    let mut logins = Vec::new();
    for secret @ Reference { name, .. } in pull_secrets(&context.pod) {
        let data = secret.read(&*context.node.objects, &context.pod, Use::Files, false).await;
        match data.and_then(|data| credentials::logins(&data, image)) {
            Ok(found) => logins.extend(found),
            Err(cause) => {
                let message = format!("Unable to use image pull secret {name}, so the pull may not succeed: {cause}");
                context.warn(Some(container), "FailedToRetrieveImagePullSecret", message);
            }
        }
    }
    match credentials::logins_of_node(&context.node.config.login_files, image) {
        Ok(found) => logins.extend(found),
        Err(cause) => tracing::warn!("cannot use the registry logins in {cause}"),
    }
    logins
}

fn spec(name: &str) -> ImageSpec {
    ImageSpec { image: name.into(), user_specified_image: name.into() }
}

fn refusal(error: Error) -> Outcome {
    if error.kind == ErrorKind::InvalidArgument { Outcome::InvalidImageName(error.message) } else { failed(error) }
}
