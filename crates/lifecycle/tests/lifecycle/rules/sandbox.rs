//! What follows the death of a sandbox.

rules! {
    everything_starts_again_in_order_in_a_new_sandbox: "init a; sidecar side; app main", "
        go           => start a
        exit a 0     => start side
        wait 1s      => 200ms start main
        show start-sandbox stop-sandbox remove-sandbox
        sandbox-dies => stop-sandbox, start-sandbox, start a
        was main     => ContainerStatusUnknown 137
        status podIP => 10.0.0.2
        image side v2
        exit a 0     => start side
        wait 1s      => 200ms start main
        is main      => running ready restarts=1
        status initContainerStatuses/1/image => v2
        events SandboxChanged => Normal Pod sandbox changed, it will be killed and re-created.";

    a_pod_is_pending_while_it_initializes_again_but_not_for_a_sidecars_restart: "sidecar side startup; app main", "
        go                    => start side, start main
        startup side: hang
        exit side 1           => start side
        restart
        phase                 => Running
        sandbox-dies          => start side
        phase                 => Pending
        condition Initialized => True
        find main: hang
        startup side: ok
        phase                 => Running";

    a_pod_with_nothing_to_initialize_stays_running: "app main", "
        go => start main
        start-sandbox: hang
        sandbox-dies
        phase => Running";

    a_pod_is_not_ready_from_the_moment_that_its_sandbox_dies: "app main liveness", "
        show liveness
        liveness main: hang
        stop-sandbox: hang
        go           => start main, liveness main
        sandbox-dies => cancel liveness main
        is main      => running
        condition PodReadyToStartContainers => False";

    a_never_pod_in_which_something_had_started_fails: "Never; init a; app main", "
        go           => start a
        show start-sandbox
        sandbox-dies
        phase        => Failed
        is main      => PodInitializing";

    a_never_pod_in_which_nothing_had_started_goes_on: "Never; app main", "
        mount: hang
        show start-sandbox remove-sandbox
        go           => start-sandbox
        sandbox-dies => start-sandbox, remove-sandbox
        mount: ok    => start main";

    an_app_that_had_succeeded_does_not_run_again: "OnFailure; app a; app b", "
        go           => start a, start b
        exit a 0
        sandbox-dies => start b
        is a         => Completed 0";

    an_app_that_could_not_be_created_goes_first_again: "app a; app b", "
        create a: fail
        go           => start b
        create a: hang
        sandbox-dies
        create a: ok => start a, start b";

    a_terminating_pod_gets_no_new_sandbox: "sidecar side; app main", "
        go           => start side
        wait 1s      => 200ms start main
        show start-sandbox
        delete       => signal main
        sandbox-dies
        phase        => Failed
        stage        => Gone";

    a_death_may_be_seen_before_the_start: "app main", "
        show start-sandbox stop-sandbox
        start-sandbox: hang
        go                => start-sandbox
        sandbox-dies
        start-sandbox: ok => stop-sandbox, start-sandbox, start main";

    sandboxes_that_keep_dying_back_off_and_do_not_pile_up: "app main", "
        go           => start main
        show remove-sandbox
        sandbox-dies => start main
        sandbox-dies
        wait 1s      => 500ms start main, 500ms remove-sandbox";
}
