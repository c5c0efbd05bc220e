//! Resizing in place.

rules! {
    a_container_is_resized_and_then_the_pod: "app a resources.limits.cpu=1m; app b", "
        show resize resize-pod
        resize a: hang
        go                                              => start a, start b
        set a resources.limits.cpu=2m                   => resize a
        condition PodResizeInProgress                   => True
        status containerStatuses/0/resources/limits/cpu => 1m
        resize a: ok                                    => resize-pod
        condition PodResizeInProgress                   => none
        status containerStatuses/0/resources/limits/cpu => 2m
        is a                                            => running ready
        events ResizeCompleted                          => Normal Pod resize completed";

    a_resize_that_fails_says_why_and_is_retried: "app a resources.limits.cpu=1m", "
        show resize
        resize a: fail
        go                            => start a
        set a resources.limits.cpu=2m => resize a
        condition PodResizeInProgress => True Error oops
        wait 2s                       => 500ms resize a, 1.5s resize a
        exit a 1                      => start a
        condition PodResizeInProgress => none";

    a_newer_resize_does_not_show_the_error_of_the_last: "app a resources.limits.cpu=1m", "
        resize a: fail
        go                            => start a
        set a resources.limits.cpu=2m
        resize a: hang
        set a resources.limits.cpu=3m
        condition PodResizeInProgress => True";

    a_resize_that_is_taken_back_in_flight_is_undone: "app a resources.limits.cpu=1m", "
        show resize
        resize a: hang
        go                            => start a
        set a resources.limits.cpu=2m => resize a
        set a resources.limits.cpu=1m => cancel resize a, resize a";

    only_a_resource_whose_policy_says_so_restarts_the_container:
    r#"app a resources.limits.cpu=1m resizePolicy=[{"resourceName":"memory","restartPolicy":"RestartContainer"}]"#, "
        show resize resize-pod
        go                                => start a
        set a resources.limits.cpu=2m     => resize a, resize-pod
        set a resources.limits.memory=1Mi => signal a
        exit a 0                          => resize-pod, start a
        is a                              => running ready restarts=1
        status containerStatuses/0/resources/limits/memory => 1Mi";

    a_pending_resize_is_shown_until_it_is_allocated_or_the_pod_ends: "app a", "
        go                         => start a
        defer
        defer
        condition PodResizePending => True Deferred full
        events ResizeDeferred      => Warning Pod resize Deferred: full
        allocate
        condition PodResizePending => none
        defer
        delete                     => signal a
        condition PodResizePending => none";
}
