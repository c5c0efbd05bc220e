//! The order in which containers start, and what holds them back.

rules! {
    volumes_sandbox_and_the_first_image_are_prepared_side_by_side: "init a; app main", "
        show mount start-sandbox find create
        mount: hang
        start-sandbox: hang
        go                => find a, start-sandbox, mount
        why a             => waiting for the pod's sandbox
        start-sandbox: ok
        why a             => waiting for the pod's volumes
        mount: ok         => create a, start a
        events            => Pulled Created Started";

    init_containers_run_one_by_one_before_the_apps: "Never; init a; init b; app main", "
        go          => start a
        why main    => waiting for a
        wait 60s
        exit a 0    => start b
        phase       => Pending
        exit b 0    => start main
        phase       => Running";

    a_plain_sidecar_gets_a_head_start: "init a; sidecar one; init b; sidecar two; app main", "
        go          => start a
        exit a 0    => start one
        wait 1s     => 200ms start b
        exit b 0    => start two
        wait 1s     => 200ms start main";

    a_sidecar_that_exits_during_its_head_start_gets_another: "sidecar side; app main", "
        go          => start side
        wait 150ms
        exit side 0 => start side
        wait 1s     => 200ms start main";

    a_sidecar_with_a_post_start_hook_has_started_when_it_returns: "sidecar side postStart; app main", "
        go                 => start side, postStart side
        postStart side: ok => start main";

    a_sidecar_must_pass_its_hook_and_then_its_startup_probe: "sidecar side postStart startup; app main", "
        show startup
        startup side: hang
        go                 => start side, postStart side
        wait 5s
        postStart side: ok => startup side
        why side           => waiting for its startup probe to pass
        startup side: ok   => start main";

    a_sidecar_need_not_be_ready: "sidecar side readiness; app main", "
        readiness side: fail
        go          => start side
        wait 1s     => 200ms start main";

    apps_start_in_order_though_their_images_come_side_by_side: "app a; app b", "
        find a: absent
        find b: absent
        pull a: hang
        go          => pull a, pull b
        why a       => pulling image v1
        why b       => waiting for a
        pull a: ok  => start a, start b";

    a_post_start_hook_holds_back_the_next_app: "app a postStart; app b", "
        go              => start a, postStart a
        wait 60s
        is a            => ContainerCreating
        why a           => running its postStart hook
        postStart a: ok => start b
        is a            => running ready";

    a_sleep_hook_is_a_timer: "app a postStart.sleep.seconds=3; app b", "
        go          => start a
        why a       => running its postStart hook (3s)
        wait 10s    => 3s start b";

    a_failed_post_start_hook_stops_the_container: "Never; app a postStart preStop; app b", "
        go                         => start a, postStart a
        postStart a: fail          => preStop a, start b
        is a                       => PostStartHookError
        events FailedPostStartHook => Warning PostStartHook failed: oops
        preStop a: ok              => signal a
        exit a 7
        is a                       => Error 7";

    a_failed_init_container_fails_a_never_pod: "Never; sidecar early; init a; sidecar late; app main", "
        go           => start early
        wait 1s      => 200ms start a
        exit a 1     => signal early
        exit early 0
        phase        => Failed
        is late      => PodInitializing
        is main      => PodInitializing";

    a_failed_init_container_is_otherwise_retried:
    ["Always; sidecar early; init a; app main", "OnFailure; sidecar early; init a; app main"], "
        go          => start early
        wait 1s     => 200ms start a
        exit a 1    => start a
        exit a 1
        phase       => Pending
        is a        => CrashLoopBackOff restarts=1
        is early    => running ready
        wait 60s    => 10s start a
        exit a 0    => start main";

    an_image_that_cannot_be_pulled_holds_back_what_follows: ["init a; app main", "sidecar a; app main"], "
        find a: absent
        pull a: fail
        go             => pull a
        is a           => ErrImagePull
        wait 5s
        is a           => ImagePullBackOff
        events         => Pulling Failed BackOff
        wait 1000s     => 5s pull a, 25s pull a, 65s pull a, 145s pull a, 305s pull a, 605s pull a, 905s pull a
        phase          => Pending
        is main        => PodInitializing";

    a_volumes_image_is_pulled_by_its_own_policy_and_only_for_those_that_mount_it:
    r#"volumes=[{"name":"v","image":{"reference":"data","pullPolicy":"Always"}}]; app a volumeMounts=[{"name":"v","mountPath":"/v"}]; app b"#, r#"
        pull a: fail
        go             => pull a, start b
        is a           => ErrImagePull
        wait 5s
        is a           => ImagePullBackOff
        events BackOff => Normal Back-off pulling image "data"
        pull a: hang
        wait 5s        => 5s pull a
        why a          => pulling image data
        pull a: ok     => start a
        exit a 1       => pull a, start a"#;

    an_app_that_cannot_be_pulled_does_not_hold_back_the_next: "app a imagePullPolicy=Always; app b", "
        pull a: fail
        go          => pull a, start b
        phase       => Pending
        pull a: ok
        wait 10s    => 10s pull a, 10s start a
        phase       => Running";

    an_app_whose_secret_is_missing_does_not_hold_back_the_next: "app a; app b", "
        create a: misconfigured
        go            => start b
        is a          => CreateContainerConfigError
        why a         => CreateContainerConfigError: oops (500ms)
        events Failed => Warning Error: oops";

    a_failed_create_is_retried: "Never; app main", "
        create main: fail
        go
        is main     => CreateContainerError
        create main: ok
        wait 1s     => 500ms start main
        is main     => running ready";

    an_image_that_may_not_be_pulled_is_awaited: "app main imagePullPolicy=Never", "
        find main: absent
        go
        is main     => ErrImageNeverPull
        events      => ErrImageNeverPull
        find main: ok
        wait 1s     => 500ms start main";

    an_invalid_image_name_waits_for_a_new_one: "app main", "
        show find
        find main: invalid
        go            => find main
        wait 1000s
        why main      => InvalidImageName: Failed to apply default image tag \"v1\": oops
        find main: ok
        image main v2 => find main, start main";

    a_failed_look_up_is_not_taken_for_an_absent_image: "app main", "
        find main: fail
        go
        is main     => ImageInspectError
        events      => InspectFailed";

    a_failed_start_is_a_start_error: "Never; app main", "
        start main: fail
        go          => start main, kill main
        is main     => StartError 128
        phase       => Failed";

    failed_mounts_and_sandboxes_are_retried_with_back_off: "app main", "
        show mount start-sandbox
        mount: fail
        start-sandbox: fail
        go          => start-sandbox, mount
        events      => Pulled FailedCreatePodSandBox FailedMount
        mount: ok
        why main    => waiting for the pod's volumes: oops (500ms)
        wait 2s     => 500ms mount, 500ms start-sandbox, 1.5s start-sandbox
        why main    => waiting for the pod's sandbox: oops (1.5s)
        start-sandbox: ok
        wait 2s     => 1.5s start-sandbox, 1.5s start main";
}
