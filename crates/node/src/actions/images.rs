//! Finds and pulls images.

mod logins;

use std::time::Duration;

use minke_cri::{AuthConfig, Error, ErrorKind, ImageSpec};
use minke_lifecycle::{Image, Outcome};
use minke_throttle::Queue;

use super::failed;
use crate::Config;
use crate::calls::within;
use crate::context::PodContext;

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

/// Tries each login that the pod or the node has for the image, and only then runs the credential providers. With no
/// login at all, the runtime uses its own.
pub(super) async fn pull(context: &PodContext, container: &str, name: &str) -> Outcome {
    let mut errors = Vec::new();
    let mut outcome = pull_with_any(context, name, logins::stored(context, container, name).await, &mut errors).await;
    if outcome.is_none() {
        outcome = pull_with_any(context, name, logins::provided(context, container, name).await, &mut errors).await;
    }
    if outcome.is_none() && errors.is_empty() {
        outcome = pull_with(context, name, None).await.map_err(|error| errors.push(error)).ok();
    }
    errors.dedup();
    outcome.unwrap_or_else(|| failed(errors.join("; ")))
}

async fn pull_with_any(
    context: &PodContext,
    name: &str,
    logins: Vec<AuthConfig>,
    errors: &mut Vec<String>,
) -> Option<Outcome> {
    for login in &logins {
        match pull_with(context, name, Some(login)).await {
            Ok(outcome) => return Some(outcome),
            Err(error) => errors.push(error),
        }
    }
    None
}

/// An error is one that another login may mend.
async fn pull_with(context: &PodContext, name: &str, login: Option<&AuthConfig>) -> Result<Outcome, String> {
    match context.node.pulls.in_turn(within(PULL_LIMIT, context.node.runtime.pull_image(&spec(name), login))).await {
        Ok(id) => Ok(match find(context, &id).await {
            Outcome::ImageAbsent => failed("the image was removed as soon as it was pulled"),
            outcome => outcome,
        }),
        Err(error) if error.kind == ErrorKind::InvalidArgument => Ok(refusal(error)),
        Err(error) => Err(error.message),
    }
}

fn spec(name: &str) -> ImageSpec {
    ImageSpec { image: name.into(), user_specified_image: name.into() }
}

fn refusal(error: Error) -> Outcome {
    if error.kind == ErrorKind::InvalidArgument { Outcome::InvalidImageName(error.message) } else { failed(error) }
}
