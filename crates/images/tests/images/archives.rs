//! Imports, in each form that tools save images in.

use std::sync::Arc;

use minke_testbed::{Blob, Compression, Image, Layer, isolated};
use serde_json::{Value, json};

use crate::fixture::{add, assert_fails, contents, image_of, image_with, import, in_root, noise, store};

/// An OCI layout with the index first, as opposed to the test bed's own.
fn layout(entries: &[Value], images: &[&Image], more: &[&Blob]) -> Layer {
    let index = Layer::new().file("./index.json", json!({ "schemaVersion": 2, "manifests": entries }).to_string());
    let blobs = images.iter().flat_map(|image| image.layers().cloned().chain([image.config_blob(), image.manifest()]));
    let path = |blob: &Blob| format!("./blobs/{}", blob.digest().replace(':', "/"));
    blobs.chain(more.iter().copied().cloned()).fold(index, |archive, blob| archive.file(&path(&blob), &blob.bytes))
}

fn named(blob: &Blob, key: &str, name: &str) -> Value {
    let mut entry = blob.descriptor();
    entry["annotations"] = json!({ key: name });
    entry
}

fn tags(archive: &Layer) -> Vec<String> {
    import(&archive.tar()).unwrap().iter().map(|image| image.tags.join(" ")).collect()
}

#[test]
fn docker_saves_legacy_form_imports_however_it_is_compressed() {
    isolated(|| {
        let [base, other, top] = ["base", "other", "top"].map(|name| Layer::new().file(&format!("[{name}]"), name));
        let configs = [base.clone(), other.clone()].map(|first| image_of([first, top.clone()]).config_blob());
        let paths = configs.each_ref().map(|config| format!("{}.json", &config.digest()[7..]));
        let manifest = json!([
            { "Config": paths[0], "RepoTags": ["one:1", "example.test/one:2"], "Layers": ["a/layer.tar", "c/layer.tar"] },
            { "Config": paths[1], "RepoTags": null, "Layers": ["b/layer.tar", "d/layer.tar"] },
        ]);
        let archive = Layer::new().symlink("d/layer.tar", "../c/layer.tar").file("c/layer.tar", top.tar());
        let archive = archive.file("manifest.json", manifest.to_string()).file("c/VERSION", "1.0").file("c/json", "{}");
        let archive = archive.file(&paths[0], &configs[0].bytes).file(&paths[1], &configs[1].bytes);
        let archive = archive.file("b/layer.tar", other.blob().bytes).file("a/layer.tar", base.tar());
        for compression in [Compression::Plain, Compression::Gzip, Compression::Zstd] {
            let images = import(&archive.clone().compression(compression).blob().bytes).unwrap();
            assert_eq!(images[0].tags, ["docker.io/library/one:1", "example.test/one:2"]);
            assert_eq!((&images[1].id, images[1].tags.len()), (&configs[1].digest(), 0));
            assert_eq!(in_root(&images[0], "cat *; stat -c %h *top*"), "basetop1");
            assert_eq!(in_root(&images[1], "cat *"), "othertop");
            images.iter().for_each(|image| drop(store().remove(&image.id).unwrap()));
        }
        assert_fails(store().import(&archive.tar()[..], Some("name"), Arc::new(())), "2 images");
    });
}

#[test]
fn oci_names_come_from_either_annotation_or_from_the_caller() {
    isolated(|| {
        let [a, b, c] = ["a", "b", "c"].map(|name| image_with(&[name]));
        let entries = [
            named(&a.manifest(), "io.containerd.image.name", "docker.io/library/a:1"),
            named(&a.manifest(), "io.containerd.image.name", "docker.io/library/a:2"),
            named(&b.manifest(), "org.opencontainers.image.ref.name", "example.test/b"),
            named(&c.manifest(), "org.opencontainers.image.ref.name", "latest"),
        ];
        let expected = ["", "docker.io/library/a:1 docker.io/library/a:2", "example.test/b:latest"];
        assert_eq!(tags(&layout(&entries, &[&a, &b, &c], &[])), expected);

        let renamed = store().import(&c.oci_archive("Not A Name:1")[..], Some("mine"), Arc::new(())).unwrap();
        assert_eq!(renamed[0].tags, ["docker.io/library/mine:latest"]);
        assert_eq!(store().list().unwrap().len(), 3);
    });
}

#[test]
fn an_index_may_list_platforms_that_were_not_saved() {
    isolated(|| {
        let (here, foreign) = (image_with(&["here"]), image_with(&["foreign"]).architecture("mips"));
        let index = Image::index(&[foreign.clone(), here.clone()]);
        let entry = [named(&index, "io.containerd.image.name", "example.test/app:1")];
        let image = import(&layout(&entry, &[&here], &[&index]).tar()).unwrap().remove(0);
        assert_eq!(
            (image.id, image.digests),
            (here.config_blob().digest(), vec![format!("example.test/app@{}", index.digest())])
        );
        assert_fails(import(&layout(&entry, &[&foreign], &[&index]).tar()), "on offer: linux/mips");

        let flat: Value = serde_json::from_slice(&index.bytes).unwrap();
        let images = import(&layout(flat["manifests"].as_array().unwrap(), &[&foreign, &here], &[]).tar()).unwrap();
        assert_eq!(images.into_iter().map(|image| image.id).collect::<Vec<_>>(), [here.config_blob().digest()]);
    });
}

#[test]
fn a_broken_archive_adds_none_of_its_images() {
    isolated(|| {
        add("bystander", &image_with(&["base"]));
        let before = contents();
        let (good, bad) = (image_with(&["good"]), image_of([Layer::new().hard_link("link", "nothing")]));
        let both = [good.manifest().descriptor(), bad.manifest().descriptor()];
        let whole = image_of([Layer::new().file("f", noise(20_000))]).oci_archive("app:1");
        let top = format!("blobs/{}", good.layers().next().unwrap().digest().replace(':', "/"));
        for (archive, cause) in [
            (layout(&both, &[&good, &bad], &[]).tar(), "not a file in the image"),
            (layout(&both, &[&good], &[]).tar(), "it lacks"),
            (layout(&both[..1], &[&good], &[]).file(&top, Layer::new().tar()).tar(), "corrupt"),
            (layout(&both[..1], &[&good], &[]).symlink(&top, "../../../file").tar(), "escapes"),
            (layout(&[], &[], &[]).tar(), "no image"),
            (good.oci_archive("minke.invalid/host:latest"), "built-in image"),
            (whole[..10_000].to_vec(), "truncated"),
            (Layer::new().file("etc/passwd", "root").tar(), "docker save"),
            (b"apiVersion: v1".to_vec(), "not a tar archive"),
            (Vec::new(), "neither"),
        ] {
            assert_fails(import(&archive), cause);
            assert_eq!(contents(), before, "{cause}");
        }
    });
}
