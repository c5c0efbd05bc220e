//! Slow work blocks nothing, useless work is cancelled, and news may come in any order.

rules! {
    a_delete_cancels_pulls_and_mounts: "app main imagePullPolicy=Always", "
        show mount release
        pull main: hang
        mount: hang
        go          => pull main, mount
        delete      => cancel pull main, cancel mount, release
        stage       => Gone
        repeat
        stage       => Gone";

    a_delete_cancels_a_hung_post_start_hook: "app main postStart", "
        go           => start main, postStart main
        status podIP => 10.0.0.1
        delete       => cancel postStart main, signal main";

    an_exit_cancels_hooks_and_probes: "Never; app a readiness; app b postStart; app c", "
        show readiness
        readiness a: hang
        postStart b: hang
        go          => start a, readiness a, start b, postStart b
        exit a 0    => cancel readiness a
        exit b 0    => cancel postStart b, start c";

    a_new_image_cancels_the_pull_of_the_old: "app main imagePullPolicy=Always", "
        pull main: hang
        go            => pull main
        image main v2 => cancel pull main, pull main
        repeat
        pull main: ok => start main
        status containerStatuses/0/imageID => v2@digest";

    a_create_is_let_finish_and_then_undone: "app main", "
        show create remove stop-sandbox
        create main: hang
        go              => create main
        delete
        create main: ok => remove main#0, stop-sandbox
        phase           => Failed";

    a_container_created_from_an_old_image_is_made_again: "app main", "
        show create remove
        create main: hang
        go              => create main
        image main v2
        create main: ok => remove main#0, create main, start main
        is main         => running ready";

    a_start_is_let_finish_and_then_undone: "app main postStart preStop", "
        start main: hang
        go             => start main
        delete
        start main: ok => preStop main";

    a_sandbox_is_let_start_and_then_stopped: "app main", "
        show start-sandbox stop-sandbox
        start-sandbox: hang
        go                => start-sandbox
        delete
        stage             => Releasing
        start-sandbox: ok => stop-sandbox
        status podIP      => none
        stage             => Gone";

    an_exit_may_be_seen_before_its_start: "Never; init a; app main postStart", "
        start a: hang
        start main: hang
        go             => start a
        exit a 0
        start a: ok    => start main
        exit main 3
        start main: ok
        is main        => Error 3
        events         => Pulled Created Started Pulled Created Started";

    a_slow_stop_or_hook_holds_back_no_other_restart: "app a; app b postStart; app c", "
        postStart b: ok
        go          => start a, start b, postStart b, start c
        postStart b: hang
        image a v2  => signal a
        exit b 1    => start b, postStart b
        exit c 1    => start c";

    repeated_news_changes_nothing: "init a; app main", "
        go          => start a
        exit a 0    => start main
        exit main 1 => start main
        repeat
        is main     => running ready restarts=1";

    a_new_secret_is_used_at_once: "app main", "
        mount: fail
        create main: misconfigured
        go
        mount: ok
        references-change
        is main           => CreateContainerConfigError
        create main: ok
        references-change => start main";

    a_secret_that_comes_during_a_failing_try_is_not_missed: "app main", "
        show create
        create main: hang
        go                         => create main
        references-change
        create main: misconfigured => create main";
}
