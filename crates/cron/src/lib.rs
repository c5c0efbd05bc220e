//! CronJobs' schedules and time zones, for the API that checks them and the controller that keeps them.
//!
//! Cron libraries take `L`, `#`, a Sunday of 7 and a field of seconds, and not `@every`. Upstream does the reverse.
//!
//! | Module | Has |
//! |---|---|
//! | `syntax` | a schedule from its text |
//! | `times` | when it is due |
//! | `zone` | time zones, from the machine's database |

mod syntax;
mod times;
pub mod zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// So many seconds after the last time: at least one.
    Every(i64),
    Calendar(Calendar),
}

/// Each field has a bit for each of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Calendar {
    minutes: u64,
    hours: u64,
    days: u64,
    months: u64,
    weekdays: u64,
    /// If neither the day nor the weekday is `*`, a date needs only one of them.
    is_either_day: bool,
}
