//! Who is stopped when, and when the machine is let go.

use crate::stage::Cue::{self, Delay, Running, ShuttingDown, Trouble};
use crate::stage::{NEVER, Scene};

const AT_100: &[(u64, Cue)] = &[(0, Running), (0, Delay(300)), (100, ShuttingDown)];

fn usual() -> Scene {
    Scene { stages: &[(0, 20), (1000, 10)], pods: &[("web", 0, 3), ("dns", 1000, 2)], cues: AT_100, ..Scene::default() }
}

#[tokio::test(start_paused = true)]
async fn each_stage_begins_when_the_last_has_stopped_and_an_empty_one_takes_no_time() {
    let stages = &[(1000, 10), (0, 20), (500, 60), (100, 30)];
    let pods = &[("below", -5, 3), ("upto", 99, 4), ("exact", 100, 1), ("above", i32::MAX, 2)];
    assert_eq!(
        Scene { stages, pods, ..usual() }.play().await,
        "0 started, 100 close, 100 stop below 20s, 100 stop upto 20s, 104 stop exact 30s, 105 stop above 10s, 107 release"
    );
}

#[tokio::test(start_paused = true)]
async fn a_late_pod_does_not_hold_up_the_next_stage_but_is_waited_for_at_the_end() {
    assert_eq!(
        Scene { pods: &[("web", 0, 25), ("dns", 1000, 2)], ..usual() }.play().await,
        "0 started, 100 close, 100 stop web 20s, 120 stop dns 10s, 125 release"
    );
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_cannot_be_stopped_does_not_keep_the_machine() {
    assert_eq!(
        Scene { pods: &[("web", 0, NEVER)], ..usual() }.play().await,
        "0 started, 100 close, 100 stop web 20s, \
         130 The shutdown goes on, although 1 of the pods have not stopped, 130 release"
    );
}

#[tokio::test(start_paused = true)]
async fn the_lock_is_held_until_the_statuses_are_stored_but_not_for_ever() {
    let stops = "0 started, 100 close, 100 stop web 20s, 104 stop dns 10s";
    assert_eq!(Scene { api_back_at: 112, ..usual() }.play().await, format!("{stops}, 112 release"));
    assert_eq!(
        Scene { api_back_at: NEVER, ..usual() }.play().await,
        format!(
            "{stops}, 117 The shutdown goes on, although the API server has not taken every final status, 117 release"
        )
    );
    assert_eq!(Scene { pods: &[], api_back_at: 102, ..usual() }.play().await, "0 started, 100 close, 102 release");
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_spares_the_later_stages_and_the_next_shutdown_starts_afresh() {
    let cues =
        &[(0, Running), (0, Delay(300)), (100, ShuttingDown), (101, Running), (101, Delay(300)), (200, ShuttingDown)];
    assert_eq!(
        Scene { cues, ..usual() }.play().await,
        "0 started, 100 close, 100 stop web 20s, 101 open, 101 release, 200 close, 200 stop dns 10s, 202 release"
    );
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_goes_on_through_repeats_and_the_loss_of_its_source() {
    let cues =
        &[(0, Running), (0, Delay(300)), (100, ShuttingDown), (101, Trouble), (102, ShuttingDown), (200, ShuttingDown)];
    assert_eq!(Scene { cues, ..usual() }.play().await, usual().play().await);
}

#[tokio::test(start_paused = true)]
async fn too_short_a_delay_is_warned_of_and_shared_among_the_stages() {
    let cues = &[(0, Running), (0, Delay(7)), (100, ShuttingDown)];
    assert_eq!(
        Scene { cues, pods: &[("web", 0, 4), ("dns", 1000, 2)], ..usual() }.play().await,
        "0 started, 0 A shutdown would wait for pods only 7s, not 30s, \
         100 close, 100 stop web 4s, 104 stop dns 2s, 106 release"
    );
}

#[tokio::test(start_paused = true)]
async fn a_delay_that_only_just_fits_still_leaves_time_for_the_last_statuses() {
    let cues = &[(0, Running), (0, Delay(30)), (100, ShuttingDown)];
    assert_eq!(
        Scene { stages: &[(0, 30)], pods: &[("web", 0, 3)], cues, ..usual() }.play().await,
        "0 started, 100 close, 100 stop web 29s, 103 release"
    );
}

#[tokio::test(start_paused = true)]
async fn trouble_is_told_once_for_each_outage_and_costs_no_lock() {
    let cues =
        &[(0, Trouble), (1, Trouble), (2, Running), (2, Delay(300)), (3, Trouble), (4, Trouble), (5, Delay(300))];
    let warning = "A shutdown would not wait for pods: no bus";
    assert_eq!(Scene { cues, ..usual() }.play().await, format!("0 {warning}, 0 started, 3 {warning}, 5 release"));
}

#[tokio::test(start_paused = true)]
async fn a_silent_source_does_not_keep_the_node_from_starting() {
    assert_eq!(Scene { cues: &[(50, Running)], ..usual() }.play().await, "1 started");
}

#[tokio::test(start_paused = true)]
async fn a_node_that_starts_in_a_shutdown_is_never_open_and_keeps_the_order() {
    let scene = |pods_known_at| Scene { cues: &[(0, ShuttingDown)], pods_known_at, ..usual() };
    assert_eq!(scene(1).play().await, "0 close, 0 started, 1 stop web 20s, 4 stop dns 10s");
    assert_eq!(scene(60).play().await, "0 close, 0 started, 60 stop web 20s, 63 stop dns 10s");
}
