//! From creating a pod whose large image is only in the registry, until it is Ready.

use std::path::PathBuf;
use std::{env, fs, thread};

use minke_testbed::{Blob, Layer, shell};
use serde_json::json;

use super::figures::Sheet;
use super::rig::Rig;
use super::usage::{self, Side};
use super::{Plan, pods};

/// Unpacked.
const LAYER_MEGABYTES: [usize; 5] = [80, 200, 130, 60, 30];
const FILES_IN_A_DIRECTORY: usize = 40;

/// Their files are pieces of a real program, so they compress as programs do. Most are small, and the few large ones
/// hold most of the bytes.
pub(super) fn make_layers(plan: &Plan) {
    let program = fs::read(env::var("MINKE_TEST_TOOLS").unwrap() + "/kubelet").unwrap();
    let make = |index: usize| {
        let (mut random, mut layer) = (fastrand::Rng::with_seed(index as u64), Layer::new());
        let (mut left, mut number) = (plan.size(LAYER_MEGABYTES[index] * 1_000_000), 0);
        while left > 0 {
            let directory = format!("files-{index}-{}", number / FILES_IN_A_DIRECTORY);
            if number % FILES_IN_A_DIRECTORY == 0 {
                layer = layer.dir(&directory);
            }
            let most = if number % 500 == 499 { 1 << 25 } else { 1 << random.u32(9..=17) };
            let size = random.usize(1..most).min(left);
            let start = random.usize(..program.len() - size);
            layer = layer.file(&format!("{directory}/{number}"), &program[start..start + size]);
            (left, number) = (left - size, number + 1);
        }
        fs::write(path(plan, index, "tar"), layer.tar()).unwrap();
        shell(&format!("gzip --keep '{}'", path(plan, index, "tar").display()));
    };
    thread::scope(|scope| (0..LAYER_MEGABYTES.len()).for_each(|index| drop(scope.spawn(move || make(index)))));
}

pub(super) fn measure(rig: &Rig, plan: &Plan, sheet: &mut Sheet) {
    let size = plan.size(LAYER_MEGABYTES.iter().sum());
    let gzipped = (0..LAYER_MEGABYTES.len()).map(|index| fs::metadata(path(plan, index, "tar.gz")).unwrap().len());
    let label = format!("A {size} MB image ({} MB gzipped), to Ready", gzipped.sum::<u64>() / 1_000_000);
    for (round, name) in pods::names("large", 0..plan.share(4)).into_iter().enumerate() {
        let mut image = rig.workload.clone();
        for index in 0..LAYER_MEGABYTES.len() {
            // Empty archives after its end make it a layer that the node has not seen, with nothing to compress again.
            let padded = |kind, padding: Vec<u8>| {
                let mut bytes = fs::read(path(plan, index, kind)).unwrap();
                bytes.extend_from_slice(&padding.repeat(round));
                Blob { bytes, ..Layer::new().blob() }
            };
            image = image
                .raw_layer(padded("tar.gz", Layer::new().blob().bytes), padded("tar", Layer::new().tar()).digest());
        }
        let container = json!({"name": "main", "image": rig.registry.push(&format!("{name}:1"), &image)});
        drop(image);
        rustix::fs::sync();

        let name = [name];
        let time = pods::start(&name, &json!({"containers": [container]}), pods::is_ready);
        let process = usage::processes(Side::Workload).pop().expect("the pod was Ready with no program");
        let sizes = shell(&format!("find {}/root/files-* -type f -printf '%s\\n'", process.display()));
        assert_eq!(sizes.lines().flat_map(str::parse::<usize>).sum::<usize>(), size * 1_000_000, "bytes in the pod");
        sheet.headline(&label, "ms", rig.stack.name, time);
        pods::remove(&name);
    }
}

fn path(plan: &Plan, index: usize, kind: &str) -> PathBuf {
    plan.scratch.join(format!("layer-{index}.{kind}"))
}
