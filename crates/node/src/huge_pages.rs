//! Huge pages: what the machine has set aside, and how much of that a container may use.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use k8s_openapi::api::core::v1::Pod;
use minke_schema::{Quantity, Resources, pod_requests};

use crate::pod::PodExt;

const POOLS: &str = "/sys/kernel/mm/hugepages";
const PREFIX: &str = "hugepages-";

#[derive(Clone, Debug, Default)]
pub struct HugePages {
    /// The bytes that are set aside, by the size of a page.
    pools: BTreeMap<u64, u64>,
    /// Whether cgroups can limit them.
    is_limited: bool,
}

impl HugePages {
    pub fn of_this_machine(is_limited: bool) -> Self {
        Self { pools: pools(Path::new(POOLS)), is_limited }
    }

    /// In bytes, by the resource's name.
    pub fn offered(&self) -> impl Iterator<Item = (String, i64)> {
        let named = |(size, bytes): (&u64, &u64)| {
            (format!("{PREFIX}{}i", spelled(*size)), i64::try_from(*bytes).unwrap_or(i64::MAX))
        };
        self.pools.iter().map(named)
    }

    pub fn total_bytes(&self) -> i64 {
        self.offered().fold(0, |sum, (_, bytes)| sum.saturating_add(bytes))
    }

    /// By the size as cgroups write it. `limit` gives a resource's, and without one it is 0.
    ///
    /// An empty pool needs none, which spares most machines a write for each container.
    pub(crate) fn limits(&self, limit: impl Fn(&str) -> Option<Quantity>) -> BTreeMap<String, u64> {
        let pools = self.pools.keys().zip(self.offered()).filter(|(_, (_, bytes))| *bytes > 0 && self.is_limited);
        let bytes = |name: &str| limit(name).map_or(0, |limit| limit.value().unsigned_abs());
        pools.map(|(size, (name, _))| (format!("{}B", spelled(*size)), bytes(&name))).collect()
    }
}

/// The size of the pages behind an emptyDir's medium, unless that is not one of huge pages.
pub(crate) fn page_size(pod: &Pod, medium: &str) -> Option<Result<u64, String>> {
    let bytes = |size: &str| size.parse::<Quantity>().ok().map(|size| size.value().unsigned_abs());
    let named = medium.strip_prefix("HugePages")?.strip_prefix('-').map(bytes);
    let requests: Resources = pod_requests(pod.spec());
    let sizes = requests.iter().filter_map(|(name, _)| bytes(name.strip_prefix(PREFIX)?));
    Some(match sizes.filter(|size| named.is_none_or(|named| named == Some(*size))).collect::<Vec<_>>()[..] {
        [size] => Ok(size),
        [] => Err(format!("the medium is {medium}, and the pod requests no such pages")),
        _ => Err("the pod requests huge pages of several sizes, so the medium must name one".into()),
    })
}

fn pools(directory: &Path) -> BTreeMap<u64, u64> {
    let pool = |entry: fs::DirEntry| {
        let kibibytes: u64 = entry.file_name().to_str()?.strip_prefix(PREFIX)?.strip_suffix("kB")?.parse().ok()?;
        let count: u64 = fs::read_to_string(entry.path().join("nr_hugepages")).ok()?.trim().parse().ok()?;
        let size = kibibytes.checked_mul(1024)?;
        Some((size, size.saturating_mul(count)))
    };
    fs::read_dir(directory).into_iter().flatten().flatten().filter_map(pool).collect()
}

/// As in `2M`, for 2 MiB.
fn spelled(size: u64) -> String {
    let (shift, unit) =
        [(30, 'G'), (20, 'M')].into_iter().find(|(shift, _)| size.trailing_zeros() >= *shift).unwrap_or((10, 'K'));
    format!("{}{unit}", size >> shift)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pod::example;

    #[test]
    fn each_pool_is_offered_and_those_with_pages_are_limited() {
        let directory = tempfile::tempdir().unwrap();
        for (name, count) in [("hugepages-64kB", "1\n"), ("hugepages-2048kB", "8\n"), ("hugepages-1048576kB", "0\n")] {
            fs::create_dir(directory.path().join(name)).unwrap();
            fs::write(directory.path().join(name).join("nr_hugepages"), count).unwrap();
        }
        let pages = HugePages { pools: pools(directory.path()), is_limited: true };
        let offered = [("hugepages-64Ki", 64 << 10), ("hugepages-2Mi", 16 << 20), ("hugepages-1Gi", 0)];
        assert_eq!(Vec::from_iter(pages.offered()), offered.map(|(name, bytes)| (name.to_owned(), bytes)));
        let limits = pages.limits(|name| (name == "hugepages-2Mi").then(|| (4 << 20).into()));
        assert_eq!(limits, [("2MB".into(), 4 << 20), ("64KB".into(), 0)].into());
    }

    #[test]
    fn a_volume_has_the_pages_that_its_pod_requests() {
        let size = |requests, medium| {
            let pod = example(json!({"containers": [{"name": "a", "resources": {"requests": requests}}]}));
            page_size(&pod, medium).map(Result::ok)
        };
        let (one, two) = (json!({"hugepages-2Mi": "2Mi"}), json!({"hugepages-2Mi": "2Mi", "hugepages-1Gi": "1Gi"}));
        assert_eq!(size(&one, "Memory"), None);
        assert_eq!(size(&one, "HugePages"), Some(Some(2 << 20)));
        assert_eq!(size(&one, "HugePages-1Gi"), Some(None));
        assert_eq!(size(&two, "HugePages"), Some(None));
        assert_eq!(size(&two, "HugePages-1Gi"), Some(Some(1 << 30)));
    }
}
