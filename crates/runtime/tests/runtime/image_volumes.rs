//! Images that are mounted as volumes.

use std::sync::Arc;

use minke_cri::*;
use minke_testbed::{Image, Layer, shell};

use crate::harness::{Daemon, assert_fails, on_machine, store, with_each_handler};
use crate::requests::{IDLE, container};
use crate::users::{able_handlers, mapped, mapped_pod};

const DATA: &str = "example.test/data:1";

fn import() {
    let lower = Layer::new().file("a/one", "1\n").file("a/run", "#!/bin/sh\n").mode(0o755).symlink("out", "/../a");
    let image = Image::new().layer(lower).layer(Layer::new().file("two", "2\n").mode(0o600));
    store().import(&image.oci_archive(DATA)[..], None, Arc::new(())).unwrap();
}

fn with_image(mut config: ContainerConfig, mounts: &[(&str, &str)]) -> ContainerConfig {
    config.mounts.extend(mounts.iter().map(|(at, part)| Mount {
        container_path: (*at).into(),
        image: Some(ImageSpec { image: DATA.into(), ..Default::default() }),
        image_sub_path: (*part).into(),
        ..Default::default()
    }));
    config
}

#[test]
fn an_image_or_a_part_of_it_can_be_read_and_no_more() {
    with_each_handler(|daemon, sandbox| {
        import();
        let script = "exec 2>&1; cat /all/a/one /all/two /part/one /linked/one /file; touch /all/new; /part/run";
        let mounts = [("/all", ""), ("/part", "a"), ("/linked", "out"), ("/file", "two")];
        let seen = daemon.output(sandbox, &with_image(container("app", script), &mounts));
        assert_eq!(seen[..5], ["1", "2", "1", "1", "2"]);
        assert!(seen[5].contains("Read-only") && seen[6].contains("Permission denied"), "{seen:?}");
        let refused = daemon.create(sandbox, &with_image(container("absent", IDLE), &[("/part", "b")]));
        assert!(refused.as_ref().unwrap_err().message.starts_with("ImageVolumeMountFailed"));
        assert_fails(refused, "has no \"b\"");
    });
}

#[test]
fn its_files_keep_their_owners_in_a_user_namespace_and_outlast_the_images_removal() {
    on_machine(|| {
        import();
        let daemon = Daemon::start();
        let launch = |handler: &String| {
            let sandbox = daemon.sandbox_with(&mapped_pod(&format!("pod-{handler}")), handler);
            (daemon.launch(&sandbox, &with_image(mapped("app", IDLE), &[("/all", "")])), sandbox)
        };
        let running: Vec<_> = able_handlers(&daemon).iter().map(launch).collect();
        drop(daemon);
        store().remove(DATA).unwrap();
        let daemon = Daemon::start();
        for (id, sandbox) in running {
            assert_eq!(daemon.inside(&id, "cat /all/two; stat -c %u /all /all/two"), "2\n0\n0");
            daemon.wait(daemon.cri.remove_pod_sandbox(&sandbox)).unwrap();
        }
        drop(daemon);
        store().sweep().unwrap();
        assert_eq!(shell("find /var/lib/minke/images -name two"), "");
    });
}
