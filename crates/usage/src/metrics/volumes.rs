//! How full the volumes behind claims are.

use std::collections::BTreeMap;

use minke_node::VolumeUsage;

use super::{Family, Labels, Text};

type Figure = fn(&VolumeUsage) -> Option<u64>;

const FAMILIES: [(&str, &str, Figure); 6] = [
    ("kubelet_volume_stats_available_bytes", "Bytes left in the volume.", |it| Some(it.bytes?.available)),
    ("kubelet_volume_stats_capacity_bytes", "The volume's size.", |it| Some(it.bytes?.total)),
    ("kubelet_volume_stats_inodes", "The most inodes in the volume.", |it| Some(it.inodes?.total)),
    ("kubelet_volume_stats_inodes_free", "Inodes left in the volume.", |it| Some(it.inodes?.available)),
    ("kubelet_volume_stats_inodes_used", "Inodes used in the volume.", |it| Some(it.inodes?.used)),
    ("kubelet_volume_stats_used_bytes", "Bytes used in the volume.", |it| Some(it.bytes?.used)),
];

/// A claim that several pods have is there once.
pub(super) fn write(text: &mut Text, volumes: &[VolumeUsage]) {
    let labels = |volume: &VolumeUsage| {
        Some(Labels::of(&[("namespace", &volume.namespace), ("persistentvolumeclaim", volume.claim.as_ref()?)]))
    };
    let claims: BTreeMap<_, _> = volumes.iter().filter_map(|volume| Some((labels(volume)?, volume))).collect();
    for (name, help, figure) in FAMILIES {
        for (labels, volume) in &claims {
            text.sample(&Family::gauge(name, help), labels, figure(volume).map(|count| count as f64));
        }
    }
}
