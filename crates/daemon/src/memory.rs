//! Keeps a daemon from staying as large as it was at its busiest.

use std::io;
use std::time::Duration;

use minke_keeper::Heap;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

/// The pool's threads take work in turn, so with a long wait a trickle of it keeps many alive. Each holds on to a stack,
/// and to a cache of freed memory that pins pages all over the heap.
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(250);
const FIRST_LULL: Duration = Duration::from_secs(2);
/// By its end the pods' last events have been sent too.
const SECOND_LULL: Duration = Duration::from_secs(10);

/// Call it before starting any thread.
pub fn frugal_runtime(builder: &mut Builder) -> io::Result<Runtime> {
    minke_keeper::share_one_heap();
    builder.on_thread_unpark(Heap::take_cache).on_thread_park(Heap::leave_cache).on_thread_stop(Heap::leave_cache);
    builder.thread_keep_alive(IDLE_THREAD_LIFE).enable_all().build()
}

/// For a daemon with the API in it, whose clients can keep several CPUs busy.
pub fn serving_runtime() -> io::Result<Runtime> {
    let cpus = rustix::thread::sched_getaffinity(None).map_or(1, |cpus| cpus.count());
    frugal_runtime(Builder::new_multi_thread().worker_threads(cpus.clamp(2, 4) as usize))
}

/// Releases free memory after the start and whenever pods have gone, once no more go. It never returns.
pub async fn give_memory_back<Departure: Future<Output = ()>>(departure: impl Fn() -> Departure) {
    loop {
        while timeout(FIRST_LULL, departure()).await.is_ok() {}
        minke_keeper::release_free_memory();
        if timeout(SECOND_LULL, departure()).await.is_err() {
            minke_keeper::release_free_memory();
            departure().await;
        }
    }
}
