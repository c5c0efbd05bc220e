//! `flock` has no time limit of its own.

use std::fs::{File, TryLockError};
use std::io;
use std::time::{Duration, Instant};

/// Many locks are held for only a few file operations.
const FIRST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// Whether it got the exclusive lock, which lasts as long as the file or the directory is open.
pub fn lock_within(file: &File, patience: Duration) -> io::Result<bool> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(false),
            Err(TryLockError::WouldBlock) => {
                std::thread::sleep((start.elapsed() / 8).clamp(FIRST_PAUSE, LONGEST_PAUSE))
            }
        }
    }
}

#[test]
fn a_lock_is_given_up_on_while_it_is_held_and_taken_once_it_is_not() {
    let directory = tempfile::tempdir().unwrap();
    let [holder, other] = [(); 2].map(|()| File::open(directory.path()).unwrap());
    assert!(lock_within(&holder, Duration::ZERO).unwrap());
    assert!(!lock_within(&other, Duration::from_millis(2)).unwrap());
    let waiter = std::thread::spawn(move || lock_within(&other, Duration::from_secs(60)).unwrap());
    drop(holder);
    assert!(waiter.join().unwrap());
}
