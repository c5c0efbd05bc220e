//! The calls of CRI v1: the path of each, and what it takes and gives.

mod envelopes;

use minke_cri::*;
use minke_grpc::service;

pub(crate) use self::envelopes::*;

type Id = String;
type Url = String;
type Verbose = bool;

service!(pub(crate) calls of "runtime.v1.RuntimeService" {
    VERSION = "Version": String => VersionResponse;
    STATUS = "Status": Verbose => StatusResponse;
    RUNTIME_CONFIG = "RuntimeConfig": () => One<LinuxRuntimeConfiguration>;
    UPDATE_RUNTIME_CONFIG = "UpdateRuntimeConfig": One<One<NetworkConfig>> => ();
    GET_CONTAINER_EVENTS = "GetContainerEvents": () => ContainerEventResponse;

    RUN_POD_SANDBOX = "RunPodSandbox": RunPodSandbox => Id;
    STOP_POD_SANDBOX = "StopPodSandbox": Id => ();
    REMOVE_POD_SANDBOX = "RemovePodSandbox": Id => ();
    POD_SANDBOX_STATUS = "PodSandboxStatus": Describe => Described<PodSandboxStatus>;
    LIST_POD_SANDBOX = "ListPodSandbox": One<PodSandboxFilter> => Many<PodSandbox>;

    CREATE_CONTAINER = "CreateContainer": CreateContainer => Id;
    START_CONTAINER = "StartContainer": Id => ();
    STOP_CONTAINER = "StopContainer": StopContainer => ();
    REMOVE_CONTAINER = "RemoveContainer": Id => ();
    CONTAINER_STATUS = "ContainerStatus": Describe => Described<ContainerStatus>;
    LIST_CONTAINERS = "ListContainers": One<ContainerFilter> => Many<Container>;
    UPDATE_CONTAINER_RESOURCES = "UpdateContainerResources": UpdateContainerResources => ();
    REOPEN_CONTAINER_LOG = "ReopenContainerLog": Id => ();

    EXEC_SYNC = "ExecSync": ExecSync => ExecSyncResponse;
    EXEC = "Exec": ExecRequest => Url;
    ATTACH = "Attach": AttachRequest => Url;
    PORT_FORWARD = "PortForward": PortForwardRequest => Url;

    CONTAINER_STATS = "ContainerStats": Id => One<ContainerStats>;
    LIST_CONTAINER_STATS = "ListContainerStats": One<ContainerStatsFilter> => Many<ContainerStats>;
    POD_SANDBOX_STATS = "PodSandboxStats": Id => One<PodSandboxStats>;
    LIST_POD_SANDBOX_STATS = "ListPodSandboxStats": One<PodSandboxStatsFilter> => Many<PodSandboxStats>;
});

service!(pub(crate) calls of "runtime.v1.ImageService" {
    LIST_IMAGES = "ListImages": One<One<ImageSpec>> => Many<Image>;
    IMAGE_STATUS = "ImageStatus": One<ImageSpec> => One<Image>;
    PULL_IMAGE = "PullImage": PullImage => Id;
    REMOVE_IMAGE = "RemoveImage": One<ImageSpec> => ();
    IMAGE_FS_INFO = "ImageFsInfo": () => ImageFsInfoResponse;
});
