//! The container runtime, and its images.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use minke_logins::Provider;

use super::Rate;
use crate::values::Values;

/// The way to the runtime.
#[derive(Clone, Debug)]
pub struct Runtime {
    pub socket: PathBuf,
    /// The same as `socket`, unless another was given.
    pub image_socket: PathBuf,
    pub request_timeout: Duration,
}

/// Pulling images, and removing unused ones.
#[derive(Clone, Debug)]
pub struct Images {
    /// `None` is no limit.
    pub pull_rate: Option<Rate>,
    /// 1 if pulls are serialized. `None` is no limit.
    pub max_parallel_pulls: Option<usize>,
    pub credential_providers: Arc<[Provider]>,
    pub gc_high_percent: u8,
    pub gc_low_percent: u8,
    pub gc_min_age: Duration,
    pub gc_max_age: Option<Duration>,
}

impl Runtime {
    pub(super) fn read(values: &mut Values) -> Self {
        let runtime = socket(values, "containerRuntimeEndpoint");
        values.require(runtime.is_some(), "containerRuntimeEndpoint", "must not be empty");
        let runtime = runtime.unwrap_or_default();
        Self {
            image_socket: socket(values, "imageServiceEndpoint").unwrap_or_else(|| runtime.clone()),
            socket: runtime,
            request_timeout: values.period("runtimeRequestTimeout"),
        }
    }
}

impl Images {
    pub(super) fn read(values: &mut Values) -> Self {
        let images = Self {
            pull_rate: values.rate("registryPullQPS", "registryBurst"),
            max_parallel_pulls: max_parallel_pulls(values),
            credential_providers: credential_providers(values).into(),
            gc_high_percent: values.number("imageGCHighThresholdPercent"),
            gc_low_percent: values.number("imageGCLowThresholdPercent"),
            gc_min_age: values.duration("imageMinimumGCAge"),
            gc_max_age: Some(values.duration("imageMaximumGCAge")).filter(|age| !age.is_zero()),
        };
        let Self { gc_high_percent: high, gc_low_percent: low, .. } = images;
        if low >= high && values.is_given("imageGCLowThresholdPercent") {
            values
                .error("imageGCLowThresholdPercent", format!("must be less than imageGCHighThresholdPercent, {high}"));
        } else if low >= high {
            values.error("imageGCHighThresholdPercent", format!("must be more than imageGCLowThresholdPercent, {low}"));
        }
        let ages_agree = images.gc_max_age.is_none_or(|age| age > images.gc_min_age);
        values.require(ages_agree, "imageMaximumGCAge", "must be more than imageMinimumGCAge, or 0s");
        images
    }
}

fn socket(values: &mut Values, name: &str) -> Option<PathBuf> {
    let endpoint = values.text(name)?;
    let path = PathBuf::from(endpoint.strip_prefix("unix://").unwrap_or(&endpoint));
    values.require(path.is_absolute(), name, format_args!("expected unix:///PATH of a socket, found {endpoint:?}"));
    Some(path)
}

fn credential_providers(values: &mut Values) -> Vec<Provider> {
    let (config, programs) = ("--image-credential-provider-config", "--image-credential-provider-bin-dir");
    let loaded = match (values.path(config), values.path(programs)) {
        (None, _) => Ok(Vec::new()),
        (Some(_), None) => Err(format!("needs {programs} too")),
        (Some(config), Some(programs)) => Provider::load_all(&config, &programs),
    };
    loaded.map_err(|cause| values.error(config, cause)).unwrap_or_default()
}

fn max_parallel_pulls(values: &mut Values) -> Option<usize> {
    let most = values.positive("maxParallelImagePulls");
    let wants_several = most.is_some_and(|most| most > 1);
    values.derive("serializeImagePulls", !wants_several);
    if !values.is_on("serializeImagePulls") {
        return most;
    }
    values.require(!wants_several, "maxParallelImagePulls", "can be over 1 only if serializeImagePulls is false");
    Some(1)
}
