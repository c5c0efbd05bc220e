//! Pulls from a real registry.

use std::sync::{Arc, Mutex};

use minke_images::{Config, Error, Progress};
use minke_testbed::{Blob, Compression, Image, Layer, Registry, isolated};
use serde_json::{Value, json};

use crate::fixture::{assert_fails, image_with, in_root, pull, runtime, store};

/// For each layer: its number, its size, the bytes read, and whether it finished.
#[derive(Default)]
struct Bars(Mutex<Vec<(usize, u64, u64, bool)>>);

impl Progress for Bars {
    fn started(&self, layer: usize, _: &str, size: u64) {
        self.0.lock().unwrap().push((layer, size, 0, false));
    }

    fn advanced(&self, layer: usize, position: u64) {
        self.0.lock().unwrap().iter_mut().find(|bar| bar.0 == layer).unwrap().2 = position;
    }

    fn finished(&self, layer: usize) {
        self.0.lock().unwrap().iter_mut().find(|bar| bar.0 == layer).unwrap().3 = true;
    }
}

fn edited(blob: &Blob, edit: impl FnOnce(&mut Value)) -> Blob {
    let mut json = serde_json::from_slice(&blob.bytes).unwrap();
    edit(&mut json);
    Blob { bytes: json.to_string().into(), ..blob.clone() }
}

#[test]
fn a_pulled_image_has_its_files_settings_and_names() {
    isolated(|| {
        let registry = Registry::start();
        let image = Image::busybox()
            .layer(Layer::new().file("zstd", "z").compression(Compression::Zstd))
            .layer(Layer::new().file("plain", "p").compression(Compression::Plain))
            .config("User", "app:extra")
            .config("Entrypoint", Value::Null)
            .config("WorkingDir", "/home")
            .config("StopSignal", "SIGINT")
            .config("Volumes", json!({ "/data": {} }));
        let name = registry.push("team/app:1", &image);
        let pulled = pull(&name).unwrap();
        assert_eq!(in_root(&pulled, "chroot . /bin/cat /zstd /plain"), "zp");
        let config = Config {
            user: "app:extra".into(),
            env: vec!["PATH=/bin".into()],
            entrypoint: vec![],
            cmd: vec!["sh".into()],
            working_dir: "/home".into(),
            stop_signal: "SIGINT".into(),
            volumes: vec!["/data".into()],
        };
        assert_eq!((&pulled.id, &pulled.config), (&image.config_blob().digest(), &config));
        assert_eq!(pulled.digests, [format!("{}/team/app@{}", registry.address(), image.manifest().digest())]);
        assert_eq!(store().find(&name).unwrap(), Some(pulled));
    });
}

#[test]
fn only_missing_layers_are_fetched_and_reported() {
    isolated(|| {
        let (registry, image, bars) = (Registry::start(), image_with(&["base", "top"]), Arc::new(Bars::default()));
        pull(&registry.push("base", &image_with(&["base"]))).unwrap();
        for _ in 0..2 {
            runtime().block_on(store().pull(&registry.push("top", &image), None, bars.clone())).unwrap();
        }
        let size = image.layers().last().unwrap().bytes.len() as u64;
        assert_eq!(*bars.0.lock().unwrap(), [(1, size, size, true)]);
    });
}

#[test]
fn a_digest_wins_over_the_tag_beside_it_and_keeps_its_image() {
    isolated(|| {
        let (registry, old, new) = (Registry::start(), image_with(&["old"]), image_with(&["new"]));
        let name = registry.push("app:1", &old);
        pull(&name).unwrap();
        registry.push("app:1", &new);
        let pinned = format!("{name}@{}", old.manifest().digest());
        assert_eq!(pull(&pinned).unwrap().id, old.config_blob().digest());
        assert_eq!(pull(&name).unwrap().id, new.config_blob().digest());
        assert_eq!(store().find(&pinned).unwrap().unwrap().tags, [""; 0]);
    });
}

#[test]
fn an_index_gives_this_machines_image_or_says_what_it_has() {
    isolated(|| {
        let registry = Registry::start();
        let images = [image_with(&["a"]).architecture("mips"), image_with(&["attestation"]), image_with(&["b"])];
        assert_fails(pull(&registry.push_index("app:foreign", &images[..1])), "platforms on offer: linux/mips");

        registry.push_index("app:1", &images);
        let index = edited(&Image::index(&images), |index| {
            index["manifests"][1]["annotations"] = json!({ "vnd.docker.reference.type": "attestation-manifest" });
        });
        let pulled = pull(&registry.push_manifest("app:1", &index, [])).unwrap();
        assert_eq!(pulled.id, images[2].config_blob().digest());
        assert!(pulled.digests[0].ends_with(&index.digest()));
    });
}

#[test]
fn dockers_manifests_are_read_and_other_artifacts_refused() {
    isolated(|| {
        let (registry, image) = (Registry::start(), image_with(&["a"]));
        registry.push("app", &image);
        let docker = edited(&image.manifest(), |manifest| {
            manifest["mediaType"] = "application/vnd.docker.distribution.manifest.v2+json".into();
            manifest["config"]["mediaType"] = "application/vnd.docker.container.image.v1+json".into();
            manifest["layers"][0]["mediaType"] = "application/vnd.docker.image.rootfs.diff.tar.gzip".into();
        });
        assert_eq!(in_root(&pull(&registry.push_manifest("app:docker", &docker, [])).unwrap(), "ls"), "a");

        let helm = "application/vnd.cncf.helm.config.v1+json";
        let chart = edited(&image.manifest(), |manifest| manifest["config"]["mediaType"] = helm.into());
        assert_fails(
            pull(&registry.push_manifest("app:chart", &chart, [])),
            &format!("not a container image but {helm:?}"),
        );
    });
}

#[test]
fn an_absent_image_and_an_absent_registry_are_told_apart() {
    isolated(|| {
        let registry = Registry::start();
        let name = format!("{}/nothing", registry.address());
        assert!(matches!(pull(&name), Err(Error::NotFound(message)) if message.contains(&name)));
        drop(registry);
        assert!(matches!(pull(&name), Err(Error::Registry(message)) if message.contains("refused")));
        assert!(matches!(pull("UPPER"), Err(Error::InvalidName { .. })));
    });
}
