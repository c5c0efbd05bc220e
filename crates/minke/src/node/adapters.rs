//! What the node's ports ask for, from the parts that have it.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use k8s_openapi::api::authentication::v1::{TokenReviewSpec, TokenReviewStatus};
use k8s_openapi::api::authorization::v1::{SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use minke_certificates::{Role, time_to_live};
use minke_cluster::{Client, Error};
use minke_port::{Report, Reports, Reviewer};
use minke_usage::{Page, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) struct ApiReviewer(pub Client);

impl ApiReviewer {
    async fn review<T: for<'a> Deserialize<'a>>(&self, group: &str, kind: &str, spec: Value) -> Result<T, String> {
        let path = format!("/apis/{group}.k8s.io/v1/{}s", kind.to_lowercase());
        let review = json!({"apiVersion": format!("{group}.k8s.io/v1"), "kind": kind, "spec": spec});
        let answer = self.0.post(&path, &review).await;
        let status = answer.and_then(|answer| T::deserialize(&answer["status"]).map_err(|_| Error::Garbled));
        status.map_err(|error| error.to_string())
    }
}

#[async_trait]
impl Reviewer for ApiReviewer {
    async fn review_token(&self, spec: TokenReviewSpec) -> Result<TokenReviewStatus, String> {
        self.review("authentication", "TokenReview", json!(spec)).await
    }

    async fn review_access(&self, spec: SubjectAccessReviewSpec) -> Result<SubjectAccessReviewStatus, String> {
        self.review("authorization", "SubjectAccessReview", json!(spec)).await
    }
}

pub(super) struct UsageReports {
    pub usage: Arc<Usage>,
    /// Those that the node renews, with their directories.
    pub certificates: Vec<(PathBuf, Role)>,
}

#[async_trait]
impl Reports for UsageReports {
    async fn report(&self, report: Report) -> Result<Vec<u8>, String> {
        let text = match report {
            Report::Summary { only_cpu_and_memory } => self.usage.summary(only_cpu_and_memory).await,
            Report::Metrics => self.usage.metrics(Page::Node).await.map(|page| {
                self.certificates.iter().fold(page, |page, (directory, role)| page + &time_to_live(directory, *role))
            }),
            Report::Resource => self.usage.metrics(Page::Resource).await,
            Report::Probes => self.usage.metrics(Page::Probes).await,
            Report::Cadvisor => self.usage.metrics(Page::Cadvisor).await,
        };
        text.map(String::into_bytes).map_err(|error| error.to_string())
    }
}
