//! A node that starts anew, and one that holds a pod back.

rules! {
    what_runs_is_left_running_and_ready: "init setup; sidecar side startup; app main readiness postStart", "
        postStart main: ok
        go              => start setup
        exit setup 0    => start side, start main, postStart main
        wait 5s
        readiness main: hang
        startup side: hang
        restart
        is setup        => Completed 0
        is side         => running ready
        is main         => running ready
        condition Ready => True
        status conditions/2/lastTransitionTime => 1970-01-01T00:00:00Z
        exit main 1     => start main, postStart main";

    a_hook_that_was_in_flight_runs_again: "app a postStart; app b", "
        go              => start a, postStart a
        restart         => postStart a
        postStart a: ok => start b";

    initialization_goes_on_where_it_was: "init a; init b; app main", "
        go       => start a
        exit a 0 => start b
        restart
        exit b 0 => start main";

    a_container_that_was_created_is_started: "app main", "
        start main: hang
        go      => start main
        show create
        restart => start main";

    an_init_container_that_the_runtime_has_lost_stays_finished: "init a; app main", "
        go                   => start a
        exit a 0             => start main
        restart forgetting a
        is a                 => Completed 0
        exit main 1          => start main";

    a_running_container_that_the_runtime_has_lost_has_ended: "app main", "
        go                      => start main
        restart forgetting main => start main
        is main                 => running ready restarts=1
        was main                => ContainerStatusUnknown 137";

    a_back_off_is_served_out: "app main", "
        go          => start main
        exit main 1 => start main
        exit main 1
        wait 4s
        restart
        is main     => CrashLoopBackOff restarts=1
        wait 10s    => 6s start main";

    a_finished_pod_stays_as_it_was: "Always; app main", "
        go          => start main
        evict       => signal main
        exit main 0
        restart
        phase       => Failed Evicted
        stage       => Finished
        reboot
        phase       => Failed Evicted
        delete
        stage       => Gone";

    a_pod_that_a_controller_has_failed_is_stopped: "Always; app main", "
        go              => start main
        give-up         => signal main
        condition Ready => False PodFailed
        exit main 0
        is main         => Completed 0
        phase           => Failed NodeLost";

    the_active_deadline_counts_from_the_first_start: "activeDeadlineSeconds=10; app main", "
        go      => start main
        wait 7s
        restart
        wait 4s => 3s signal main";

    a_grace_period_is_not_renewed: "app main", "
        go               => start main
        stamp 30s        => signal main
        wait 20s
        restart unmarked => signal main
        wait 20s         => 11s kill main";

    a_stop_goes_on_where_it_was: "grace=30; app done preStop; app hung preStop", "
        preStop done: ok
        go          => start done, start hung
        evict       => preStop done, preStop hung, signal done
        wait 20s
        restart     => signal done, preStop hung
        exit done 0
        wait 20s    => 10s signal hung, 12s kill hung, 12s cancel preStop hung
        phase       => Failed Evicted";

    a_run_that_was_stopped_for_its_health_is_restarted_whatever_its_exit: "OnFailure; app main liveness", "
        liveness main: fail
        go                 => start main
        wait 30s           => 30s signal main
        down
        exit main 0
        restart            => start main";

    only_restarts_in_a_row_count_toward_a_back_off: "app main", "
        go          => start main
        exit main 1 => start main
        wait 600s
        exit main 1 => start main
        restart
        exit main 1
        restart
        wait 15s    => 10s start main";

    a_new_image_does_not_revive_an_app_that_is_done: "Never; app done; app main", "
        go            => start done, start main
        exit done 0
        image done v2
        restart
        is done       => Completed 0";

    an_init_container_of_which_nothing_is_known_had_succeeded: "Always; init a; app main", "
        go                         => start a
        exit a 0                   => start main
        restart blind forgetting a
        is a                       => Completed 0
        is main                    => running ready";

    after_a_reboot_the_pod_initializes_again: "OnFailure; init setup; app done; app main", "
        go           => start setup
        exit setup 0 => start done, start main
        exit done 0
        wait 5s
        reboot       => start setup
        restart
        exit setup 0 => start main
        is main      => running ready restarts=1";

    after_a_reboot_a_pod_that_never_restarts_has_failed: "Never; app main", "
        go     => start main
        reboot
        phase  => Failed";

    after_a_reboot_a_run_that_was_in_its_post_start_hook_has_ended: "app main postStart", "
        go          => start main, postStart main
        exit main 1 => cancel postStart main, start main, postStart main
        reboot      => start main, postStart main
        is main     => ContainerCreating restarts=2
        was main    => ContainerStatusUnknown 137";

    a_run_of_the_last_boot_is_not_taken_for_one_of_this_sandbox: "init a; init b; app main", "
        go               => start a
        exit a 0         => start b
        reboot           => start a
        down
        exit a 1
        restart unmarked
        is a             => CrashLoopBackOff restarts=1";

    after_a_reboot_an_app_that_was_to_be_restarted_is: "OnFailure; app main liveness.failureThreshold=1", "
        liveness main: fail
        go              => start main
        wait 10s        => 10s signal main
        find main: hang
        exit main 0
        reboot
        find main: ok   => start main";

    an_older_minkes_marks_keep_a_stop_and_a_back_off: "grace=30; app done preStop; app hung preStop; app crashing", "
        preStop done: ok
        go              => start done, start hung, start crashing
        exit crashing 1 => start crashing
        exit crashing 1
        wait 4s
        restart older
        wait 6s         => 6s start crashing
        evict           => preStop done, preStop hung, signal crashing, signal done
        exit crashing 0
        wait 20s
        restart older   => signal done, preStop hung
        wait 20s        => 10s kill done, 10s signal hung, 12s kill hung, 12s cancel preStop hung
        phase           => Failed Evicted";

    a_delete_made_while_the_node_is_down_gets_its_whole_grace_period: "grace=30; app main preStop", "
        go       => start main
        down
        stamp 30s
        wait 100s
        restart  => preStop main
        wait 30s => 30s signal main";

    a_restarted_sidecar_keeps_its_image_and_its_hook_waits_for_its_turn: "sidecar side startup preStop; app main", "
        preStop side: ok
        go          => start side, start main
        delete      => preStop side, signal main
        image side v2
        exit side 1 => start side
        restart     => signal main
        exit side 1
        wait 10s    => 10s start side
        status initContainerStatuses/0/image => v1
        exit main 0 => preStop side, signal side";

    a_start_that_failed_stays_as_it_was_shown: "Never; app failed; app main", "
        start failed: fail
        go        => start failed, kill failed, start main
        restart
        is failed => StartError 128";

    a_resize_goes_on_and_its_conditions_keep_their_times: "app a resources.limits.cpu=1m", "
        show resize-pod
        resize-pod: hang
        go                            => start a
        set a resources.limits.cpu=2m => resize-pod
        defer
        wait 5s
        restart                       => resize-pod
        condition PodResizePending    => True Deferred full
        status conditions/0/lastTransitionTime => 1970-01-01T00:00:00Z
        status conditions/1/lastTransitionTime => 1970-01-01T00:00:00Z
        resize-pod: ok
        condition PodResizeInProgress => none";

    a_pod_that_is_held_gets_no_sandbox_and_can_be_deleted: "app main", "
        show start-sandbox
        hold
        wait 100s
        why main => waiting for the pod's sandbox: no network
        delete
        stage    => Gone";

    a_pod_that_is_let_go_starts_at_once_and_a_later_hold_leaves_it_alone: "app main", "
        hold
        let-go      => start main
        hold
        exit main 1 => start main";
}
