//! Reads and writes of block devices.

use std::collections::BTreeMap;

use crate::{Cgroup, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceIo {
    pub reads: u64,
    pub writes: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl Cgroup {
    /// By major and minor number, for each device that the cgroup has used.
    pub fn block_io(&self) -> Result<BTreeMap<(u32, u32), DeviceIo>> {
        let mut devices = BTreeMap::<_, DeviceIo>::new();
        if self.is_v2() {
            // 8:0 rbytes=1 wbytes=2 rios=3 wios=4
            for (device, rest) in self.control("io.stat")?.text.lines().filter_map(split_device) {
                let value = |key| rest.split(' ').find_map(|pair| pair.strip_prefix(key)?.parse().ok()).unwrap_or(0);
                let [reads, writes, read_bytes, written_bytes] = ["rios=", "wios=", "rbytes=", "wbytes="].map(value);
                devices.insert(device, DeviceIo { reads, writes, read_bytes, written_bytes });
            }
        } else {
            for (name, is_bytes) in [("io_serviced", false), ("io_service_bytes", true)] {
                // 8:0 Read 1
                let file = self.control(&format!("blkio.throttle.{name}_recursive"))?;
                for (device, rest) in file.text.lines().filter_map(split_device) {
                    let Some((kind, count)) = rest.split_once(' ') else { continue };
                    let io = devices.entry(device).or_default();
                    let field = match (kind, is_bytes) {
                        ("Read", false) => &mut io.reads,
                        ("Write", false) => &mut io.writes,
                        ("Read", true) => &mut io.read_bytes,
                        ("Write", true) => &mut io.written_bytes,
                        _ => continue,
                    };
                    *field = count.parse().unwrap_or(0);
                }
            }
        }
        devices.retain(|_, io| *io != DeviceIo::default());
        Ok(devices)
    }
}

fn split_device(line: &str) -> Option<((u32, u32), &str)> {
    let (device, rest) = line.split_once(' ')?;
    let (major, minor) = device.split_once(':')?;
    Some(((major.parse().ok()?, minor.parse().ok()?), rest))
}
