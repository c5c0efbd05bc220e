//! Reading layers without mounting them.

use minke_images::MergedView;
use minke_testbed::{EntryType, Layer, isolated, shell};

use crate::fixture::{add, assert_fails, image_of, in_root};

#[test]
fn files_are_read_as_a_container_would_see_them() {
    isolated(|| {
        shell("echo host > /tmp/file");
        let lower =
            Layer::new().file("etc/kept", "1").file("etc/changed", "2").file("etc/gone", "").file("opt/old", "");
        let upper = Layer::new().file("etc/changed", "3").file("etc/.wh.gone", "").file("opt/.wh..wh..opq", "");
        let upper = upper.symlink("up", "../../../etc").symlink("host", "/tmp/file").symlink("loop", "loop");
        let upper = upper.symlink("opt/link", "/up/changed").entry(EntryType::Fifo, "fifo", "", "");
        let view = MergedView::new(&add("test", &image_of([lower, upper])).layers);
        for (path, expected) in [
            ("/etc/kept", Some("1")),
            ("etc/changed", Some("3")),
            ("/up/kept", Some("1")),
            ("/opt/link", Some("3")),
            ("/etc/gone", None),
            ("/opt/old", None),
            ("/host", None),
            ("/../../../../../../tmp/file", None),
            ("/etc/kept/below", None),
        ] {
            assert_eq!(view.read(path, 1).unwrap().as_deref(), expected.map(str::as_bytes), "{path}");
        }
        assert_fails(view.read("/fifo", 1), "not a regular file");
        assert_fails(view.read("/loop", 1), "too many symlinks");
        assert_fails(view.read("/etc/kept", 0), "larger than");
        assert_eq!(MergedView::new(&[]).read("/etc/kept", 1).unwrap(), None);
    });
}

#[test]
fn a_copied_directory_matches_the_mounted_one() {
    isolated(|| {
        let lower = Layer::new().dir("data").mode(0o2770).owner(9, 9).file("data/gone", "").dir("data/sub").owner(1, 1);
        let lower =
            lower.file("data/sub/a", "a").mode(0o4755).xattr("trusted.note", "n").hard_link("data/b", "data/sub/a");
        let upper = Layer::new().file("data/.wh.gone", "").symlink("data/link", "/tmp").symlink("alias", "/data");
        let image = add("test", &image_of([lower, upper.entry(EntryType::Fifo, "data/fifo", "", "")]));
        let view = MergedView::new(&image.layers);
        view.copy_dir("/alias", "/tmp/copy").unwrap();
        view.copy_dir("/absent", "/tmp/copy").unwrap();

        let listing = "find . -printf '%p %M %U:%G %T@ %l\\n' | LC_ALL=C sort; stat -c %h b; cat b";
        assert_eq!(shell(&format!("cd /tmp/copy; {listing}")).trim(), in_root(&image, &format!("cd data; {listing}")));
        assert_eq!(rustix::fs::getxattr("/tmp/copy/b", "trusted.note", &mut [0; 8]), Ok(1));
        assert_fails(view.copy_dir("/data/b", "/tmp/other"), "not a directory");
    });
}
