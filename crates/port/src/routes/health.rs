//! `/healthz`, and the tally of its checks in `/metrics/slis`.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::Backend;
use crate::reply::{self, Refusal, Reply, TEXT};
use crate::target::Parameters;

const LOG_STALL_LIMIT: Duration = Duration::from_secs(120);

type Check = fn(&mut State, &Backend) -> Result<(), String>;

const CHECKS: [(&str, Check); 3] =
    [("ping", |_, _| Ok(())), ("log", |state, _| state.check_log()), ("syncloop", |_, backend| (backend.sync_loop)())];

#[derive(Default)]
pub(super) struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    tallies: [Tally; CHECKS.len()],
    log_stalled_since: Option<Instant>,
}

#[derive(Default)]
struct Tally {
    last_passed: Option<bool>,
    successes: u64,
    errors: u64,
}

impl Health {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn check(&self, backend: &Backend, only: Option<&str>, query: &Parameters) -> Result<Reply, Refusal> {
        let mut state = self.state();
        if let Some(name) = only {
            let index = CHECKS.iter().position(|check| check.0 == name).ok_or_else(Refusal::no_such_page)?;
            let failed = |cause| Refusal::failed(format_args!("internal server error: {cause}\n"));
            return state.run(index, backend).map(|()| reply::whole(TEXT, "ok")).map_err(failed);
        }

        let mut excluded: Vec<_> = query.all("exclude").flat_map(|names| names.split(',')).collect();
        let (mut lines, mut is_healthy) = (String::new(), true);
        for (index, (name, _)) in CHECKS.iter().enumerate() {
            let (sign, outcome) = match excluded.extract_if(.., |it| it == name).count() {
                1.. => ('+', "excluded: ok"),
                0 if state.run(index, backend).is_ok() => ('+', "ok"),
                0 => ('-', "failed: reason withheld"),
            };
            is_healthy &= sign == '+';
            lines += &format!("[{sign}]{name} {outcome}\n");
        }
        if !excluded.is_empty() {
            let names: Vec<_> = excluded.iter().map(|name| format!("{name:?}")).collect();
            lines += &format!("warn: some health checks cannot be excluded: no matches for {}\n", names.join(","));
        }
        match (is_healthy, query.first("verbose")) {
            (false, _) => Err(Refusal::failed(lines + "healthz check failed\n")),
            (true, Some(_)) => Ok(reply::whole(TEXT, lines + "healthz check passed\n")),
            (true, None) => Ok(reply::whole(TEXT, "ok")),
        }
    }

    pub(super) fn metrics(&self) -> String {
        let mut last = "# HELP kubernetes_healthcheck Whether a health check passed when last run.\n".to_owned();
        last += "# TYPE kubernetes_healthcheck gauge\n";
        let mut totals = "# HELP kubernetes_healthchecks_total Runs of a health check, by outcome.\n".to_owned();
        totals += "# TYPE kubernetes_healthchecks_total counter\n";
        for ((name, _), tally) in CHECKS.iter().zip(&self.state().tallies) {
            if let Some(passed) = tally.last_passed {
                last += &format!("kubernetes_healthcheck{{name=\"{name}\",type=\"healthz\"}} {}\n", u8::from(passed));
            }
            for (status, count) in [("error", tally.errors), ("success", tally.successes)] {
                let labels = format!("name=\"{name}\",status=\"{status}\",type=\"healthz\"");
                totals += &format!("kubernetes_healthchecks_total{{{labels}}} {count}\n");
            }
        }
        last + &totals
    }
}

impl State {
    fn run(&mut self, index: usize, backend: &Backend) -> Result<(), String> {
        let (name, check) = CHECKS[index];
        let result = check(self, backend);
        let tally = &mut self.tallies[index];
        *(if result.is_ok() { &mut tally.successes } else { &mut tally.errors }) += 1;
        let has_failed_before = tally.last_passed.replace(result.is_ok()) == Some(false);
        // To log that the log is stuck would get stuck.
        if let (Err(cause), false) = (&result, has_failed_before || name == "log") {
            tracing::warn!("the health check {name} fails: {cause}");
        }
        result
    }

    /// The node logs to its standard error, which blocks when whatever collects it stops reading.
    fn check_log(&mut self) -> Result<(), String> {
        let mut output = [PollFd::from_borrowed_fd(rustix::stdio::stderr(), PollFlags::OUT)];
        let is_full = rustix::event::poll(&mut output, Some(&Timespec::default())) == Ok(0);
        self.log_stalled_since = is_full.then(|| self.log_stalled_since.unwrap_or_else(Instant::now));
        match self.log_stalled_since.is_some_and(|since| since.elapsed() > LOG_STALL_LIMIT) {
            true => Err("nothing reads the node's log".into()),
            false => Ok(()),
        }
    }
}
