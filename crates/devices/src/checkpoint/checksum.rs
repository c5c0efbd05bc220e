//! The kubelet's checksum: FNV-1a of the data as Go prints it, with each value's type.

use super::{Data, Entry};

pub(super) fn of(data: &Data) -> u64 {
    let entries = list("[]checkpoint.PodDevicesEntry", data.pod_device_entries.as_ref(), entry);
    let resources = map("map[string][]string", data.registered_devices.as_ref(), |(name, ids)| {
        format!("{name}:{}", texts(ids.as_ref()))
    });
    let printed = format!("(checkpoint.checkpointData){{PodDeviceEntries:{entries} RegisteredDevices:{resources}}}");
    minke_model::go_checksum(&printed).into()
}

fn entry(Entry { pod, container_name, resource_name, ids, equipment }: &Entry) -> String {
    let ids = map("checkpoint.DevicesPerNUMA", ids.as_ref(), |(node, ids)| format!("{node}:{}", texts(ids.as_ref())));
    let bytes = list("[]uint8", equipment.as_ref().map(|bytes| &bytes.0), u8::to_string);
    format!(
        "{{PodUID:(string){pod} ContainerName:(string){container_name} ResourceName:(string){resource_name} \
         DeviceIDs:{ids} AllocResp:{bytes}}}"
    )
}

/// As a map's value, which goes without its type.
fn texts(texts: Option<&Vec<String>>) -> String {
    texts.map_or("<nil>".into(), |texts| format!("[{}]", texts.join(" ")))
}

fn list<T: IntoIterator>(kind: &str, items: Option<T>, print: impl Fn(T::Item) -> String) -> String {
    joined(kind, "[", items, print)
}

fn map<T: IntoIterator>(kind: &str, items: Option<T>, print: impl Fn(T::Item) -> String) -> String {
    joined(kind, "map[", items, print)
}

fn joined<T: IntoIterator>(kind: &str, opening: &str, items: Option<T>, print: impl Fn(T::Item) -> String) -> String {
    match items {
        None => format!("({kind})<nil>"),
        Some(items) => format!("({kind}){opening}{}]", items.into_iter().map(print).collect::<Vec<_>>().join(" ")),
    }
}
