//! Ending a pod: hooks, signals, the deadline and the final phase.

rules! {
    hooks_start_at_once_and_sidecars_stop_last_in_reverse: "sidecar a preStop; sidecar b preStop; app x preStop; app y", "
        go             => start a
        wait 1s        => 200ms start b, 400ms start x, 400ms start y
        delete         => preStop a, preStop b, preStop x, signal y
        preStop b: ok
        why b          => stopping once x has exited (30s)
        preStop x: ok  => signal x
        exit x 0
        exit y 0       => signal b
        exit b 1
        why a          => running its preStop hook (30s)
        preStop a: ok  => signal a
        exit a 0
        phase          => Succeeded
        is b           => Error 1
        stage          => Gone";

    at_the_deadline_all_are_signalled_and_get_two_seconds: "grace=5; sidecar a; sidecar b; app main", "
        go          => start a
        wait 1s     => 200ms start b, 400ms start main
        kill main: hang
        delete      => signal main
        why main    => signalled to stop (5s)
        wait 10s    => 5s signal a, 5s signal b, 5s kill main, 7s kill a, 7s kill b
        kill main: ok
        phase       => Failed";

    a_hung_hook_runs_for_the_grace_period_and_two_seconds: "grace=6; app main preStop", "
        go          => start main
        delete      => preStop main
        wait 10s    => 6s signal main, 8s kill main, 8s cancel preStop main
        is main     => Error 137";

    a_late_signal_still_gets_two_seconds: "grace=5; app main preStop.sleep.seconds=4", "
        go          => start main
        delete
        wait 10s    => 4s signal main, 6s kill main";

    a_failed_pre_stop_hook_is_only_an_event: "app main preStop", "
        go                       => start main
        preStop main: fail
        delete                   => preStop main, signal main
        events FailedPreStopHook => Warning PreStopHook failed: oops
        events Killing           => Normal Stopping container main
        exit main 0
        phase                    => Succeeded";

    a_killed_sidecar_does_not_decide_the_phase: "grace=5; sidecar side; app main", "
        go          => start side
        wait 1s     => 200ms start main
        delete      => signal main
        exit main 0 => signal side
        wait 5s     => 5s kill side
        is side     => Error 137
        phase       => Succeeded";

    containers_that_never_started_are_not_waited_for: [
        "sidecar early; init block; sidecar late; app main",
        "sidecar early; sidecar block startup; sidecar late; app main",
    ], "
        startup block: fail
        go           => start early
        wait 1s      => 200ms start block
        delete       => signal block
        exit block 0 => signal early
        exit early 0
        phase        => Failed
        stage        => Gone";

    a_container_in_back_off_is_not_waited_for: "app main", "
        go          => start main
        exit main 1 => start main
        exit main 2
        delete
        is main     => Error 2 restarts=1
        was main    => Error 1
        stage       => Gone";

    an_active_deadline_fails_the_pod_whatever_the_exit_code: "activeDeadlineSeconds=100; app main", "
        go             => start main
        update spec.activeDeadlineSeconds=5
        wait 5s        => 5s signal main
        exit main 0
        phase          => Failed DeadlineExceeded
        status message => Pod was active on the node longer than the specified deadline
        condition DisruptionTarget => none";

    an_eviction_for_the_pods_own_limits_fails_it: "app main", "
        go          => start main
        evict       => signal main
        phase       => Running
        exit main 0
        phase       => Failed Evicted
        stage       => Finished
        condition DisruptionTarget => none";

    an_eviction_under_pressure_caps_the_grace_and_is_a_disruption: "app main", "
        go          => start main
        evict 3s    => signal main
        wait 5s     => 3s kill main
        condition DisruptionTarget => True TerminationByKubelet Too big.";

    a_preemption_fails_the_pod: "app main", "
        go          => start main
        preempt     => signal main
        exit main 0
        phase       => Failed Preempting";

    at_shutdown_a_pod_whose_apps_exit_zero_succeeds: "app main", "
        go           => start main
        shutdown 10s => signal main
        exit main 0
        phase        => Succeeded Terminated";

    at_shutdown_a_pod_gets_no_more_than_its_own_grace: "grace=5; app main", "
        go           => start main
        shutdown 10s => signal main
        wait 10s     => 5s kill main
        phase        => Failed Terminated
        condition DisruptionTarget => True TerminationByKubelet Pod was terminated in response to imminent node shutdown.";

    a_rejected_pod_starts_nothing_and_holds_nothing: "app main", "
        show mount start-sandbox find release remove-files
        reject
        phase       => Failed OutOfcpu
        events      => OutOfcpu
        stage       => Finished
        status containerStatuses => none
        delete      => remove-files
        stage       => Gone";

    a_force_delete_still_gives_the_hook_a_second_and_the_signal_two: "app main preStop", "
        go          => start main
        delete 0s   => preStop main
        wait 5s     => 1s signal main, 3s kill main, 3s cancel preStop main";

    a_pod_marked_for_deletion_is_deleted: "app main", "
        go          => start main
        update metadata.deletionTimestamp=2030-01-01T00:00:00Z metadata.deletionGracePeriodSeconds=40 => signal main
        wait 10s
        update metadata.generation=3
        wait 60s    => 30s kill main
        stage       => Gone";

    the_deadline_moves_only_earlier_and_at_once: "grace=45; app main", "
        go          => start main
        delete      => signal main
        wait 10s
        delete 100s
        why main    => signalled to stop (35s)
        delete 2s
        wait 5s     => 2s kill main";

    a_delete_shortens_a_stop_that_was_under_way: "app main", "
        go            => start main
        image main v2 => signal main
        delete 3s
        wait 5s       => 3s kill main
        stage         => Gone";

    an_absurd_grace_period_is_waited_out: "grace=9223372036854775807; app main", "
        go          => start main
        delete      => signal main
        delete 18446744073709551615s
        wait 100000s
        delete 1s
        wait 1s     => 1s kill main";

    a_new_image_during_termination_restarts_nothing: "sidecar side; app main", "
        go            => start side
        wait 1s       => 200ms start main
        delete        => signal main
        image side v2
        image main v2
        exit side 1   => start side
        status initContainerStatuses/0/image => v1
        exit main 0   => signal side";

    a_terminating_pods_status_and_readiness_stay_current: "app quick; app slow readiness.failureThreshold=1", "
        go           => start quick, start slow
        delete       => signal quick, signal slow
        exit quick 0
        is quick     => Completed 0
        is slow      => running ready
        readiness slow: fail
        wait 10s
        is slow      => running started";

    a_sidecar_that_exits_before_its_turn_is_restarted: "sidecar side preStop; app main", "
        go               => start side
        wait 1s          => 200ms start main
        preStop side: ok
        delete           => preStop side, signal main
        exit side 0      => start side
        exit main 0      => preStop side, signal side
        exit side 0
        stage            => Gone";

    a_sidecar_is_probed_and_restarted_while_an_apps_hook_runs: "sidecar side liveness.failureThreshold=1; app main preStop", "
        go          => start side
        wait 1s     => 200ms start main
        delete      => preStop main
        liveness side: fail
        wait 10s    => 9s signal side
        exit side 1 => start side";

    a_sidecar_is_not_restarted_past_the_deadline: "grace=5; sidecar side; app main preStop", "
        go          => start side
        wait 1s     => 200ms start main
        delete      => preStop main
        exit side 1 => start side
        exit side 1
        kill main: hang
        wait 20s    => 5s signal main, 7s kill main
        is side     => Error 1 restarts=1";

    failed_signals_and_clean_ups_are_retried: "app main", "
        show stop-sandbox release remove-sandbox remove-files
        signal main: fail
        stop-sandbox: fail
        go          => start main
        delete      => signal main
        wait 1s     => 500ms signal main
        exit main 0 => stop-sandbox, release
        phase       => Succeeded
        stage       => Releasing
        stop-sandbox: ok
        wait 1s     => 500ms stop-sandbox, 500ms remove-sandbox, 500ms remove-files
        stage       => Gone";

    a_pod_with_a_host_port_is_not_finished_until_the_port_is_free:
    "Never; app main ports=[{\"containerPort\":80,\"hostPort\":80}]", "
        stop-sandbox: hang
        go          => start main
        exit main 0
        phase       => Running
        stop-sandbox: ok
        phase       => Succeeded";
}
