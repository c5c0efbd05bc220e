//! The cgroups above containers': one for each pod, under one for its QoS class.

use minke_cgroups::{Cgroup, Hierarchies, Limits, Result, Version};
use minke_schema::QosClass;

use crate::Config;
use crate::resources::shares_for;

const BURSTABLE: &str = "burstable";
const BEST_EFFORT: &str = "besteffort";
const POD_PREFIX: &str = "pod";

#[derive(Clone)]
pub(crate) struct Tree {
    root: Option<(Cgroup, Version)>,
    has_classes: bool,
}

impl Tree {
    pub(crate) fn open(config: &Config) -> Result<Self> {
        let Some(path) = &config.cgroup_root else { return Ok(Self { root: None, has_classes: false }) };
        let hierarchies = Hierarchies::discover()?;
        let root = hierarchies.cgroup(path)?;
        for class in [BURSTABLE, BEST_EFFORT].into_iter().filter(|_| config.qos_cgroups) {
            let cgroup = root.child(class)?;
            cgroup.create()?;
            if class == BEST_EFFORT {
                cgroup.apply(&weighing(0))?;
            }
        }
        Ok(Self { root: Some((root, hierarchies.version())), has_classes: config.qos_cgroups })
    }

    pub(crate) fn version(&self) -> Option<Version> {
        self.root.as_ref().map(|(_, version)| *version)
    }

    pub(crate) fn of_pod(&self, uid: &str, class: QosClass) -> Result<Option<Cgroup>> {
        self.of_class(class)?.map(|parent| parent.child(&format!("{POD_PREFIX}{uid}"))).transpose()
    }

    /// Burstable pods together get the CPU that they request in all.
    pub(crate) fn weigh_burstable(&self, milli_cpu: i64) -> Result<()> {
        let class = self.of_class(QosClass::Burstable)?.filter(|_| self.has_classes);
        class.map_or(Ok(()), |class| class.apply(&weighing(milli_cpu)))
    }

    /// Every pod's cgroup that exists, with the pod's uid.
    pub(crate) fn list(&self) -> Vec<(String, Cgroup)> {
        let classes = [QosClass::Guaranteed, QosClass::Burstable, QosClass::BestEffort];
        let parents = classes.into_iter().filter_map(|class| self.of_class(class).ok()?);
        let named = |pod: Cgroup| Some((pod.path().rsplit('/').next()?.strip_prefix(POD_PREFIX)?.to_owned(), pod));
        parents.flat_map(|parent| parent.children().unwrap_or_default()).filter_map(named).collect()
    }

    fn of_class(&self, class: QosClass) -> Result<Option<Cgroup>> {
        let Some((root, _)) = &self.root else { return Ok(None) };
        Ok(Some(match class {
            QosClass::Burstable if self.has_classes => root.child(BURSTABLE)?,
            QosClass::BestEffort if self.has_classes => root.child(BEST_EFFORT)?,
            _ => root.clone(),
        }))
    }
}

/// Makes the cgroup of all pods, and gives it the weight of what they may request. Call it before the node starts.
///
/// With `memory_bytes` and `pids`, pods together cannot take what is kept for the rest of the machine.
pub fn bound_all_pods(root: &Cgroup, milli_cpu: i64, memory_bytes: Option<i64>, pids: Option<i64>) -> Result<()> {
    root.create()?;
    root.apply(&Limits { memory: memory_bytes, pids, ..weighing(milli_cpu) })
}

fn weighing(milli_cpu: i64) -> Limits {
    Limits { cpu_shares: Some(shares_for(milli_cpu).unsigned_abs()), ..Limits::default() }
}
