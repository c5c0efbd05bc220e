//! A runtime that counts and times the calls made to another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use minke_cri::*;

use crate::{Family, Tallies};

const CALLS: Family = Family::counter("kubelet_runtime_operations_total", "Calls to the runtime.");
const FAILURES: Family = Family::counter("kubelet_runtime_operations_errors_total", "Calls that failed.");
const DURATION: Family = Family::histogram(
    "kubelet_runtime_operations_duration_seconds",
    &[
        0.005,
        0.0125,
        0.03125,
        0.078125,
        0.1953125,
        0.48828125,
        1.220703125,
        3.0517578125,
        7.62939453125,
        19.073486328125,
        47.6837158203125,
        119.20928955078125,
        298.0232238769531,
        745.0580596923828,
    ],
    "How long calls to the runtime took.",
);

impl Tallies {
    /// Passes every call on to `runtime`, and tallies those that run to their end.
    pub fn metered(self: &Arc<Self>, runtime: Arc<dyn Runtime>) -> Arc<dyn Runtime> {
        Arc::new(Metered { runtime, tallies: self.clone() })
    }

    fn called(&self, operation: &str, took: Duration, has_failed: bool) {
        let labels = [("operation_type", operation)];
        self.count(&CALLS, &labels);
        self.observe(&DURATION, &labels, took);
        if has_failed {
            self.count(&FAILURES, &labels);
        }
    }
}

struct Metered {
    runtime: Arc<dyn Runtime>,
    tallies: Arc<Tallies>,
}

/// Takes each call's signature after its `operation_type`.
macro_rules! forward {
    ($($operation:literal $call:ident($($name:ident: $type:ty),*) -> $answer:ty;)*) => {
        #[async_trait]
        #[deny(clippy::missing_trait_methods, reason = "a call left out would answer that the runtime lacks it")]
        impl Runtime for Metered {
            fn name(&self) -> &str {
                self.runtime.name()
            }

            $(async fn $call(&self, $($name: $type),*) -> Result<$answer> {
                let start = Instant::now();
                let answer = self.runtime.$call($($name),*).await;
                self.tallies.called($operation, start.elapsed(), answer.is_err());
                answer
            })*
        }
    };
}

forward! {
    "get_container_events" events() -> Events;
    "version" version() -> VersionResponse;
    "status" status() -> StatusResponse;
    "runtime_config" cgroup_driver() -> CgroupDriver;
    "update_runtime_config" set_pod_cidr(ranges: &str) -> ();

    "run_podsandbox" run_pod_sandbox(config: &PodSandboxConfig, handler: &str) -> String;
    "stop_podsandbox" stop_pod_sandbox(id: &str) -> ();
    "remove_podsandbox" remove_pod_sandbox(id: &str) -> ();
    "podsandbox_status" pod_sandbox_status(id: &str) -> PodSandboxStatus;
    "podsandbox_status" pod_sandbox_info(id: &str) -> BTreeMap<String, String>;
    "list_podsandbox" list_pod_sandboxes(filter: &PodSandboxFilter) -> Vec<PodSandbox>;
    "list_podsandbox_stats" list_pod_sandbox_stats(filter: &PodSandboxStatsFilter) -> Vec<PodSandboxStats>;
    "port_forward" port_forward(request: &PortForwardRequest) -> String;

    "create_container" create_container(sandbox: &str, config: &ContainerConfig, outer: &PodSandboxConfig) -> String;
    "start_container" start_container(id: &str) -> ();
    "stop_container" stop_container(id: &str, timeout: Duration) -> ();
    "remove_container" remove_container(id: &str) -> ();
    "container_status" container_status(id: &str) -> ContainerStatus;
    "container_status" container_info(id: &str) -> BTreeMap<String, String>;
    "list_containers" list_containers(filter: &ContainerFilter) -> Vec<Container>;
    "list_container_stats" list_container_stats(filter: &ContainerStatsFilter) -> Vec<ContainerStats>;
    "update_container" update_container_resources(id: &str, resources: &LinuxContainerResources) -> ();
    "reopen_container_log" reopen_container_log(id: &str) -> ();
    "exec_sync" exec_sync(id: &str, command: &[String], timeout: Option<Duration>) -> ExecSyncResponse;
    "exec" exec(request: &ExecRequest) -> String;
    "attach" attach(request: &AttachRequest) -> String;

    "image_status" image_status(image: &ImageSpec) -> Option<Image>;
    "pull_image" pull_image(image: &ImageSpec, auth: Option<&AuthConfig>) -> String;
    "list_images" list_images() -> Vec<Image>;
    "remove_image" remove_image(image: &ImageSpec) -> ();
    "image_fs_info" image_fs_info() -> ImageFsInfoResponse;
}
