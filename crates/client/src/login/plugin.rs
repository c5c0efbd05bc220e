//! Keeps what a credential plugin gave, and decides when it is run again.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use minke_throttle::doubled;
use tokio::sync::watch;
use tokio::time::Instant;

use super::Credential;
use super::program::{Grant, Program};

/// Between two runs. It doubles with each that was of no use, up to the second.
const SHORTEST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(16);
/// A credential is replaced this long before it expires, or after nine tenths of its life if that is later.
const MARGIN: Duration = Duration::from_secs(10);

pub(crate) struct Plugin {
    program: Program,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    held: Option<Held>,
    /// Of the last run.
    failure: Option<String>,
    is_running: bool,
    rests_until: Option<Instant>,
    /// Since the server last accepted a credential.
    runs: u32,
}

struct Held {
    credential: Arc<Credential>,
    /// When it is to be replaced, and when it expires.
    ends: Option<[SystemTime; 2]>,
    is_refused: bool,
}

impl Held {
    fn new(Grant { credential, expiry }: Grant) -> Self {
        let ends = expiry.map(|expiry| {
            let margin = MARGIN.min(expiry.duration_since(SystemTime::now()).unwrap_or_default() / 10);
            [expiry.checked_sub(margin).unwrap_or(expiry), expiry]
        });
        Self { credential: Arc::new(credential), ends, is_refused: false }
    }

    fn is_due(&self) -> bool {
        self.is_refused || self.ends.is_some_and(|[due, _]| SystemTime::now() >= due)
    }

    fn is_good(&self) -> bool {
        !self.is_refused && self.ends.is_none_or(|[_, expiry]| SystemTime::now() < expiry)
    }
}

impl Plugin {
    pub(super) fn new(program: Program) -> Self {
        Self { program, state: watch::Sender::default() }
    }

    /// A call waits for the plugin only if there is no good credential.
    pub(super) async fn credential(self: &Arc<Self>) -> Result<Arc<Credential>, String> {
        let is_to_run = self.state.send_if_modified(|state| {
            let is_rested = !state.is_running && state.rests_until.is_none_or(|time| time <= Instant::now());
            let is_to_run = is_rested && state.held.as_ref().is_none_or(Held::is_due);
            state.is_running |= is_to_run;
            is_to_run
        });
        if is_to_run {
            // In a task, since the call that set it off may be given up before a slow plugin answers.
            tokio::spawn(self.clone().run());
        }
        let is_served = |state: &State| state.held.as_ref().is_some_and(Held::is_good);
        let mut changes = self.state.subscribe();
        let state = changes.wait_for(|state| !state.is_running || is_served(state)).await;
        let state = state.map_err(|error| error.to_string())?;
        match (&state.held, &state.failure) {
            // One that has expired by this machine's clock may not have by the server's.
            (Some(held), failure) if held.is_good() || failure.is_none() => Ok(held.credential.clone()),
            (_, failure) => Err(failure.clone().unwrap_or_default()),
        }
    }

    pub(super) fn note_verdict(&self, credential: &Arc<Credential>, is_accepted: bool) {
        self.state.send_if_modified(|state| {
            if let Some(held) = state.held.as_mut().filter(|held| Arc::ptr_eq(&held.credential, credential)) {
                if is_accepted {
                    state.runs = 0;
                } else if !std::mem::replace(&mut held.is_refused, true) && state.runs == 2 {
                    tracing::warn!("the API server does not accept what {} gives", self.program);
                }
            }
            false
        });
    }

    async fn run(self: Arc<Self>) {
        let outcome = self.program.run().await.map_err(|cause| format!("{} {cause}", self.program));
        self.state.send_modify(|state| {
            let rest = doubled([SHORTEST_REST, LONGEST_REST], state.runs);
            (state.is_running, state.rests_until) = (false, Some(Instant::now() + rest));
            state.runs = state.runs.saturating_add(1);
            match outcome {
                Ok(grant) => (state.held, state.failure) = (Some(Held::new(grant)), None),
                Err(failure) if state.failure.as_ref() == Some(&failure) => {}
                Err(failure) => {
                    tracing::warn!("{failure}");
                    state.failure = Some(failure);
                }
            }
        });
    }
}
