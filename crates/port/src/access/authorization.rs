//! Asks the API server whether a user may act on this node.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec};

use super::User;
use super::reviews::Reviews;
use crate::Reviewer;
use crate::reply::Refusal;
use crate::route::Route;

pub(super) struct Authorizer {
    reviewer: Arc<dyn Reviewer>,
    node_name: String,
    reviews: Reviews<()>,
}

impl Authorizer {
    pub(super) fn new(
        reviewer: Arc<dyn Reviewer>,
        node_name: &str,
        allowed_ttl: Duration,
        denied_ttl: Duration,
    ) -> Self {
        Self { reviewer, node_name: node_name.into(), reviews: Reviews::new(allowed_ttl, denied_ttl) }
    }

    pub(super) async fn check(
        &self,
        user: &User,
        method: &Method,
        route: &Route<'_>,
        complain: impl Fn(&str),
    ) -> Result<(), Refusal> {
        let verbs: &[_] = match *method {
            // A WebSocket starts with a GET. The right to read must not be the right to run commands.
            Method::GET if route.page.is_stream() => &["get", "create"],
            Method::GET => &["get"],
            Method::POST => &["create"],
            Method::PUT => &["update"],
            Method::PATCH => &["patch"],
            Method::DELETE => &["delete"],
            _ => &[""],
        };
        'verbs: for verb in verbs {
            let request = || format!("user={}, verb={verb}, resource=nodes", user.name);
            for subresource in route.subresources {
                let allowed = self.allows(user, verb, subresource).await.map_err(|cause| {
                    complain(&format!("the SubjectAccessReview failed: {cause}"));
                    Refusal::failed(format_args!("Authorization error ({}, subresource={subresource})", request()))
                });
                if allowed? {
                    continue 'verbs;
                }
            }
            let message = format!("Forbidden ({}, subresource(s)=[{}])\n", request(), route.subresources.join(" "));
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        Ok(())
    }

    async fn allows(&self, user: &User, verb: &str, subresource: &str) -> Result<bool, String> {
        let spec = SubjectAccessReviewSpec {
            user: Some(user.name.clone()),
            uid: user.uid.clone(),
            groups: Some(user.groups.clone()),
            extra: user.extra.clone(),
            resource_attributes: Some(ResourceAttributes {
                verb: Some(verb.into()),
                version: Some("v1".into()),
                resource: Some("nodes".into()),
                subresource: Some(subresource.into()),
                name: Some(self.node_name.clone()),
                ..ResourceAttributes::default()
            }),
            non_resource_attributes: None,
        };
        let question = serde_json::to_vec(&spec).map_err(|error| error.to_string())?;
        let review = async {
            let status = self.reviewer.review_access(spec).await?;
            Ok((status.allowed && status.denied != Some(true)).then_some(()))
        };
        Ok(self.reviews.answer(&question, review).await?.is_some())
    }
}
