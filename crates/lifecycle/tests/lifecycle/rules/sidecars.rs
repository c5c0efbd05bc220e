//! Whatever is done for an app, or counted of it, is also of a sidecar. The app `other` never gets its image.

rules! {
    both_back_off_alike: ["app it; app other", "sidecar it; app other"], "
        find other: hang
        go        => start it
        exit it 0 => start it
        exit it 1
        wait 10s  => 10s start it
        exit it 1
        is it     => CrashLoopBackOff restarts=2
        wait 620s => 20s start it
        exit it 1 => start it
        kept      => 1 sandboxes, 2 runs";

    both_are_stopped_by_a_probe_within_its_own_grace_period: [
        "app it startup.failureThreshold=2 startup.grace=5; app other",
        "app it liveness.failureThreshold=2 liveness.grace=5; app other",
        "sidecar it startup.failureThreshold=2 startup.grace=5; app other",
        "sidecar it liveness.failureThreshold=2 liveness.grace=5; app other",
    ], "
        find other: hang
        startup it: fail
        liveness it: fail
        go       => start it
        wait 25s => 20s signal it, 25s kill it, 25s start it";

    both_decide_the_pods_readiness: [
        "app it startup readiness.failureThreshold=1; app main",
        "sidecar it startup readiness.failureThreshold=1; app main",
    ], "
        go              => start it, start main
        condition Ready => True
        readiness it: fail
        wait 10s
        condition Ready => False ContainersNotReady containers with unready status: [it]";

    both_run_their_hooks_and_take_a_new_image: [
        "app it postStart preStop; app other",
        "sidecar it postStart preStop; app other",
    ], "
        find other: hang
        postStart it: ok
        preStop it: ok
        go          => start it, postStart it
        image it v2 => preStop it, signal it
        exit it 0   => start it, postStart it
        is it       => running ready restarts=1";

    both_are_resized_in_place_or_by_a_restart: [
        r#"app it resizePolicy=[{"resourceName":"memory","restartPolicy":"RestartContainer"}]; app other"#,
        r#"sidecar it resizePolicy=[{"resourceName":"memory","restartPolicy":"RestartContainer"}]; app other"#,
    ], "
        show resize resize-pod
        find other: hang
        go                                 => start it
        set it resources.limits.cpu=2m     => resize it, resize-pod
        set it resources.limits.memory=1Mi => signal it
        exit it 0                          => resize-pod, start it";

    a_host_port_of_either_is_free_before_the_pod_has_finished: [
        r#"app it ports=[{"containerPort":80,"hostPort":80}]; app other"#,
        r#"sidecar it ports=[{"containerPort":80,"hostPort":80}]; app other"#,
    ], "
        find other: hang
        stop-sandbox: hang
        go        => start it
        evict     => signal it
        exit it 0
        stage     => Stopping
        stop-sandbox: ok
        phase     => Failed Evicted";
}
