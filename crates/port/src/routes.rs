//! Answers requests that have been let in.

mod downloads;
mod health;
mod logs;
mod lookup;
mod pods;
mod run;
mod streams;
mod tunnel;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::ALLOW;
use http::{HeaderValue, Request, StatusCode};
use hyper::body::Incoming;
use minke_serving::Client;
use tokio::sync::Semaphore;

pub(crate) use self::downloads::Downloads;
use self::health::Health;
use crate::reply::{self, JSON, Refusal, Reply};
use crate::route::{Page, Route};
use crate::target::Target;
use crate::{Backend, Report};

const RUNTIME_LIMIT: Duration = Duration::from_secs(30);
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(crate) struct Routes {
    backend: Backend,
    configz: Bytes,
    health: Health,
    log_readers: Arc<Semaphore>,
}

impl Routes {
    pub(crate) fn new(backend: Backend, configz: &serde_json::Value) -> Self {
        let log_readers = Arc::new(Semaphore::new(logs::MAX_READERS));
        Self { backend, configz: configz.to_string().into(), health: Health::default(), log_readers }
    }

    pub(crate) async fn answer(
        &self,
        Route { page, .. }: Route<'_>,
        target: &Target,
        request: Request<Incoming>,
        client: &Client,
        downloads: &Downloads,
    ) -> Result<Reply, Refusal> {
        if let Some(allowed) = page.methods().filter(|all| !all.split(", ").any(|it| request.method() == it)) {
            let mut reply = reply::text(StatusCode::METHOD_NOT_ALLOWED, "405: Method Not Allowed");
            reply.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
            return Ok(reply);
        }
        let (backend, query, headers) = (&self.backend, target.query()?, request.headers());
        match page {
            Page::Exec(pod, container) => {
                tunnel::open(&streams::exec(backend, pod, container, &query, headers).await?, request, client).await
            }
            Page::Attach(pod, container) => {
                tunnel::open(&streams::attach(backend, pod, container, &query, headers).await?, request, client).await
            }
            Page::PortForward(pod) => {
                tunnel::open(&streams::port_forward(backend, pod, &query, headers).await?, request, client).await
            }
            Page::Logs(pod, container) => logs::read(backend, pod, container, &query, &self.log_readers).await,
            Page::Run(pod, container) => run::run(backend, pod, container, &query, request).await,
            Page::Health(check) => self.health.check(backend, check, &query),
            Page::HealthMetrics => Ok(reply::whole(METRICS, self.health.metrics())),
            Page::Config => Ok(reply::whole(JSON, self.configz.clone())),
            Page::Pods => downloads.send(headers, JSON, async { pods::all(backend) }).await,
            Page::RunningPods => downloads.send(headers, JSON, pods::running(backend)).await,
            Page::Report(report) => {
                let (report, content_type) = match report {
                    Report::Summary { .. } => {
                        (Report::Summary { only_cpu_and_memory: query.is_on("only_cpu_and_memory") }, JSON)
                    }
                    metrics => (metrics, METRICS),
                };
                let body = async { backend.reports.report(report).await.map_err(Refusal::failed) };
                downloads.send(headers, content_type, body).await
            }
            Page::Disabled => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "Debug endpoints are disabled.\n")),
            Page::Absent(what) => {
                Err(Refusal::new(StatusCode::NOT_IMPLEMENTED, format_args!("minke does not {what}\n")))
            }
            Page::Unknown => Err(Refusal::no_such_page()),
        }
    }
}
