//! Ephemeral containers.

rules! {
    an_ephemeral_container_runs_once_and_decides_nothing: "Always; app main", "
        go              => start main
        debug shell     => start shell
        is shell        => running started
        condition Ready => True
        exit shell 1
        wait 1000s
        is shell        => Error 1
        phase           => Running";

    it_does_not_wait_for_init_containers: "init stuck; app main", "
        go          => start stuck
        debug shell => start shell
        exit shell 0
        exit stuck 0 => start main";

    it_is_stopped_with_the_pod_and_no_sidecar_waits_for_it: "Never; sidecar side; app main", "
        go          => start side
        wait 1s     => 200ms start main
        debug shell => start shell
        exit main 0 => signal side, signal shell
        exit side 0
        phase       => Running
        exit shell 9
        phase       => Succeeded";

    it_does_not_run_again_in_a_new_sandbox: "Always; app main", "
        go           => start main
        debug shell  => start shell
        sandbox-dies => start main
        is shell     => ContainerStatusUnknown 137";

    one_that_is_added_to_a_stopping_pod_never_starts: "app main", "
        go          => start main
        delete      => signal main
        debug shell
        exit main 0
        stage       => Gone";
}
