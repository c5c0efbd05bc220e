//! What the status says.

rules! {
    conditions_follow_the_pod_through_its_life: "Never; init a; sidecar side; app main readiness", "
        mount: hang
        readiness main: hang
        go
        condition PodScheduled              => True
        condition PodReadyToStartContainers => False
        mount: ok                           => start a
        condition PodReadyToStartContainers => True
        condition Initialized => False ContainersNotInitialized containers with incomplete status: [a side]
        condition Ready       => False ContainersNotReady containers with unready status: [side main]
        exit a 0              => start side
        wait 1s               => 200ms start main
        condition Initialized => True
        condition ContainersReady => False ContainersNotReady containers with unready status: [main]
        readiness main: ok
        condition Ready       => True
        exit main 0           => signal side
        exit side 0
        condition Initialized => True PodCompleted
        condition Ready       => False PodCompleted
        condition PodReadyToStartContainers => False";

    a_final_phase_is_final: "Never; app main", "
        go          => start main
        exit main 0
        evict
        image main v2
        delete
        phase       => Succeeded
        is main     => Completed 0";

    a_failed_pod_is_not_ready: "Never; app main", "
        go              => start main
        exit main 1
        condition Ready => False PodFailed";

    an_app_that_never_ran_has_not_succeeded: "app main", "
        mount: hang
        go
        is main     => ContainerCreating
        delete
        phase       => Failed
        is main     => ContainerStatusUnknown 137
        status containerStatuses/0/state/terminated/finishedAt => none";

    a_container_with_a_finish_time_has_a_start_time: "Never; app main", "
        start main: fail
        mount: hang
        go
        wait 7s
        mount: ok   => start main, kill main
        status containerStatuses/0/state/terminated/startedAt  => 1970-01-01T00:00:07Z
        status containerStatuses/0/state/terminated/finishedAt => 1970-01-01T00:00:07Z
        status containerStatuses/0/state/terminated/message    => oops";

    a_transition_time_moves_only_with_its_condition: "app main readiness.initialDelaySeconds=3", "
        go                       => start main
        wait 100s
        update metadata.generation=2
        status conditions/2/type => Ready
        status conditions/2/lastTransitionTime => 1970-01-01T00:00:03Z
        status startTime         => 1970-01-01T00:00:00Z";

    observed_generation_follows_the_pod: "app main", "
        go                        => start main
        update metadata.generation=500
        status observedGeneration => 500
        status conditions/0/observedGeneration => 500
        status conditions/4/observedGeneration => 500";

    a_readiness_gate_holds_back_ready: "readinessGates=[{\"conditionType\":\"gate\"}]; app main", r#"
        go                        => start main
        condition ContainersReady => True
        condition Ready => False ReadinessGatesNotReady corresponding condition of pod readiness gate "gate" does not exist.
        update status.conditions=[{"type":"gate","status":"False"}]
        condition Ready => False ReadinessGatesNotReady the status of pod readiness gate "gate" is not "True", but False
        update status.conditions=[{"type":"gate","status":"True"}]
        condition Ready => True"#;

    what_others_wrote_is_kept: "app main", r#"
        go                => start main
        update status.qosClass=Burstable status.conditions=[{"type":"theirs","status":"True"},{"type":"Ready","status":"False"}]
        condition theirs  => True
        condition Ready   => True
        status qosClass   => Burstable
        update status.conditions=[{"type":"PodScheduled","status":"True","lastTransitionTime":"1969-01-01T00:00:00Z"}]
        status conditions/4/lastTransitionTime => 1969-01-01T00:00:00Z"#;

    a_pod_on_the_hosts_network_has_its_address: "hostNetwork=true; app main", r#"
        go            => start main
        status hostIP => 192.0.2.1
        status podIPs => [{"ip":"192.0.2.1"}]"#;

    a_running_container_shows_what_it_runs_with:
    r#"app main resources.requests.cpu=100m volumeMounts=[{"name":"v","mountPath":"/v","readOnly":true}]"#, r#"
        go => start main
        status containerStatuses/0/containerID        => test://main-0-Ticket(4)
        status containerStatuses/0/resources          => {"requests":{"cpu":"100m"}}
        status containerStatuses/0/allocatedResources => {"cpu":"100m"}
        status containerStatuses/0/volumeMounts/0/recursiveReadOnly => Disabled"#;
}
