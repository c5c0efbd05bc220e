//! Starts and cancels shutdowns as a source says, and holds its delay in between.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::sequence::{AFTERMATH, shut_down};
use crate::{Delay, News, Node, Plan, Source};

/// The longest that a silent source holds up the node's start.
const FIRST_WORD: Duration = Duration::from_secs(1);

pub struct Steward<'a, N> {
    plan: Plan,
    node: &'a N,
    news: mpsc::Receiver<News>,
    is_shutting_down: bool,
    delay: Option<Delay>,
    /// The last, so that a source that keeps failing is told of once.
    warning: Option<String>,
    _source: AbortOnDropHandle<()>,
}

impl<'a, N: Node> Steward<'a, N> {
    /// Call it before the node is given pods or says that it is ready: it may have been started in a shutdown.
    pub async fn start(plan: Plan, source: impl Source, node: &'a N) -> Self {
        let (sender, news) = mpsc::channel(1);
        let _source =
            AbortOnDropHandle::new(tokio::spawn(source.follow(plan.length().saturating_add(AFTERMATH), sender)));
        let mut steward = Self { plan, node, news, is_shutting_down: false, delay: None, warning: None, _source };
        let _ = timeout(FIRST_WORD, steward.listen()).await;
        steward
    }

    /// It never returns.
    pub async fn run(mut self) {
        loop {
            while !self.is_shutting_down {
                self.listen().await;
            }
            let delay = self.delay.take();
            let plan = self.plan.within(delay.as_ref().map_or(Duration::MAX, |delay| delay.longest));
            let mut sequence = pin!(shut_down(plan, self.node, delay).fuse());
            while self.is_shutting_down {
                tokio::select! {
                    () = &mut sequence => {}
                    () = self.listen() => {}
                }
            }
        }
    }

    /// Takes one piece of news. It is safe to cancel.
    async fn listen(&mut self) {
        match self.news.recv().await {
            Some(News::Running) => self.set_shutting_down(false),
            Some(News::ShuttingDown) => self.set_shutting_down(true),
            Some(News::Delay(delay)) => self.hold(delay),
            Some(News::Trouble(cause)) if self.is_shutting_down => tracing::debug!("in the shutdown: {cause}"),
            Some(News::Trouble(cause)) => self.warn(format!("A shutdown would not wait for pods: {cause}")),
            None => std::future::pending().await,
        }
    }

    fn set_shutting_down(&mut self, is_shutting_down: bool) {
        if std::mem::replace(&mut self.is_shutting_down, is_shutting_down) != is_shutting_down {
            self.node.set_shutting_down(is_shutting_down);
        }
    }

    fn hold(&mut self, delay: Delay) {
        let (longest, length) = (delay.longest, self.plan.length());
        if longest < length {
            let cause = delay.obstacle.as_ref().map(|obstacle| format!(": {obstacle}")).unwrap_or_default();
            self.warn(format!("A shutdown would wait for pods only {longest:?}, not {length:?}{cause}"));
        } else {
            tracing::info!("a shutdown will wait up to {length:?} for pods");
            self.warning = None;
        }
        self.delay = Some(delay);
    }

    fn warn(&mut self, message: String) {
        if self.warning.as_ref() != Some(&message) {
            self.node.warn(self.warning.insert(message).clone());
        }
    }
}
