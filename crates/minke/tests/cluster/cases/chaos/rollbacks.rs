//! containerd kills a program whose start has not been answered when its caller hangs up. No node can prevent that.

use std::collections::BTreeSet;

use crate::harness::Scene;

/// The pods to which that has happened, by containerd's own log.
pub(super) fn pods_hit(scene: &Scene) -> BTreeSet<String> {
    if scene.cluster.stack.minke_runtime {
        return BTreeSet::new();
    }
    let log = scene.cluster.log().replace('\\', "");
    let maker =
        |id: &str| log.lines().find(|line| line.contains(" returns ") && line.contains(&format!(" id \"{id}\"")));
    let pod_of = |line: &str| {
        let container = between(line, "error=\"failed to start containerd task \"", '"')?;
        let sandbox = between(maker(container)?, "within sandbox \"", '"')?;
        between(maker(sandbox)?, "{Name:", ',').map(String::from)
    };
    log.lines().filter(|line| line.contains("context canceled")).filter_map(pod_of).collect()
}

fn between<'a>(text: &'a str, before: &str, after: char) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}
