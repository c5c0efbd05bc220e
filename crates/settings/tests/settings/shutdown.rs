//! The three settings for the machine's shutdown.

use crate::{check_refusals, from_file, with_file};

fn stages(fields: &str) -> Vec<(i32, u64)> {
    from_file(fields).shutdown.iter().map(|stage| (stage.priority, stage.period.as_secs())).collect()
}

#[test]
fn both_forms_become_stages_in_the_order_of_priority() {
    assert_eq!(stages("shutdownGracePeriod: 0s\nshutdownGracePeriodByPodPriority: []"), []);
    assert_eq!(stages("shutdownGracePeriod: 30s"), [(0, 30), (2_000_000_000, 0)]);
    assert_eq!(stages("shutdownGracePeriod: 1m\nshutdownGracePeriodCriticalPods: 10s"), [(0, 50), (2_000_000_000, 10)]);
    let listed = "shutdownGracePeriodByPodPriority: [{priority: 100, shutdownGracePeriodSeconds: 5}, \
                  {shutdownGracePeriodSeconds: 60}, {priority: -3}]";
    assert_eq!(stages(listed), [(-3, 0), (0, 60), (100, 5)]);
}

#[test]
#[rustfmt::skip]
fn what_cannot_be_meant_is_refused() {
    check_refusals(|fields| with_file("", fields), &[
        ("shutdownGracePeriod: -1s", "@/c:3:1: shutdownGracePeriod: must not be negative"),
        ("shutdownGracePeriod: 500ms", "@/c:3:1: shutdownGracePeriod: must be 0s, or at least 1s"),
        ("shutdownGracePeriodCriticalPods: 1s", "@/c:3:1: shutdownGracePeriodCriticalPods: must not be more than"),
        ("shutdownGracePeriod: 9s\nfeatureGates: {GracefulNodeShutdown: false}", "@/c:3:1: shutdownGracePeriod: must not be set while the gate"),
    ]);
    check_refusals(|list| with_file("", &format!("shutdownGracePeriodByPodPriority:\n {list}")), &[
        ("7", "@/c:3:1: shutdownGracePeriodByPodPriority: expected a list"),
        ("[7]", "@/c:4:3: shutdownGracePeriodByPodPriority[0]: expected a mapping"),
        ("[{seconds: 1}]", "@/c:4:4: shutdownGracePeriodByPodPriority[0].seconds: unknown field"),
        ("[{priority: 3000000000}]", "@/c:4:4: shutdownGracePeriodByPodPriority[0].priority: must be a whole number from"),
        ("[{shutdownGracePeriodSeconds: -1}]", "@/c:4:4: shutdownGracePeriodByPodPriority[0].shutdownGracePeriodSeconds: must be"),
        ("[{priority: 1}, {priority: 1}]", "@/c:4:18: shutdownGracePeriodByPodPriority[1]: the priority 1 is listed twice"),
        ("[{priority: 1}]\nshutdownGracePeriod: 9s", "@/c:3:1: shutdownGracePeriodByPodPriority: must not be set together"),
        ("[{priority: 1}]\nfeatureGates: {GracefulNodeShutdownBasedOnPodPriority: false}", "@/c:3:1: shutdownGracePeriodByPodPriority: must not be set while"),
    ]);
}
