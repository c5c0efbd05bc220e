//! A time limit for a caller that blocks, and so has no timers.

use std::io;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// `None` if it took too long, and was killed.
pub fn wait_within(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let ended = pidfd_open(Pid::from_child(child), PidfdFlags::empty()).and_then(|process| {
        let limit = Timespec::try_from(limit).ok();
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&process, PollFlags::IN)], limit.as_ref()))
    });
    if ended != Ok(1) {
        child.kill()?;
    }
    let status = child.wait()?;
    Ok((ended? == 1).then_some(status))
}

#[test]
fn a_program_is_waited_for_or_else_killed() {
    let shell = |script, limit| {
        let mut child = std::process::Command::new("sh").args(["-c", script]).spawn().unwrap();
        wait_within(&mut child, limit).unwrap().map(|status| status.code())
    };
    assert_eq!(shell("exit 3", Duration::from_secs(60)), Some(Some(3)));
    assert_eq!(shell("exec sleep 600", Duration::ZERO), None);
}
