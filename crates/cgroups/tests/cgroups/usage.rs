//! What real processes use shows in their cgroup, and in those above it.

use std::time::Duration;

use minke_cgroups::Limits;
use minke_testbed::{isolated, wait_until};

use crate::{created, named, start};

const MIB: u64 = 1 << 20;

#[test]
fn usage_adds_up_to_the_root_of_the_namespace() {
    isolated(|| {
        let (root, pod, container) = (named("/"), named("/pod"), created("/pod/container"));
        let idle = created("/pod/idle");
        let limits = Limits { memory: Some(64 << 20), cpu_quota: Some(2000), pids: Some(9), ..Limits::default() };
        assert!(start(&container, "head -c 8M /dev/zero >/dev/shm/held").wait().unwrap().success());
        container.apply(&limits).unwrap();
        let mut busy = start(&container, "while :; do :; done");
        wait_until("throttling", || container.throttling().unwrap().throttled_periods > 0);

        for cgroup in [&container, &pod, &root] {
            wait_until("the memory to be counted", || cgroup.memory().unwrap().cache >= 7 * MIB);
            let memory = cgroup.memory().unwrap();
            assert!((7 * MIB..=memory.usage).contains(&memory.working_set), "{}: {memory:?}", cgroup.path());
            assert!(cgroup.cpu_time().unwrap() >= Duration::from_millis(2));
            assert!(cgroup.processes().unwrap().contains(&(busy.id() as i32)));
        }
        assert_eq!((container.memory().unwrap().limit, pod.memory().unwrap().limit), (Some(64 * MIB), None));
        assert_eq!((container.cpu_limits().unwrap().quota, pod.cpu_limits().unwrap().quota), (Some(2000), None));
        assert_eq!((container.threads().unwrap(), container.thread_limit().unwrap()), (1, Some(9)));
        assert_eq!((idle.cpu_time().unwrap(), idle.processes().unwrap()), (Duration::ZERO, vec![]));
        let children = pod.children().unwrap();
        assert_eq!(children.iter().map(|child| child.name()).collect::<Vec<_>>(), ["container", "idle"]);

        busy.kill().unwrap();
        busy.wait().unwrap();
        pod.remove().unwrap();
        assert!(container.memory().is_err() && container.cpu_time().is_err() && pod.children().is_err());
    });
}
