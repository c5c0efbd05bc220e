//! What layers unpack to, as the kernel's overlayfs shows them.

use std::fs;

use minke_testbed::{Blob, Compression, EntryType, Image, Layer, isolated, shell};

use crate::fixture::{add, image_of, in_root, noise};

const TREE: &str = "find . -mindepth 1 | sort | cut -c3- | xargs";

#[track_caller]
fn check(layers: impl IntoIterator<Item = Layer>, script: &str, expected: &str) {
    assert_eq!(in_root(&add("test", &image_of(layers)), script), expected);
}

fn layer() -> Layer {
    Layer::new()
}

pub(crate) fn raw_image(bytes: Vec<u8>, tar: &[u8]) -> Image {
    let blob = |bytes| Blob { media_type: "application/vnd.oci.image.layer.v1.tar".into(), bytes };
    Image::new().raw_layer(blob(bytes), blob(tar.to_vec()).digest())
}

#[test]
fn owners_modes_times_and_special_files_are_kept() {
    isolated(|| {
        let files =
            layer().dir("./d/").mode(0o2750).owner(3, 4).file("/d/setuid", "x").mode(0o4755).owner(3_000_000, 6);
        let files = files.symlink("link", "d").owner(7, 8).entry(EntryType::Fifo, "fifo", "", "");
        let files = files.entry(EntryType::Char, "null", "", "").header(|header| {
            header.set_device_major(1).and_then(|()| header.set_device_minor(3)).unwrap();
        });
        check(
            [files],
            "stat -c '%A %u:%g %Y %t,%T' d d/setuid link fifo null",
            "drwxr-s--- 3:4 1700000000 0,0\n-rwsr-xr-x 3000000:6 1700000000 0,0\nlrwxrwxrwx 7:8 1700000000 0,0\n\
             prw-r--r-- 0:0 1700000000 0,0\ncrw-r--r-- 0:0 1700000000 1,3",
        );
    });
}

