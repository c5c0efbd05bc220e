//! The measurements that both a node and a runtime take. All are taken on demand, and every call blocks.
//!
//! `footprint` walks a directory, and `footprints` spares repeated walks. `filesystem` and `interfaces` ask the kernel.
//! `rates` turns CPU times into cores.

mod filesystem;
mod footprint;
mod footprints;
mod interfaces;
mod rates;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use filesystem::Filesystem;
pub use footprint::Footprint;
pub use footprints::Footprints;
pub use interfaces::{DEFAULT_INTERFACE, Interface, Traffic};
pub use rates::CpuRates;

/// What these locks guard is only ever replaced whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
