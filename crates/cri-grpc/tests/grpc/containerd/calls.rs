//! The trait's promises.

use std::time::Duration;

use futures_util::StreamExt;

use super::*;

#[test]
fn a_stop_with_no_end_signals_and_a_second_one_kills() {
    with_containerd(async |machine| {
        let client = &machine.client;
        let pod = machine.pod("pod").await;
        let id = machine.start(&pod, "deaf", "trap 'touch /told' TERM; touch /set; while :; do sleep 0.05; done").await;
        let has = async |file: &str| machine.exec(&id, &format!("test -e {file}"), None).await.unwrap().exit_code == 0;
        until(async || has("/set").await).await;

        let forever = Duration::from_secs(i32::MAX as u64);
        tokio::select! {
            stopped = client.stop_container(&id, forever) => panic!("it did not wait: {stopped:?}"),
            () = until(async || has("/told").await) => {}
        }
        assert!(has("/told").await, "hanging up killed it");
        let stops = tokio::join!(client.stop_container(&id, forever), client.stop_container(&id, Duration::ZERO));
        assert_eq!(stops, (Ok(()), Ok(())));
        assert_eq!(client.container_status(&id).await.unwrap().exit_code, 137);
    });
}

#[test]
fn errors_have_the_kinds_that_the_trait_names() {
    with_containerd(async |machine| {
        let (client, gone) = (&machine.client, "0".repeat(64));
        assert_eq!(client.name(), "containerd");
        assert_eq!(client.stop_container(&gone, Duration::ZERO).await, Ok(()));
        assert_eq!(client.remove_container(&gone).await, Ok(()));
        assert_eq!(client.stop_pod_sandbox(&gone).await, Ok(()));
        assert_eq!(client.remove_pod_sandbox(&gone).await, Ok(()));
        assert_eq!(client.remove_image(&spec("absent")).await, Ok(()));
        assert_eq!(client.container_status(&gone).await.unwrap_err().kind, ErrorKind::NotFound);
        assert_eq!(client.pod_sandbox_status(&gone).await.unwrap_err().kind, ErrorKind::NotFound);

        assert_eq!(client.image_status(&spec("absent")).await, Ok(None));
        assert_eq!(client.image_status(&spec(&gone)).await, Ok(None));
        assert_eq!(client.image_status(&spec("No Good")).await.unwrap_err().kind, ErrorKind::InvalidArgument);
        assert_eq!(client.pull_image(&spec("No Good"), None).await.unwrap_err().kind, ErrorKind::InvalidArgument);
        let other_tag = spec(&machine.image.image.replace("busybox:1", "busybox:2"));
        assert_eq!(client.pull_image(&other_tag, None).await.unwrap_err().kind, ErrorKind::NotFound);

        let pod = machine.pod("pod").await;
        let id = machine.start(&pod, "idle", "sleep 1000").await;
        let late = machine.exec(&id, "sleep 1000; true", Some(Duration::from_millis(1))).await;
        assert_eq!(late.unwrap_err().kind, ErrorKind::DeadlineExceeded);
    });
}

#[test]
fn answers_are_read_whole() {
    with_containerd(async |machine| {
        let client = &machine.client;
        let pod = machine.pod("pod").await;
        let id = machine.start(&pod, "idle", "sleep 1000").await;

        let output = machine.exec(&id, "head -c 6000000 /dev/zero; echo no >&2; exit 4", None).await.unwrap();
        assert_eq!((output.stdout.len(), &output.stderr[..], output.exit_code), (6_000_000, &b"no\n"[..], 4));
        let filter = ContainerFilter { label_selector: labels("idle"), ..Default::default() };
        assert_eq!(client.list_containers(&filter).await.unwrap()[0].pod_sandbox_id, pod.id);
        assert_eq!(client.list_pod_sandboxes(&Default::default()).await.unwrap()[0].labels, labels("pod"));
        assert_eq!(client.list_images().await.unwrap()[0].repo_tags, [machine.image.image.as_str()]);
        assert!(client.status().await.unwrap().condition(RuntimeCondition::RUNTIME_READY).unwrap().status);
        assert!(!client.image_fs_info().await.unwrap().image_filesystems.is_empty());

        let resources = LinuxContainerResources { memory_limit_in_bytes: 64 << 20, ..Default::default() };
        client.update_container_resources(&id, &resources).await.unwrap();
        let filter = ContainerStatsFilter { id: id.clone(), ..Default::default() };
        let memory = client.list_container_stats(&filter).await.unwrap().remove(0).memory.unwrap();
        assert_eq!(memory.available_bytes.unwrap().value + memory.working_set_bytes.unwrap().value, 64 << 20);
        let request = ExecRequest { container_id: id, cmd: vec!["true".into()], stdout: true, ..Default::default() };
        assert!(client.exec(&request).await.unwrap().starts_with("http://127.0.0.1:"));
    });
}

#[test]
fn the_client_outlives_a_restart_of_the_runtime() {
    with_containerd(async |machine| {
        let pod = machine.pod("pod").await;
        let id = machine.start(&pod, "idle", "sleep 1000").await;
        let mut events = machine.client.events().await.unwrap();

        machine.containerd.kill().unwrap();
        machine.containerd.wait().unwrap();
        until(async || events.next().await.unwrap().is_err_and(|error| error.kind == ErrorKind::Unavailable)).await;
        assert!(events.next().await.is_none());
        assert_eq!(machine.client.events().await.err().unwrap().kind, ErrorKind::Unavailable);

        machine.containerd = start_containerd(&[]);
        let is_back = async || match machine.client.container_status(&id).await {
            Ok(_) => true,
            Err(error) if matches!(error.kind, ErrorKind::Unavailable) => false,
            Err(error) => panic!("{error:?}"),
        };
        until(is_back).await;
        assert_eq!(machine.client.container_status(&id).await.unwrap().state(), ContainerState::Running);
    });
}
