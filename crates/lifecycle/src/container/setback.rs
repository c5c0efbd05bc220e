//! The ways in which a container fails to get as far as starting, and what each is called.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::FOREVER;
use crate::{Event, Settings};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setback {
    pub(super) kind: Kind,
    pub(super) error: String,
    /// The image that it is about, if that is a volume's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) volume_image: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    InvalidImageName,
    Inspect,
    NeverPull,
    Pull,
    /// A failed pull, once its error has been on show for a while.
    PullBackoff,
    Config,
    Create,
}

impl Setback {
    /// The reason and the message in the container's status.
    pub(super) fn describe(&self, image: &str) -> (&'static str, String) {
        let (error, image) = (&self.error, self.volume_image.as_deref().unwrap_or(image));
        match self.kind {
            Kind::InvalidImageName => {
                ("InvalidImageName", format!("Failed to apply default image tag {image:?}: {error}"))
            }
            Kind::Inspect => ("ImageInspectError", format!("Failed to inspect image {image:?}: {error}")),
            Kind::NeverPull => {
                ("ErrImageNeverPull", format!("Container image {image:?} is not present with pull policy of Never"))
            }
            Kind::Pull => ("ErrImagePull", error.clone()),
            Kind::PullBackoff => {
                ("ImagePullBackOff", format!("Back-off pulling image {image:?}: ErrImagePull: {error}"))
            }
            Kind::Config => ("CreateContainerConfigError", error.clone()),
            Kind::Create => ("CreateContainerError", error.clone()),
        }
    }

    pub(super) fn event(&self, image: &str) -> Event {
        let ((reason, message), image) = (self.describe(image), self.volume_image.as_deref().unwrap_or(image));
        match self.kind {
            Kind::InvalidImageName | Kind::Inspect => Event::warning("InspectFailed", message),
            Kind::NeverPull => Event::warning(reason, message),
            Kind::Pull => Event::warning("Failed", format!("Failed to pull image {image:?}: {message}")),
            Kind::PullBackoff => Event::normal("BackOff", format!("Back-off pulling image {image:?}")),
            Kind::Config | Kind::Create => Event::warning("Failed", format!("Error: {message}")),
        }
    }

    /// The wait before the next try, after this many failures.
    pub(super) fn backoff(&self, failures: u32, settings: &Settings) -> Duration {
        match self.kind {
            // Only a new name can help.
            Kind::InvalidImageName => FOREVER,
            Kind::Pull | Kind::PullBackoff => settings.pull_backoff.after(failures),
            Kind::Inspect | Kind::NeverPull | Kind::Config | Kind::Create => settings.call_backoff.after(failures),
        }
    }
}
