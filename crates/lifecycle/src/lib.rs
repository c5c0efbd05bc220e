//! Decides what happens next to one pod, and derives its status. There is no I/O here, and no clock.
//!
//! The pod's owner keeps one [`Lifecycle`] and goes round this loop, never awaiting an action:
//!
//! 1. [`Lifecycle::decide`] returns a [`Plan`]: work to cancel, [`Action`]s to start, [`Event`]s and a deadline.
//! 2. [`Lifecycle::status`], [`Lifecycle::waits`] and [`Lifecycle::stage`] describe the pod as of that decision.
//! 3. The owner sleeps until the deadline or until there is news, and hands each [`Input`] to [`Lifecycle::observe`].
//!
//! Inside, no state starts or cancels anything. At each decision every part of the pod says what work it *wants* and
//! which moments it waits for (`agenda`), and `work` compares that with what is in flight. So work that has lost its
//! purpose is cancelled because nobody asks for it any more, and a timer cannot be forgotten.
//!
//! | Module | Has |
//! |---|---|
//! | `pod`, `container` | the state of the whole, and of each container through all its runs |
//! | `protocol` | what a lifecycle and its owner say to each other |
//! | `status` | the pod's status, derived from that state |
//! | `marks` | what a later process needs, and neither the runtime nor a status can tell it |
//! | `settings`, `time` | the timings that are not in the spec, and time as a value |

mod agenda;
mod container;
mod marks;
mod pod;
mod protocol;
mod settings;
mod status;
mod time;
mod work;

pub use container::spec::as_container;
pub use marks::Marks;
pub use pod::{Lifecycle, Stage};
pub use protocol::action::{Action, HookKind, Plan, ProbeKind, RunId, Ticket};
pub use protocol::event::{Event, Severity};
pub use protocol::input::{Ending, Exit, Image, Input, Outcome, PendingResize, ProbeResult};
pub use protocol::remains::{FoundRun, FoundSandbox, FoundState, Remains};
pub use protocol::wait::{Reason, Wait};
pub use settings::{Backoff, Settings};
pub use status::{Host, TRANSIENT_CONDITIONS, is_own_condition};
pub use time::{Instant, Now};
