//! What a client that behaves sees.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryFutureExt};
use minke_cri::*;
use minke_cri_grpc::Client;

use super::Served;
use crate::{run, until};

#[test]
fn a_hang_up_abandons_only_what_the_trait_allows() {
    run(async {
        let Served { runtime, client, .. } = &Served::start().await;
        let (pod, container) = (PodSandboxConfig::default(), ContainerConfig::default());
        let image = ImageSpec { image: "image".into(), ..Default::default() };
        let calls = [
            ("run", "finished", client.run_pod_sandbox(&pod, "").map_ok(drop).boxed()),
            ("stop sandbox", "finished", client.stop_pod_sandbox("id")),
            ("remove sandbox", "finished", client.remove_pod_sandbox("id")),
            ("create", "finished", client.create_container("id", &container, &pod).map_ok(drop).boxed()),
            ("start", "finished", client.start_container("id")),
            ("remove", "finished", client.remove_container("id")),
            ("remove image", "finished", client.remove_image(&image)),
            ("stop", "abandoned", client.stop_container("id", Duration::MAX)),
            ("exec", "abandoned", client.exec_sync("id", &[], None).map_ok(drop).boxed()),
            ("pull", "abandoned", client.pull_image(&image, None).map_ok(drop).boxed()),
        ];
        for (name, fate, call) in calls {
            tokio::select! {
                outcome = call => panic!("{name} ended: {outcome:?}"),
                () = until(async || runtime.noted(&format!("{name} began"))) => {}
            }
            if fate == "finished" {
                // The hang-up is ahead of this on the connection.
                client.version().await.unwrap();
                runtime.gate.add_permits(1);
            }
            until(async || runtime.noted(&format!("{name} {fate}"))).await;
        }
    });
}

#[test]
fn a_listing_waits_a_while_for_a_change_whose_client_has_hung_up() {
    run(async {
        for (ends, sandboxes) in [(true, 1), (false, 0)] {
            let Served { runtime, client, .. } = &Served::start().await;
            let (pod, filter) = Default::default();
            tokio::select! {
                outcome = client.run_pod_sandbox(&pod, "") => panic!("it ended: {outcome:?}"),
                () = until(async || runtime.noted("run began")) => {}
            }
            // Calls reach the server in the order in which they are made.
            client.version().await.unwrap();
            let (listed, ()) = tokio::join!(biased; client.list_pod_sandboxes(&filter), async {
                client.version().await.unwrap();
                runtime.gate.add_permits(ends.into());
            });
            assert_eq!(listed.unwrap().len(), sandboxes);
        }
    });
}

#[test]
fn a_stopping_server_finishes_its_changes_and_begins_no_more() {
    run(async {
        let Served { runtime, client, stop, server, .. } = &mut Served::start().await;
        let stopping = async {
            until(async || runtime.noted("start began")).await;
            stop.cancel();
            tokio::task::yield_now().await;
            assert_eq!(client.remove_container("id").await.unwrap_err().kind, ErrorKind::Unavailable);
            runtime.gate.add_permits(1);
            server.await.unwrap();
        };
        let _ = tokio::join!(client.start_container("id"), stopping);
        assert!(runtime.noted("start finished") && !runtime.noted("remove began"));
    });
}

#[test]
fn errors_keep_their_kind_and_their_text() {
    run(async {
        let Served { client, .. } = &Served::start().await;
        assert_eq!(client.name(), "scripted");
        let expected = Error::new(ErrorKind::NotFound, "there is no 100% é\n\"pod\"");
        assert_eq!(client.pod_sandbox_status("100% é\n\"pod\"").await, Err(expected));
        assert_eq!(client.cgroup_driver().await.unwrap_err().kind, ErrorKind::Unimplemented);
        assert_eq!(client.container_info("id").await, Ok([].into()));
    });
}

#[test]
fn a_message_may_have_16_mib() {
    run(async {
        let Served { client, .. } = &Served::start().await;
        let id = "x".repeat((16 << 20) - 64);
        assert!(client.container_status(&id).await.unwrap().id == id);
        let error = client.container_status(&"x".repeat(16 << 20)).await.unwrap_err();
        assert_eq!(error.message, "the request is larger than the limit of 16 MiB");
    });
}

#[test]
fn a_runtime_s_own_events_are_passed_on_until_some_are_lost() {
    run(async {
        let Served { runtime, client, .. } = &Served::start().await;
        let mut events = client.events().await.unwrap();
        let event = ContainerEventResponse { container_id: "id".into(), ..Default::default() };
        for sent in [Ok(event.clone()), Ok(event), Err(Error::new(ErrorKind::Unavailable, "events were lost"))] {
            runtime.events.send(sent.clone()).unwrap();
            assert_eq!(events.next().await, Some(sent));
        }
        assert_eq!(events.next().await, None);
    });
}

#[test]
fn a_silent_runtime_is_unavailable() {
    run(async {
        let served = Served::start().await;
        let client = served.client.with_call_limit(Duration::from_millis(1));
        assert_eq!(client.start_container("id").await.unwrap_err().kind, ErrorKind::Unavailable);
    });
}

#[test]
fn a_bad_endpoint_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let absent = directory.path().join("absent.sock").display().to_string();
    let cases = [("tcp://localhost:1", ErrorKind::InvalidArgument), (&absent, ErrorKind::Unavailable)];
    for (endpoint, kind) in cases {
        let error = run(Client::connect(endpoint, "")).err().unwrap();
        assert!(error.kind == kind && error.message.contains(endpoint), "{error:?}");
    }
}
