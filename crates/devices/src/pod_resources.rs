//! The socket at which monitoring agents and network plugins ask which container has which device.
//!
//! The API also has places for CPUs, memory and claims that a container has to itself. Here none has any.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use minke_grpc::{Router, Status, service};
use minke_throttle::{Rate, Throttle};
use prost::Message;

use crate::Devices;
use crate::protocol::Topology;

const CALLS_PER_SECOND: u32 = 100;
const CALLS_AT_ONCE: u32 = 10;

service!(calls of "v1.PodResourcesLister" {
    LIST = "List": () => PodList;
    GET_ALLOCATABLE_RESOURCES = "GetAllocatableResources": () => Allocatable;
    GET = "Get": PodName => PodList;
});
// Its messages are the same, less fields that its clients pass over.
service!(calls of "v1alpha1.PodResourcesLister" { OLD_LIST = "List": () => PodList; });

/// A pod that has not finished.
pub struct PodOutline {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    /// The names of its sidecars and its apps.
    pub containers: Vec<String>,
}

#[derive(Message)]
struct PodName {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    namespace: String,
}

/// With one pod, it is also what `Get` answers.
#[derive(Message)]
struct PodList {
    #[prost(message, repeated, tag = "1")]
    pods: Vec<Pod>,
}

#[derive(Message)]
struct Pod {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    namespace: String,
    #[prost(message, repeated, tag = "3")]
    containers: Vec<Container>,
}

#[derive(Message)]
struct Container {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    devices: Vec<Device>,
}

#[derive(Message)]
struct Allocatable {
    #[prost(message, repeated, tag = "1")]
    devices: Vec<Device>,
}

#[derive(Message)]
struct Device {
    #[prost(string, tag = "1")]
    resource: String,
    #[prost(string, repeated, tag = "2")]
    ids: Vec<String>,
    #[prost(message, optional, tag = "3")]
    topology: Option<Topology>,
}

struct Lister {
    devices: Arc<Devices>,
    pods: Box<dyn Fn() -> Vec<PodOutline> + Send + Sync>,
    throttle: Throttle,
}

impl Devices {
    /// Serves root, at `pod-resources/kubelet.sock` in `root_dir`, from when `pods_are_known`. It returns only if it cannot.
    pub async fn serve_pod_resources(
        self: Arc<Self>,
        root_dir: PathBuf,
        pods: impl Fn() -> Vec<PodOutline> + Send + Sync + 'static,
        pods_are_known: impl Future<Output = ()>,
    ) {
        let directory = root_dir.join("pod-resources");
        let made = DirBuilder::new().recursive(true).mode(0o750).create(&directory);
        let listener = match made.and_then(|()| minke_grpc::listen(&directory.join("kubelet.sock"))) {
            Ok(listener) => listener,
            Err(error) => return (self.warn)(format!("cannot serve in {}: {error}", directory.display())),
        };
        let throttle = Throttle::new(Rate::per_second(CALLS_PER_SECOND, CALLS_AT_ONCE));
        let router = Router::new(Arc::new(Lister { devices: self, pods: Box::new(pods), throttle }))
            .on(LIST, |lister, ()| async move { lister.list(|_| true) })
            .on(OLD_LIST, |lister, ()| async move { lister.list(|_| true) })
            .on(GET, |lister, name| async move { lister.get(&name) })
            .on(GET_ALLOCATABLE_RESOURCES, |lister, ()| async move { lister.allocatable() });
        pods_are_known.await;
        minke_grpc::serve(listener, Arc::new(router), std::future::pending()).await;
    }
}

impl Lister {
    fn take_turn(&self) -> Result<(), Status> {
        self.throttle.try_turn(Instant::now()).map_err(|_| Status::resource_exhausted("rejected by rate limit"))
    }

    fn list(&self, is_wanted: impl Fn(&PodOutline) -> bool) -> Result<PodList, Status> {
        self.take_turn()?;
        let pods = (self.pods)();
        let inventory = self.devices.inventory();
        let describe = |PodOutline { uid, namespace, name, containers }| {
            let container = |name: String| {
                let grants = inventory.grants_of(&uid).iter().filter(|it| it.container == name && it.is_given());
                let devices =
                    grants.flat_map(|it| it.devices.iter().flat_map(|(id, nodes)| entries(&it.resource, id, nodes)));
                Container { devices: devices.collect(), name }
            };
            Pod { containers: containers.into_iter().map(container).collect(), name, namespace }
        };
        Ok(PodList { pods: pods.into_iter().filter(is_wanted).map(describe).collect() })
    }

    fn get(&self, PodName { name, namespace }: &PodName) -> Result<PodList, Status> {
        // While a pod is being replaced, two have its name.
        let found = self.list(|pod| pod.name == *name && pod.namespace == *namespace)?.pods.pop();
        let found = found.ok_or_else(|| Status::unknown(format!("pod {name} in namespace {namespace} not found")))?;
        Ok(PodList { pods: vec![found] })
    }

    fn allocatable(&self) -> Result<Allocatable, Status> {
        self.take_turn()?;
        let inventory = self.devices.inventory();
        let healthy = inventory.resources.iter().flat_map(|(name, it)| it.healthy().map(move |each| (name, each)));
        Ok(Allocatable { devices: healthy.flat_map(|(name, (id, it))| entries(name, id, &it.numa_nodes)).collect() })
    }
}

/// One for each of the device's NUMA nodes, or one with none.
fn entries(resource: &str, id: &str, numa_nodes: &[i64]) -> Vec<Device> {
    let entry = |topology| Device { resource: resource.into(), ids: vec![id.into()], topology };
    match numa_nodes {
        [] => vec![entry(None)],
        nodes => nodes.iter().map(|node| entry(Some(Topology { nodes: vec![*node] }))).collect(),
    }
}
