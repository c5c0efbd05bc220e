//! What a platform must provide.

use std::fmt::Debug;
use std::time::Duration;

use tokio::sync::mpsc;

/// Tells of the machine's shutdown, and can put it off.
pub trait Source {
    /// Says how things stand, then tells of each change, and recovers from any failure by itself.
    ///
    /// Whenever the machine is found [running](News::Running), it provides a new [`Delay`], of `wanted` if it can.
    fn follow(self, wanted: Duration, news: mpsc::Sender<News>) -> impl Future<Output = ()> + Send + 'static;
}

/// Any of it may be repeated.
#[derive(Debug)]
pub enum News {
    /// No shutdown is under way. One that was has been cancelled.
    Running,
    ShuttingDown,
    /// It replaces the one before.
    Delay(Delay),
    /// Why a shutdown would go unheard, or could not be delayed. What was last said is taken to hold.
    Trouble(String),
}

/// A shutdown waits until this is dropped.
#[derive(Debug)]
pub struct Delay {
    pub lock: Box<dyn Debug + Send>,
    /// After this the shutdown goes on regardless.
    pub longest: Duration,
    /// Why that is less than was wanted, if it is.
    pub obstacle: Option<String>,
}
