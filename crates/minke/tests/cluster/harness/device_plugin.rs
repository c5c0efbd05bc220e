//! A device plugin, and a client of the pod-resources socket. Their messages are declared apart from the node's.
//!
//! `Allocate` goes by the first id: one that starts with `hang` is never answered, `refuse` gets an error, and `twice`
//! two responses. Any other gets `DEVICES` set to the ids, /etc/passwd at /widget.conf, /dev/zero at /dev/widget, and
//! the CDI devices among the ids, which are those with a `=`.

use std::collections::BTreeMap;
use std::future::pending;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use futures_util::stream;
use minke_grpc::{Call, Channel, Router, Status, listen, serve, service};
use prost::Message;
use tokio::sync::watch;
use tokio::time::sleep;

const DIRECTORY: &str = "/var/lib/kubelet/device-plugins";
const LIMIT: Duration = Duration::from_secs(60);

service!(calls of "v1beta1.Registration" { REGISTER = "Register": Registration => (); });
service!(calls of "v1beta1.DevicePlugin" {
    OPTIONS = "GetDevicePluginOptions": () => Options;
    LIST_AND_WATCH = "ListAndWatch": () => Many<Device>;
    PREFER = "GetPreferredAllocation": Many<Choice> => Many<Ids>;
    ALLOCATE = "Allocate": Many<Ids> => Many<Response>;
    PRE_START = "PreStartContainer": Ids => ();
});
service!(calls of "pluginregistration.Registration" {
    GET_INFO = "GetInfo": () => Info;
    NOTIFY = "NotifyRegistrationStatus": () => ();
});
service!(calls of "v1.PodResourcesLister" {
    LIST = "List": () => Many<PodResources>;
    GET = "Get": Pair => Many<PodResources>;
    ALLOCATABLE = "GetAllocatableResources": () => Many<Held>;
});
service!(calls of "v1alpha1.PodResourcesLister" { OLD_LIST = "List": () => Many<PodResources>; });

