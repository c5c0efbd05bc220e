//! A volume on a filesystem that takes no writes.

use std::path::Path;

use minke_testbed::{isolated, shell};
use minke_volumes::{File, write_files};

#[test]
fn an_update_that_the_disk_refuses_leaves_the_last_version_whole() {
    isolated(|| {
        shell("mkdir /run/disk; mount -t tmpfs -o size=1m none /run/disk; mkdir /run/disk/volume");
        let update = |text: &str| {
            let file = |name: &str| (name.into(), File { content: text.into(), mode: 0o644, owner: None });
            write_files(Path::new("/run/disk/volume"), &["a", "b"].map(file).into(), None)
        };
        let shown = || shell("cd /run/disk/volume; cat a b; ls -A | wc -l");
        for (fault, mend, cause) in [
            ("! cat /dev/zero >/run/disk/filler", "rm /run/disk/filler", "No space left on device"),
            ("mount -o remount,ro /run/disk", "mount -o remount,rw /run/disk", "Read-only file system"),
        ] {
            update("old ").unwrap();
            shell(fault);
            let error = update("new ").unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
            assert_eq!(shown().trim(), "old old 4");
            shell(mend);
            update("new ").unwrap();
            assert_eq!(shown().trim(), "new new 4");
        }
    });
}