#[test]
fn extended_attributes_are_kept_except_those_of_overlayfs() {
    isolated(|| {
        // CAP_DAC_OVERRIDE and CAP_FOWNER, which together make the byte of a newline.
        let capabilities = [1, 0, 0, 2, b'\n', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        let upper = layer().file("tool", "").owner(5, 5).xattr("security.capability", capabilities);
        let upper = upper.xattr("com.apple.provenance", "x").dir("d").xattr("trusted.overlay.opaque", "y");
        let image = add("test", &image_of([layer().file("d/lower", ""), upper]));
        let mut value = [0; 20];
        rustix::fs::getxattr(image.layers[1].join("tool"), "security.capability", &mut value).unwrap();
        assert_eq!(value, capabilities);
        assert_eq!(in_root(&image, TREE), "d d/lower tool");
    });
}

#[test]
fn whiteouts_hide_lower_layers_and_never_their_own() {
    isolated(|| {
        for (upper, expected) in [
            (layer().file(".wh.f", "").file("d/.wh.old", ""), "d"),
            (layer().file(".wh.d", ""), "f"),
            (layer().file("d/.wh..wh..opq", "").file("d/new", ""), "d d/new f"),
            (layer().file("d/new", "").file("d/.wh..wh..opq", ""), "d d/new f"),
            (layer().file(".wh.d", "").file("d/new", ""), "d d/new f"),
            (layer().file("d/new", "").file(".wh.d", ""), "d d/new f"),
            (layer().file("f", "").file(".wh.f", ""), "d d/old f"),
            (layer().file("e/.wh.nothing", ""), "d d/old e f"),
            (layer().file("d/new", "").file(".wh..wh..opq", ""), "d d/new"),
        ] {
            check([layer().file("d/old", "").file("f", ""), upper], TREE, expected);
        }
    });
}

#[test]
fn later_entries_replace_earlier_ones() {
    isolated(|| {
        check([layer().file("f", "1").hard_link("g", "f").file("f", "2")], "cat f g", "21");
        check([layer().file("d/e/f", "").file("d", "file")], "cat d", "file");
        check([layer().file("d/e/f", "").file("d", "").dir("d").file("d/e/g", "")], TREE, "d d/e d/e/g");
        check([layer().file("d/old", ""), layer().file("d", "").dir("d")], TREE, "d");
        check([layer().file("t", "kept").symlink("l", "t").file("l", "-new")], "cat t l", "kept-new");
        check([layer().dir("d").file("d/f", "").dir("d").mode(0o700)], "stat -c %a d; ls d", "700\nf");
    });
}

#[test]
fn a_parent_without_an_entry_looks_as_it_does_beneath() {
    isolated(|| {
        let base = || layer().dir("tmp").mode(0o1777).owner(1, 2);
        let (upper, script) = (|| layer().file("tmp/new/f", ""), "stat -c '%a %u:%g' . tmp tmp/new | xargs");
        check([base(), layer(), upper()], script, "755 0:0 1777 1:2 755 0:0");
        check([base(), layer().file(".wh.tmp", ""), upper()], script, "755 0:0 755 0:0 755 0:0");
        check([layer().file("tmp", ""), upper()], script, "755 0:0 755 0:0 755 0:0");
    });
}

#[test]
fn an_entry_beneath_a_symlink_lands_at_its_target() {
    isolated(|| {
        for target in ["usr/bin", "/usr/bin", "usr/../usr/bin"] {
            let base = || layer().file("usr/bin/sh", "").file("usr/bin/old", "").symlink("bin", target);
            let upper = layer().file("bin/new", "").file("bin/.wh.old", "");
            check([base(), upper], TREE, "bin usr usr/bin usr/bin/new usr/bin/sh");
            check([base().file("bin/new", "")], "ls usr/bin | xargs", "new old sh");
            check([base(), layer().dir("bin").file("bin/new", "")], "ls bin", "new");
        }
    });
}

#[test]
fn hard_links_reach_into_lower_layers_without_changing_them() {
    isolated(|| {
        let base = layer().file("d/f", "text").mode(0o4711).hard_link("same", "/d/f");
        check(
            [base.clone(), layer().hard_link("new", "d/f")],
            "stat -c '%h %a' d/f new; cat new",
            "2 4711\n2 4711\ntext",
        );
        check([base], "stat -c %h d/f", "2");
    });
}

#[test]
fn an_image_may_have_no_layer_or_127_that_repeat() {
    isolated(|| {
        assert!(add("none", &Image::new()).layers.is_empty());
        let pair = [layer().file("f", "1").file("g", ""), layer().file("f", "2").file(".wh.g", "")];
        check(pair.into_iter().cycle().take(127), "ls; cat f", "f\ng\n1");
    });
}

#[test]
fn gnu_tars_long_names_and_sparse_files_unpack_in_every_format() {
    isolated(|| {
        let long = "n".repeat(200);
        shell(&format!(
            "mkdir -p /tmp/in/{long}; cd /tmp/in; echo x > {long}/{long}; ln -s {long}/{long} link; ln {long}/{long} hard
             for n in $(seq 40); do echo $n | dd of=holes bs=64k seek=$n conv=notrunc 2>&1; done; truncate -s 9M holes"
        ));
        for format in ["gnu", "pax --sparse-version=0.0", "pax --sparse-version=0.1", "pax --sparse-version=1.0"] {
            shell(&format!("tar -C /tmp/in --sparse --format={format} -cf /tmp/layer.tar ."));
            let tar = fs::read("/tmp/layer.tar").unwrap();
            let image = add("test", &raw_image(tar.clone(), &tar));
            let kibibytes: u32 = in_root(&image, "diff -r . /tmp/in; du -k holes | cut -f1").parse().unwrap();
            assert!(kibibytes < 4096, "{format}: the holes were filled");
        }
    });
}

#[test]
fn compression_is_told_from_the_bytes_and_may_come_in_pieces() {
    isolated(|| {
        let gzip = |part: &[u8]| {
            std::io::Read::bytes(std::io::BufReader::new(flate2::read::GzEncoder::new(
                part,
                flate2::Compression::fast(),
            )))
            .flatten()
            .collect()
        };
        let skippable = [0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 7];
        let zstd = |part: &[u8]| [&skippable[..], &zstd::encode_all(part, 1).unwrap()].concat();
        for (length, compress) in [(5000, &gzip as &dyn Fn(&[u8]) -> Vec<u8>), (6000, &zstd), (7000, &<[u8]>::to_vec)] {
            let tar = layer().file("f", noise(length)).compression(Compression::Plain).tar();
            let image = add("test", &raw_image(tar.chunks(1000).flat_map(compress).collect(), &tar));
            assert_eq!(fs::read(image.layers[0].join("f")).unwrap(), noise(length));
        }
    });
}
