//! A wall clock that is set wrong, a year ahead and then a year behind, decides nothing.

rules! {
    the_active_deadline_does_not_move: "activeDeadlineSeconds=10; app main", "
        go       => start main
        wait 3s
        clock 1
        restart
        wait 3s
        clock -2
        restart
        wait 5s  => 4s signal main
        status startTime => 1970-01-01T00:00:00Z";

    a_deletions_deadline_does_not_move: "grace=30; app main", "
        go        => start main
        stamp 30s => signal main
        wait 10s
        clock 1
        restart   => signal main
        wait 10s
        clock -2
        restart   => signal main
        wait 20s  => 10s kill main";

    a_back_off_is_neither_cut_nor_renewed_nor_wiped: "app main", "
        go          => start main
        exit main 1 => start main
        clock 1
        exit main 1
        wait 3s
        clock 1
        restart
        wait 3s
        clock -3
        restart
        wait 4s     => 4s start main
        clock 1
        restart
        exit main 1
        wait 20s    => 20s start main";

    a_probes_initial_delay_does_not_move: "app main liveness.initialDelaySeconds=10", "
        show liveness
        go       => start main
        wait 3s
        clock 1
        restart
        wait 3s
        clock -2
        restart
        wait 5s  => 4s liveness main";

    an_exit_after_a_failed_probe_is_a_failure: "OnFailure; app main liveness.failureThreshold=1", "
        liveness main: fail
        go          => start main
        wait 10s    => 10s signal main
        clock -1
        exit main 0 => start main
        wait 10s    => 10s signal main
        down
        exit main 0
        clock 1
        restart
        is main     => CrashLoopBackOff restarts=1";
}
