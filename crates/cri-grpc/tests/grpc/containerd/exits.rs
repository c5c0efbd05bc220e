//! Ends are reported, whether or not this containerd has events of its own.

use futures_util::StreamExt;
use tokio::sync::mpsc;

use super::*;

/// Reads all the time, as a node does.
struct Stops(mpsc::UnboundedReceiver<ContainerEventResponse>);

impl Stops {
    async fn of(client: &Client) -> Self {
        let (mut events, (sender, receiver)) = (client.events().await.unwrap(), mpsc::unbounded_channel());
        tokio::spawn(async move { while sender.send(events.next().await.unwrap().unwrap()).is_ok() {} });
        Self(receiver)
    }

    async fn next(&mut self, id: &str) -> ContainerEventResponse {
        loop {
            let event = self.0.recv().await.unwrap();
            if event.container_id == id && event.container_event_type() == ContainerEventType::Stopped {
                return event;
            }
        }
    }

    async fn expect_exit(&mut self, id: &str, name: &str, code: i32) {
        let status = self.next(id).await.containers_statuses.into_iter().find(|status| status.id == id).unwrap();
        assert_eq!((status.state(), status.exit_code, status.labels), (ContainerState::Exited, code, labels(name)));
    }
}

#[test]
fn no_exit_is_missed() {
    with_containerd(async |machine| {
        let client = &machine.client;
        let pod = machine.pod("pod").await;
        let early = machine.start(&pod, "early", "sleep 1000").await;
        let mut stops = Stops::of(client).await;

        for code in 0..5 {
            let name = format!("brief-{code}");
            let id = machine.start(&pod, &name, &format!("exit {code}")).await;
            stops.expect_exit(&id, &name, code).await;
        }
        kill(pid_in(client.container_info(&early).await.unwrap()));
        stops.expect_exit(&early, "early", 137).await;

        kill(pid_in(client.pod_sandbox_info(&pod.id).await.unwrap()));
        let event = stops.next(&pod.id).await;
        let sandbox = event.pod_sandbox_status.unwrap();
        assert_eq!((sandbox.state(), sandbox.labels), (PodSandboxState::NotReady, labels("pod")));
        assert_eq!(event.containers_statuses.len(), 6);
    });
}

#[test]
fn what_runs_is_not_polled() {
    with_containerd(async |machine| {
        let mut stops = Stops::of(&machine.client).await;
        let pod = machine.pod("pod").await;
        let idle = machine.start(&pod, "idle", "sleep 1000").await;
        let id = machine.start(&pod, "slow", "sleep 1; exit 3").await;
        stops.expect_exit(&id, "slow", 3).await;
        machine.client.container_status(&id).await.unwrap();
        let log = fs::read_to_string(LOG).unwrap();
        let questions = |id: &str| log.matches(&format!("Status for \\\"{id}\\\"\"")).count();
        assert!(questions(&idle) <= 1 && questions(&pod.id) <= 1, "{log}");
        let until_the_exit = log.split_once("TaskExit").unwrap().0;
        assert_eq!(until_the_exit.matches("ListContainers with filter nil\"").count(), 1, "{log}");
        assert!(questions(&id) > 0, "the log does not show questions:\n{log}");
    });
}

#[test]
fn a_runtime_in_another_pid_namespace_is_polled() {
    with_containerd_under(&["unshare", "--pid", "--fork", "--mount-proc"], async |machine| {
        let mut stops = Stops::of(&machine.client).await;
        let pod = machine.pod("pod").await;
        let id = machine.start(&pod, "slow", "sleep 4; exit 3").await;
        stops.expect_exit(&id, "slow", 3).await;
        machine.client.stop_pod_sandbox(&pod.id).await.unwrap();
        stops.next(&pod.id).await;
    });
}
