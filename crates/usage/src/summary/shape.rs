//! The JSON of the summary. What was not measured is absent, never zero.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

/// Declares objects whose every field may be absent.
macro_rules! objects {
    ($($(#[$about:meta])* $name:ident { $($(#[$option:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Default, Serialize)]
        #[serde(rename_all = "camelCase")]
        pub(super) struct $name {
            $($(#[$option])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }
    )*};
}

objects! {
    Summary {
        node: Node,
        pods: Vec<Pod>,
    }

    Node {
        node_name: String,
        system_containers: Vec<Container>,
        start_time: Time,
        #[serde(flatten)] resources: Resources,
        network: Network,
        fs: Disk,
        runtime: Runtime,
        rlimit: Rlimit,
    }

    Runtime {
        image_fs: Disk,
        container_fs: Disk,
    }

    Rlimit {
        time: Time,
        maxpid: u64,
        curproc: u64,
    }

    Pod {
        pod_ref: PodRef,
        start_time: Time,
        containers: Vec<Container>,
        #[serde(flatten)] resources: Resources,
        network: Network,
        volume: Vec<Disk>,
        #[serde(rename = "ephemeral-storage")] ephemeral_storage: Disk,
        #[serde(rename = "process_stats")] process_stats: Processes,
    }

    PodRef {
        name: String,
        namespace: String,
        uid: String,
    }

    Processes {
        #[serde(rename = "process_count")] process_count: usize,
    }

    Container {
        name: String,
        start_time: Time,
        #[serde(flatten)] resources: Resources,
        rootfs: Disk,
        logs: Disk,
    }

    /// All that comes from one cgroup.
    Resources {
        cpu: Cpu,
        memory: Memory,
        io: Io,
        swap: Swap,
    }

    Cpu {
        time: Time,
        usage_nano_cores: u64,
        usage_core_nano_seconds: u64,
        psi: Stalls,
    }

    Memory {
        time: Time,
        available_bytes: u64,
        usage_bytes: u64,
        working_set_bytes: u64,
        rss_bytes: u64,
        page_faults: u64,
        major_page_faults: u64,
        psi: Stalls,
    }

    Io {
        time: Time,
        psi: Stalls,
    }

    Swap {
        time: Time,
        swap_available_bytes: u64,
        swap_usage_bytes: u64,
    }

    Stalls {
        full: Stall,
        some: Stall,
    }

    Stall {
        total: u64,
        avg10: f64,
        avg60: f64,
        avg300: f64,
    }

    Network {
        time: Time,
        #[serde(flatten)] default: Interface,
        interfaces: Vec<Interface>,
    }

    Interface {
        name: String,
        rx_bytes: u64,
        rx_errors: u64,
        tx_bytes: u64,
        tx_errors: u64,
    }

    /// What one user takes of a filesystem, and that filesystem's size. Only a volume has a name.
    Disk {
        time: Time,
        available_bytes: u64,
        capacity_bytes: u64,
        used_bytes: u64,
        inodes_free: u64,
        inodes: u64,
        inodes_used: u64,
        name: String,
        pvc_ref: ClaimRef,
    }

    ClaimRef {
        name: String,
        namespace: String,
    }
}
