//! The recipe for a CI job, as the guide gives it.

use minke_testbed::{Image, Layer, Snapshot};

use super::*;

#[test]
#[ignore = "it needs kubectl: scripts/test-cluster applications"]
fn it_passes_with_a_good_image_fails_with_a_bad_one_and_leaves_nothing() {
    isolated(|| {
        let broken = Layer::new().file("bin/wget", "#!/bin/sh\nexit 7\n").mode(0o755);
        let before = Snapshot::take();
        for (image, code, told) in [(Image::busybox(), 0, "app-"), (Image::busybox().layer(broken), 7, "Exit Code:")] {
            image.write_oci_archive("app:dev", "/tmp/app.tar");
            let job = attempt(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/ci/job.sh </tmp/app.tar"));
            job.assert_code(code).assert_in_order(&["successfully rolled out", told]);
            assert_eq!(sh("find /var/lib -path '*minke-job*'"), "");
            before.assert_unchanged();
        }
    });
}
