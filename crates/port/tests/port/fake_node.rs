//! Pods, reports and an API server's verdicts, as a test sets them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use async_trait::async_trait;
use k8s_openapi::api::authentication::v1::{TokenReviewSpec, TokenReviewStatus, UserInfo};
use k8s_openapi::api::authorization::v1::{SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use minke_node::{Eviction, PodView, Pods, Pressure};
use minke_port::{Report, Reports, Reviewer};
use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct FakeNode {
    pub pods: Mutex<Vec<watch::Sender<PodView>>>,
    pub is_stuck: AtomicBool,
    pub token_reviews: AtomicUsize,
    pub access_reviews: Mutex<Vec<SubjectAccessReviewSpec>>,
}

impl Pods for FakeNode {
    fn list(&self) -> Vec<PodView> {
        self.pods.lock().unwrap().iter().map(|view| view.borrow().clone()).collect()
    }

    fn watch(&self, uid: &str) -> Option<watch::Receiver<PodView>> {
        let pods = self.pods.lock().unwrap();
        pods.iter().find(|view| view.borrow().pod.metadata.uid.as_deref() == Some(uid)).map(watch::Sender::subscribe)
    }

    fn evict(&self, _: &str, _: Eviction) {
        unreachable!()
    }

    fn set_pressure(&self, _: Pressure) {
        unreachable!()
    }
}

#[async_trait]
impl Reports for FakeNode {
    async fn report(&self, report: Report) -> Result<Vec<u8>, String> {
        match report {
            Report::Cadvisor => Ok(format!("{report:?}\n").repeat(100_000).into()),
            _ if self.is_stuck.load(Ordering::Relaxed) => Err("no figures".into()),
            _ => Ok(format!("{report:?}").into()),
        }
    }
}

/// The token `is:NAME` is that user's. `admin` may do all, and any other user what its name lists, as in `get/pods`.
#[async_trait]
impl Reviewer for FakeNode {
    async fn review_token(&self, spec: TokenReviewSpec) -> Result<TokenReviewStatus, String> {
        self.token_reviews.fetch_add(1, Ordering::Relaxed);
        match spec.token.unwrap().as_str() {
            "unanswerable" => Err("down".into()),
            "endless" => std::future::pending().await,
            token => {
                let username = Some(token.trim_start_matches("is:").into());
                let user = Some(UserInfo { username, uid: Some("7".into()), ..UserInfo::default() });
                Ok(TokenReviewStatus { authenticated: Some(token.starts_with("is:")), user, ..Default::default() })
            }
        }
    }

    async fn review_access(&self, spec: SubjectAccessReviewSpec) -> Result<SubjectAccessReviewStatus, String> {
        self.access_reviews.lock().unwrap().push(spec.clone());
        let (user, wish) = (spec.user.unwrap(), spec.resource_attributes.unwrap());
        let right = format!("{}/{}", wish.verb.unwrap(), wish.subresource.unwrap());
        let allowed = user == "admin" || user.split(',').any(|granted| granted == right);
        if user == "unanswerable" {
            Err("down".into())
        } else {
            Ok(SubjectAccessReviewStatus { allowed, ..Default::default() })
        }
    }
}
