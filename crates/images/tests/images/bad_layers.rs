//! Layers that are refused, and leave no trace.

use std::fs;

use minke_images::Error;
use minke_testbed::{EntryType, Image, Layer, Registry, isolated, shell};

use crate::fixture::{add, assert_fails, contents, image_of, image_with, import, noise, pull};
use crate::layers::raw_image;

/// Each image must be refused by import and by pull alike.
fn check(cases: impl IntoIterator<Item = (Image, &'static str)>) {
    let registry = Registry::start();
    add("bystander", &image_with(&["base"]));
    let before = contents();
    for (image, cause) in cases {
        for error in [import(&image.oci_archive("bad")).err(), pull(&registry.push("bad", &image)).err()] {
            assert!(matches!(&error, Some(Error::Refused(message)) if message.contains(cause)), "{cause}: {error:?}");
            assert_eq!(contents(), before, "{cause}");
        }
    }
}

fn on_good_layers(layer: Layer) -> Image {
    image_with(&["base", "new"]).layer(layer)
}

#[test]
fn a_layer_that_would_leave_its_root_is_refused() {
    isolated(|| {
        shell("mkdir /tmp/outside; echo kept > /tmp/outside/file");
        let climb = "../../../../../../../../tmp/outside";
        let link = |target| Layer::new().symlink("out", target);
        check([
            (on_good_layers(Layer::new().file(&format!("{climb}/file"), "")), "escapes"),
            (on_good_layers(Layer::new().file("a/../../file", "")), "escapes"),
            (on_good_layers(Layer::new().file("d/.wh...", "")), "escapes"),
            (on_good_layers(Layer::new().hard_link("link", &format!("{climb}/file"))), "escapes"),
            (on_good_layers(Layer::new().hard_link("link", "/tmp/outside/file")), "not a file in the image"),
            (on_good_layers(link(climb).file("out/file", "")), "escapes"),
            (on_good_layers(link("/tmp/outside").file("out/file", "")), "escapes"),
            (on_good_layers(link("/tmp/outside").hard_link("link", "out/file")), "escapes"),
            (on_good_layers(link("/tmp/outside")).layer(Layer::new().file("out/.wh.file", "")), "escapes"),
            (on_good_layers(Layer::new().symlink(".", "/tmp/outside")), "must be a directory"),
        ]);
        assert_eq!(shell("cd /tmp/outside; ls; cat file; stat -c %h file").trim(), "file\nkept\n1");
    });
}

#[test]
fn a_corrupt_or_truncated_layer_is_refused_even_if_its_digest_matches() {
    isolated(|| {
        let layer = Layer::new().file("f", noise(20_000));
        let (tar, gzip) = (layer.tar(), layer.blob().bytes);
        let flip = |bytes: &[u8], at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
        let plain = |tar: &[u8]| raw_image(tar.to_vec(), tar);
        check([
            (plain(&tar[..10_000]), "truncated"),
            (plain(&tar[..300]), "truncated"),
            (plain(&flip(&tar, 0)), "corrupt"),
            (plain(&noise(3000)), "not a tar archive"),
            (raw_image(gzip[..10_000].to_vec(), &tar), "truncated"),
            (raw_image(gzip[..gzip.len() - 4].to_vec(), &tar), "truncated"),
            (raw_image(flip(&gzip, 10_000), &tar), "corrupt"),
            (raw_image(gzip, b"something else"), "its content: corrupt"),
            (raw_image(b"\xfd7zXZ\0 and so on".to_vec(), &tar), "xz"),
        ]);
    });
}

#[test]
fn a_layer_that_makes_no_sense_or_passes_a_limit_is_refused() {
    isolated(|| {
        check([
            (on_good_layers(Layer::new().file("f", "").file("f/g", "")), "not a directory"),
            (on_good_layers(Layer::new().symlink("a", "a").file("a/f", "")), "too many symlinks"),
            (on_good_layers(Layer::new().dir("d").hard_link("l", "d")), "not a file in the image"),
            (on_good_layers(Layer::new().entry(EntryType::new(b'Q'), "q", "", "")), "unknown"),
            (on_good_layers(Layer::new().entry(EntryType::XHeader, "x", "", "99 a=b\n")), "PAX record"),
            (on_good_layers(Layer::new().file("f", "").owner(u32::MAX.into(), 0)), "not a uid"),
            (on_good_layers(Layer::new().file("f", "").xattr("user.big", vec![0; 2 << 20])), "headers are larger"),
            (on_good_layers(Layer::new().file(&"n".repeat(5000), "")), "4095 bytes"),
            (on_good_layers(Layer::new().dir(&"d/".repeat(257))), "nested deeper"),
            (image_of(vec![Layer::new(); 129]), "129 layers"),
        ]);
    });
}

#[test]
fn a_blob_that_is_not_the_one_in_the_manifest_is_refused() {
    isolated(|| {
        let (registry, image) = (Registry::start(), image_with(&["base", "new"]));
        add("bystander", &image_with(&["base"]));
        let (name, before) = (registry.push("app", &image), contents());
        for blob in [image.layers().last().unwrap(), &image.config_blob(), &image.manifest()] {
            // In gzip this byte is part of a time, and so only the digest can tell.
            let mut altered = blob.bytes.clone();
            altered[4] ^= 1;
            for (bytes, cause) in [(altered, ""), ([&blob.bytes[..], b" "].concat(), "corrupt")] {
                fs::write(registry.blob_path(&blob.digest()), bytes).unwrap();
                assert_fails(pull(&name), cause);
                assert_eq!(contents(), before);
            }
            fs::write(registry.blob_path(&blob.digest()), &blob.bytes).unwrap();
        }
        pull(&name).unwrap();
    });
}

#[test]
fn a_full_disk_is_named_and_the_store_stays_usable() {
    isolated(|| {
        shell("mkdir -p /var/lib/minke; mount -t tmpfs -o size=1m tmpfs /var/lib/minke");
        add("bystander", &image_with(&["base"]));
        let before = contents();
        assert_fails(import(&on_good_layers(Layer::new().file("big", noise(2 << 20))).oci_archive("big")), "No space");
        assert_eq!(contents(), before);
        add("small", &image_with(&["base", "new"]));
    });
}
