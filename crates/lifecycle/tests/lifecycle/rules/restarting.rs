//! Restart policies, back-off and new images.

rules! {
    always_restarts_an_app_on_any_exit: "Always; app a; app b", "
        go          => start a, start b
        exit a 0    => start a
        exit b 1    => start b
        is b        => running ready restarts=1
        was b       => Error 1";

    on_failure_restarts_an_app_until_it_succeeds: "OnFailure; app main", "
        go          => start main
        exit main 1 => start main
        exit main 0
        phase       => Succeeded
        is main     => Completed 0 restarts=1
        was main    => Error 1";

    never_restarts_no_app: "Never; app a; app b", "
        go          => start a, start b
        exit a 1
        wait 1000s
        phase       => Running
        exit b 0
        phase       => Failed";

    a_sidecar_restarts_on_any_exit_under_any_policy: [
        "Always; sidecar side; init a; app main",
        "OnFailure; sidecar side; init a; app main",
        "Never; sidecar side; init a; app main",
    ], "
        go          => start side
        wait 1s     => 200ms start a
        exit side 0 => start side
        exit side 1
        exit a 0    => start main
        wait 10s    => 10s start side
        phase       => Running";

    back_off_doubles_from_ten_seconds_to_five_minutes: "app main", "
        go          => start main
        exit main 1 => start main
        exit main 1
        why main    => backing off for 10s before it restarts (10s)
        wait 10s    => 10s start main
        exit main 1
        wait 20s    => 20s start main
        exit main 1
        wait 40s    => 40s start main
        exit main 1
        status containerStatuses/0/state/waiting/message => back-off 1m20s restarting failed container=main pod=pod_ns(uid)
        phase       => Running
        wait 80s    => 80s start main
        exit main 1
        wait 160s   => 160s start main
        exit main 1
        wait 300s   => 300s start main
        exit main 1
        wait 300s   => 300s start main";

    back_off_is_forgotten_after_ten_minutes_of_running: "app main", "
        go          => start main
        exit main 1 => start main
        wait 599s
        exit main 1
        wait 610s   => 10s start main
        exit main 1 => start main";

    a_finished_init_container_never_runs_again: "init a; app main", "
        go          => start a
        exit a 0    => start main
        exit main 1 => start main
        image a v2
        wait 1000s
        status initContainerStatuses/0/image => v1";

    a_running_init_container_keeps_its_image_and_a_failing_one_takes_the_new: "init a; app main", "
        go          => start a
        image a v2
        exit a 1    => start a
        exit a 1
        image a v3  => start a
        status initContainerStatuses/0/image => v3";

    a_new_image_restarts_that_container_alone: [
        "Always; sidecar side postStart; app a preStop; app b",
        "OnFailure; sidecar side postStart; app a preStop; app b",
        "Never; sidecar side postStart; app a preStop; app b",
    ], "
        postStart side: ok
        go             => start side, postStart side, start a, start b
        image a v2     => preStop a
        events Killing => Normal Container a definition changed, will be restarted
        status containerStatuses/0/image => v1
        preStop a: ok  => signal a
        exit a 0       => start a
        status containerStatuses/0/image => v2
        image side v2  => signal side
        wait 60s       => 30s kill side, 30s start side, 30s postStart side";

    a_new_image_resets_back_off: "app main", "
        go            => start main
        exit main 1   => start main
        exit main 1
        image main v2 => start main
        exit main 1   => start main";

    a_new_image_restarts_a_sidecar_while_a_later_init_container_runs: "sidecar side; init a; app main", "
        go            => start side
        wait 1s       => 200ms start a
        image side v2 => signal side
        exit side 0   => start side
        is a          => running started
        phase         => Pending";

    a_new_image_restarts_a_sidecar_that_is_failing_its_probe: "sidecar side startup.failureThreshold=99; app main", "
        startup side: fail
        go            => start side
        wait 30s
        image side v2 => signal side
        startup side: ok
        exit side 0   => start side, start main";

    a_new_image_does_not_revive_an_app_that_is_done: "Never; app a; app b", "
        go          => start a, start b
        exit a 0
        image a v2
        is a        => Completed 0";

    when_the_apps_are_done_the_sidecars_stop_and_then_the_sandbox: "OnFailure; sidecar side; app main", "
        go          => start side
        wait 1s     => 200ms start main
        show start-sandbox stop-sandbox release remove-sandbox remove-files
        exit main 0 => signal side
        phase       => Running
        exit side 1 => stop-sandbox, release
        phase       => Succeeded
        stage       => Finished
        sandbox-dies
        wait 1000s
        delete      => remove-sandbox, remove-files
        stage       => Gone";

    only_the_previous_run_is_kept: "app main", "
        show remove
        go          => start main
        exit main 1 => start main
        exit main 1
        wait 10s    => 10s start main, 10s remove main#0
        exit main 1
        wait 20s    => 20s start main, 20s remove main#1";
}
