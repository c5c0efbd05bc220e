//! When probes run, and what their results do.

rules! {
    the_first_probe_is_due_when_its_delay_ends: "app main liveness.initialDelaySeconds=3 liveness.periodSeconds=5", "
        show liveness
        go          => start main
        wait 15s    => 3s liveness main, 8s liveness main, 13s liveness main";

    readiness_is_retried_quickly_until_it_first_passes: "app main readiness.periodSeconds=1", "
        show readiness
        readiness main: fail
        go          => start main, readiness main
        wait 200ms  => 25ms readiness main, 75ms readiness main, 175ms readiness main
        why main    => waiting for its readiness probe to pass (175ms)
        readiness main: ok
        wait 175ms  => 175ms readiness main
        is main     => running ready
        events      => Pulled Created Started
        readiness main: fail
        wait 2s     => 1s readiness main, 2s readiness main";

    extra_tries_end_when_their_gap_reaches_the_period: "app main readiness.periodSeconds=1", "
        readiness main: fail
        go          => start main
        wait 900ms
        show readiness
        wait 3s     => 100ms readiness main, 1.1s readiness main, 2.1s readiness main";

    extra_tries_count_toward_no_threshold: "app main startup.initialDelaySeconds=2 startup.failureThreshold=3", "
        startup main: fail
        go               => start main
        wait 30s         => 22s signal main
        events Unhealthy => Warning Startup probe failed: oops, Warning Startup probe failed: oops, Warning Startup probe failed: oops";

    a_failure_in_the_first_second_does_not_count: [
        "app main startup.failureThreshold=1 startup.periodSeconds=1",
        "app main liveness.failureThreshold=1 liveness.periodSeconds=1",
    ], "
        startup main: fail
        liveness main: fail
        go          => start main
        wait 5s     => 1s signal main";

    readiness_follows_its_thresholds: "app main readiness.successThreshold=2 readiness.failureThreshold=2", "
        go          => start main
        is main     => running started
        wait 10s
        is main     => running ready
        readiness main: fail
        wait 10s
        is main     => running ready
        wait 10s
        is main     => running started
        wait 1000s";

    a_success_ends_a_run_of_failures: "app main liveness.failureThreshold=2", "
        liveness main: fail
        go          => start main
        wait 10s
        liveness main: warn
        wait 10s
        events ProbeWarning => Warning Liveness probe warning: hmm
        liveness main: fail
        wait 30s    => 20s signal main";

    liveness_and_readiness_wait_for_the_startup_probe: "app main startup liveness readiness", "
        show startup liveness readiness
        startup main: hang
        go               => start main, startup main
        wait 60s
        is main          => running
        startup main: ok => liveness main, readiness main
        wait 10s         => 10s liveness main, 10s readiness main";

    results_belong_to_one_run: "app main readiness liveness.failureThreshold=2", "
        liveness main: fail
        go          => start main
        wait 15s
        is main     => running ready
        show readiness
        readiness main: hang
        exit main 1 => start main, readiness main
        repeat
        is main     => running started restarts=1
        wait 19s";

    a_failed_probe_runs_pre_stop_and_stops_with_its_own_grace: [
        "app main preStop startup.failureThreshold=1 startup.grace=5",
        "app main preStop liveness.failureThreshold=1 liveness.grace=5",
    ], "
        startup main: fail
        liveness main: fail
        go               => start main
        wait 10s         => 10s preStop main
        preStop main: ok => signal main
        wait 5s          => 5s kill main, 5s start main";

    on_failure_restarts_an_unhealthy_app_even_if_it_exits_zero: "OnFailure; app main liveness.failureThreshold=1", "
        liveness main: fail
        go             => start main
        wait 10s       => 10s signal main
        events Killing => Normal Container main failed liveness probe, will be restarted
        exit main 0    => start main";

    a_sidecar_that_keeps_failing_its_startup_probe_holds_back_the_rest: "sidecar side startup.failureThreshold=1; app main", "
        startup side: fail
        go          => start side
        wait 10s    => 10s signal side
        exit side 0 => start side
        wait 10s    => 10s signal side
        is main     => PodInitializing";

    a_sidecar_that_fails_liveness_holds_back_nothing: "sidecar side liveness.failureThreshold=1; init a; app main", "
        liveness side: fail
        go          => start side
        wait 10s    => 200ms start a, 10s signal side
        exit a 0    => start main";

    a_container_being_stopped_is_probed_for_readiness_and_not_liveness: "app main preStop liveness readiness", "
        liveness main: hang
        go          => start main
        show liveness readiness
        delete      => cancel liveness main, preStop main
        wait 20s    => 10s readiness main, 20s readiness main";

    a_runtime_that_does_not_answer_is_not_a_failure: "app main liveness.failureThreshold=1 readiness.failureThreshold=1", "
        go          => start main
        liveness main: unanswered
        readiness main: unanswered
        wait 1000s
        is main     => running ready";

    absurd_timings_neither_overflow_nor_fire: [
        "app main startup.initialDelaySeconds=2147483647 startup.periodSeconds=2147483647",
        "app main liveness.periodSeconds=-1 liveness.initialDelaySeconds=-5 liveness.failureThreshold=2147483647",
        "app main postStart.sleep.seconds=9223372036854775807",
        "activeDeadlineSeconds=9223372036854775807; app main",
    ], "
        liveness main: fail
        go          => start main
        wait 10000s";
}
