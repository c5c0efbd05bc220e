//! What the ports need of the rest of the node.

use std::sync::Arc;

use async_trait::async_trait;
use k8s_openapi::api::authentication::v1::{TokenReviewSpec, TokenReviewStatus};
use k8s_openapi::api::authorization::v1::{SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use minke_cri::Runtime;
use minke_logs::Logs;
use minke_node::Pods;
use tokio::sync::watch;

pub struct Backend {
    pub pods: Arc<dyn Pods>,
    /// False while a node that has just started may yet learn of more. Requests for a pod that it lacks wait for that.
    pub pods_are_known: watch::Receiver<bool>,
    pub runtime: Arc<dyn Runtime>,
    pub logs: Logs,
    /// A node without an API server has none, and cannot use either webhook.
    pub reviewer: Option<Arc<dyn Reviewer>>,
    pub reports: Arc<dyn Reports>,
    /// The `syncloop` health check. It must not block.
    pub sync_loop: Box<dyn Fn() -> Result<(), String> + Send + Sync>,
}

/// The API server's judgement of a client. The caller limits the time and the number of calls, and keeps the answers.
///
/// An error means that there was no answer. It is logged, so it must not hold the token.
#[async_trait]
pub trait Reviewer: Send + Sync + 'static {
    async fn review_token(&self, spec: TokenReviewSpec) -> Result<TokenReviewStatus, String>;

    async fn review_access(&self, spec: SubjectAccessReviewSpec) -> Result<SubjectAccessReviewStatus, String>;
}

#[async_trait]
pub trait Reports: Send + Sync + 'static {
    /// The summary is JSON. The others are in Prometheus' text format.
    async fn report(&self, report: Report) -> Result<Vec<u8>, String>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// `/stats/summary`
    Summary { only_cpu_and_memory: bool },
    /// `/metrics`
    Metrics,
    /// `/metrics/resource`
    Resource,
    /// `/metrics/probes`
    Probes,
    /// `/metrics/cadvisor`
    Cadvisor,
}