macro_rules! messages {
    ($($name:ident { $($field:ident: $kind:ty = ($($prost:tt)*),)* })*) => {$(
        #[derive(Clone, Message)]
        struct $name { $(#[prost($($prost)*)] $field: $kind,)* }
    )*};
}

messages! {
    Registration { version: String = (string), endpoint: String = (string), resource: String = (string), }
    Info { kind: String = (string), name: String = (string), endpoint: String = (string), version: String = (string), }
    Options { pre_start: bool = (bool), prefers: bool = (bool), }
    Device { id: String = (string), health: String = (string), numa: Option<Numa> = (message), }
    Numa { nodes: Vec<i64> = (message, repeated), }
    Choice { available: Vec<String> = (string, repeated), must: Vec<String> = (string, repeated), size: i32 = (int32), }
    Ids { ids: Vec<String> = (string, repeated), }
    Pair { first: String = (string), second: String = (string), }
    DeviceSpec { inside: String = (string), on_host: String = (string), permissions: String = (string), }
    Response {
        variables: BTreeMap<String, String> = (btree_map = "string, string"),
        mounts: Vec<Pair> = (message, repeated),
        devices: Vec<DeviceSpec> = (message, repeated),
        annotations: BTreeMap<String, String> = (btree_map = "string, string"),
        cdi: Vec<String> = (message, repeated),
    }
    PodResources { name: String = (string), namespace: String = (string), containers: Vec<Holder> = (message, repeated), }
    Holder { name: String = (string), devices: Vec<Held> = (message, repeated), }
    Held { resource: String = (string), ids: Vec<String> = (string, repeated), numa: Option<Numa> = (message), }
}

#[derive(Message)]
struct Many<T: Message + Default + std::fmt::Debug> {
    #[prost(message, repeated, tag = "1")]
    items: Vec<T>,
}

/// It registers again whenever its socket is removed, and is gone when it is dropped.
pub(crate) struct DevicePlugin {
    state: Arc<State>,
    stop: watch::Sender<bool>,
    thread: Option<JoinHandle<()>>,
}

struct State {
    resource: String,
    devices: watch::Sender<Vec<Device>>,
    calls: Mutex<Vec<String>>,
}

impl DevicePlugin {
    /// It prefers the ids that sort last.
    pub(crate) fn start(resource: &str, devices: &str) -> Self {
        Self::start_with(resource, devices, register_by_call)
    }

    /// It only puts a socket in the plugin registry of this root directory.
    pub(crate) fn start_in_registry(root: &Path, resource: &str, devices: &str) -> Self {
        let socket = root.join(format!("plugins_registry/{}.sock", fastrand::u64(..)));
        Self::start_with(resource, devices, |state| async move {
            serve(listen(&socket).unwrap(), Arc::new(router(state)), pending()).await;
        })
    }

    fn start_with<Life: Future<Output = ()> + Send + 'static>(
        resource: &str,
        devices: &str,
        live: impl FnOnce(Arc<State>) -> Life,
    ) -> Self {
        let state =
            Arc::new(State { resource: resource.into(), devices: watch::Sender::default(), calls: Mutex::default() });
        let (stop, mut stopped) = watch::channel(false);
        let mut plugin = Self { state: state.clone(), stop, thread: None };
        plugin.list(devices);
        let life = live(state);
        let life = async move {
            tokio::select! {
                _ = stopped.changed() => {}
                () = life => {}
            }
        };
        plugin.thread = Some(thread::spawn(|| block_on(life)));
        plugin
    }

    /// Ids between spaces. One with `!` before it is unhealthy, and one that ends in a digit is on that NUMA node.
    pub(crate) fn list(&self, devices: &str) {
        let device = |id: &str| Device {
            id: id.trim_start_matches('!').into(),
            health: if id.starts_with('!') { "Unhealthy" } else { "Healthy" }.into(),
            numa: id[id.len() - 1..].parse().ok().map(|node| Numa { nodes: vec![node] }),
        };
        self.state.devices.send_replace(devices.split_whitespace().map(device).collect());
    }

    /// As in `Allocate a,b`.
    pub(crate) fn calls(&self) -> Vec<String> {
        self.state.calls.lock().unwrap().clone()
    }

    /// What the node says to a registration, with no plugin behind it.
    pub(crate) fn try_to_register(version: &str, endpoint: &str, resource: &str) -> Result<(), String> {
        block_on(register(version, endpoint, resource)).map_err(|status| status.message().into())
    }
}

impl Drop for DevicePlugin {
    fn drop(&mut self) {
        self.stop.send_replace(true);
        self.thread.take().unwrap().join().unwrap();
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

async fn register(version: &str, endpoint: &str, resource: &str) -> Result<(), Status> {
    let request = Registration { version: version.into(), endpoint: endpoint.into(), resource: resource.into() };
    Channel::new("the node", &Path::new(DIRECTORY).join("kubelet.sock")).call(REGISTER, &request, LIMIT).await
}

async fn register_by_call(state: Arc<State>) {
    let resource = &state.resource.clone();
    let endpoint = format!("{}.sock", fastrand::u64(..));
    let socket = Path::new(DIRECTORY).join(&endpoint);
    let router = Arc::new(router(state));
    loop {
        let is_removed = async {
            let mut is_registered = false;
            while socket.exists() {
                is_registered = is_registered || register("v1beta1", &endpoint, resource).await.is_ok();
                sleep(Duration::from_millis(20)).await;
            }
        };
        // The node may remove it before its mode is set.
        let Ok(listener) = listen(&socket) else {
            sleep(Duration::from_millis(20)).await;
            continue;
        };
        tokio::select! {
            _ = serve(listener, router.clone(), pending()) => {}
            () = is_removed => {}
        }
    }
}

fn router(state: Arc<State>) -> Router<State> {
    Router::new(state)
        .on(GET_INFO, |state, ()| async move {
            let name = state.resource.clone();
            Ok(Info { kind: "DevicePlugin".into(), name, endpoint: String::new(), version: "v1beta1".into() })
        })
        .on(NOTIFY, |_, ()| async { Ok(()) })
        .on(OPTIONS, |_, ()| async { Ok(Options { pre_start: true, prefers: true }) })
        .on_stream(LIST_AND_WATCH, |state, ()| {
            let mut lists = state.devices.subscribe();
            lists.mark_changed();
            stream::unfold(lists, |mut lists| async move {
                lists.changed().await.ok()?;
                let items = lists.borrow_and_update().clone();
                Some((Ok(Many { items }), lists))
            })
        })
        .on(PREFER, |_, mut request| async move {
            let Choice { mut available, must, size } = request.items.remove(0);
            available.sort_by_key(|id| std::cmp::Reverse((must.contains(id), id.clone())));
            available.truncate(size as usize);
            Ok(Many { items: vec![Ids { ids: available }] })
        })
        .on(ALLOCATE, |state, mut request| async move {
            let ids = state.note("Allocate", request.items.remove(0));
            match &ids {
                _ if ids.starts_with("hang") => pending().await,
                _ if ids.starts_with("refuse") => Err(Status::internal("the widget is on fire")),
                _ => Ok(Many { items: vec![response(&ids); if ids.starts_with("twice") { 2 } else { 1 }] }),
            }
        })
        .on(PRE_START, |state, ids| async move {
            state.note("PreStart", ids);
            Ok(())
        })
}

impl State {
    fn note(&self, call: &str, Ids { mut ids }: Ids) -> String {
        ids.sort();
        self.calls.lock().unwrap().push(format!("{call} {}", ids.join(",")));
        ids.join(",")
    }
}

fn response(ids: &str) -> Response {
    Response {
        variables: [("DEVICES".into(), ids.into())].into(),
        mounts: vec![Pair { first: "/widget.conf".into(), second: "/etc/passwd".into() }],
        devices: vec![DeviceSpec {
            inside: "/dev/widget".into(),
            on_host: "/dev/zero".into(),
            permissions: "r".into(),
        }],
        annotations: [("example.test/widgets".into(), ids.into())].into(),
        cdi: ids.split(',').filter(|id| id.contains('=')).map(String::from).collect(),
    }
}

/// The pod-resources socket in a node's root directory. Each device is given as `ID`, or `ID@NUMA`.
pub(crate) struct PodResourcesSocket<'a>(pub &'a Path);

impl PodResourcesSocket<'_> {
    pub(crate) fn allocatable(&self, resource: &str) -> Vec<String> {
        let all = self.call(ALLOCATABLE, &()).unwrap().items;
        spelled(all.into_iter().filter(|held| held.resource == resource).collect())
    }

    pub(crate) fn old_list_has(&self, namespace: &str, name: &str) -> bool {
        self.call(OLD_LIST, &()).unwrap().items.iter().any(|pod| pod.namespace == namespace && pod.name == name)
    }

    /// As `CONTAINER: DEVICES`, if `List` has the pod. `Get` has to agree.
    pub(crate) fn pod(&self, namespace: &str, name: &str) -> Option<Vec<String>> {
        let find = |pods: Many<PodResources>| {
            let pod = pods.items.into_iter().find(|pod| pod.namespace == namespace && pod.name == name)?;
            let line = |holder: Holder| format!("{}: {}", holder.name, spelled(holder.devices).join(" "));
            Some(pod.containers.into_iter().map(line).collect::<Vec<_>>())
        };
        let listed = find(self.call(LIST, &()).unwrap())?;
        assert_eq!(
            find(self.call(GET, &Pair { first: name.into(), second: namespace.into() }).unwrap()).as_ref(),
            Some(&listed)
        );
        Some(listed)
    }

    fn call<I: Message, O: Message + Default>(&self, call: Call<I, O>, request: &I) -> Result<O, Status> {
        block_on(Channel::new("the node", &self.0.join("pod-resources/kubelet.sock")).call(call, request, LIMIT))
    }
}

fn spelled(devices: Vec<Held>) -> Vec<String> {
    let spell =
        |held: Held| held.ids.concat() + &held.numa.map(|numa| format!("@{}", numa.nodes[0])).unwrap_or_default();
    let mut all: Vec<_> = devices.into_iter().map(spell).collect();
    all.sort();
    all
}
