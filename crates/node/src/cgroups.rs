//! The cgroups above containers': one for each pod, under one for its QoS class.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minke_cgroups::{Cgroup, Hierarchies, Limits, Version};
use minke_schema::QosClass;
use minke_systemd::{Driver, Result};

use crate::Config;
use crate::resources::shares_for;

const BURSTABLE: &str = "burstable";
const BEST_EFFORT: &str = "besteffort";
const POD_PREFIX: &str = "pod";

#[derive(Clone, Default)]
pub(crate) struct Tree {
    root: Option<Cgroup>,
    driver: Driver,
    has_classes: bool,
    v2: Option<V2>,
    /// What burstable pods request in all, while a thread is at work telling systemd of it.
    untold_milli_cpu: Arc<Mutex<Option<i64>>>,
}

/// What a machine with cgroup v2 can do.
#[derive(Clone, Copy)]
pub(crate) struct V2 {
    pub can_limit_swap: bool,
}

impl Tree {
    pub(crate) fn open(config: &Config) -> Result<Self> {
        let Some(path) = &config.cgroup_root else { return Ok(Self::default()) };
        let (driver, has_classes) = (config.cgroup_driver, config.qos_cgroups);
        let root = driver.cgroup(&Hierarchies::discover()?, path)?;
        if has_classes {
            driver.create(&driver.child(&root, BURSTABLE)?, &Limits::default())?;
            driver.create(&driver.child(&root, BEST_EFFORT)?, &weighing(0))?;
        } else if root.version() == Version::V2 {
            driver.create(&root, &Limits::default())?;
        }
        let v2 = (root.version() == Version::V2).then(|| V2 { can_limit_swap: root.can_limit_swap() });
        Ok(Self { root: Some(root), driver, has_classes, v2, ..Self::default() })
    }

    pub(crate) fn v2(&self) -> Option<V2> {
        self.v2
    }

    pub(crate) fn of_pod(&self, uid: &str, class: QosClass) -> Result<Option<Cgroup>> {
        self.of_class(class)?.map(|parent| self.driver.child(&parent, &format!("{POD_PREFIX}{uid}"))).transpose()
    }

    /// Burstable pods together get the CPU that they request in all. It does not wait for systemd.
    pub(crate) fn weigh_burstable(&self, milli_cpu: i64) {
        if self.driver == Driver::Cgroupfs {
            self.weigh_burstable_now(milli_cpu);
        } else if self.untold().replace(milli_cpu).is_none() {
            let tree = self.clone();
            tokio::task::spawn_blocking(move || {
                let mut next = Some(milli_cpu);
                while let Some(told) = next {
                    tree.weigh_burstable_now(told);
                    let mut untold = tree.untold();
                    untold.take_if(|latest| *latest == told);
                    next = *untold;
                }
            });
        }
    }

    fn untold(&self) -> MutexGuard<'_, Option<i64>> {
        self.untold_milli_cpu.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn weigh_burstable_now(&self, milli_cpu: i64) {
        let class = self.of_class(QosClass::Burstable).map(|class| class.filter(|_| self.has_classes));
        let weigh = |class: Cgroup| self.driver.apply(&class, &weighing(milli_cpu));
        if let Err(error) = class.and_then(|class| class.map_or(Ok(()), weigh)) {
            tracing::warn!("cannot set the CPU weight of burstable pods: {error}");
        }
    }

    /// Every pod's cgroup that exists, with the pod's uid.
    pub(crate) fn list(&self) -> Vec<(String, Cgroup)> {
        let classes = [QosClass::Guaranteed, QosClass::Burstable, QosClass::BestEffort];
        let parents = classes.into_iter().filter_map(|class| self.of_class(class).ok()?);
        let named = |pod: Cgroup| Some((self.driver.name_of(&pod)?.strip_prefix(POD_PREFIX)?.to_owned(), pod));
        parents.flat_map(|parent| parent.children().unwrap_or_default()).filter_map(named).collect()
    }

    fn of_class(&self, class: QosClass) -> Result<Option<Cgroup>> {
        let Some(root) = &self.root else { return Ok(None) };
        Ok(Some(match class {
            QosClass::Burstable if self.has_classes => self.driver.child(root, BURSTABLE)?,
            QosClass::BestEffort if self.has_classes => self.driver.child(root, BEST_EFFORT)?,
            _ => root.clone(),
        }))
    }
}

/// Makes the cgroup of all pods, and gives it the weight of what they may request. Call it before the node starts.
///
/// With `memory_bytes` and `pids`, pods together cannot take what is kept for the rest of the machine.
pub fn bound_all_pods(
    driver: Driver,
    root: &Cgroup,
    milli_cpu: i64,
    memory_bytes: Option<i64>,
    pids: Option<i64>,
) -> Result<()> {
    driver.create(root, &Limits { memory: memory_bytes, pids, ..weighing(milli_cpu) })
}

fn weighing(milli_cpu: i64) -> Limits {
    Limits { cpu_shares: Some(shares_for(milli_cpu).unsigned_abs()), ..Limits::default() }.weighed_in_proportion()
}
