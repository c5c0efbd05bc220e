//! What an image's layers and settings mean to a container, and the `minke image` commands.

use minke_testbed::{Compression, Image, Layer};
use serde_json::json;

use super::pods::{
    app, check, check_output, check_refused, container, entries, manifest, merged, simple, start_waiting, with_image,
    write,
};
use crate::harness::{BUSYBOX, Run, Transcript, minke, on_machine};

pub(super) const LAYERS: &str = "/var/lib/minke/images/layers";

/// Runs `minke image ...`.
pub(super) fn image(arguments: &[&str]) -> Transcript {
    Run::of(minke(&[&["image"], arguments].concat()), b"").finish()
}

#[test]
fn the_images_settings_apply_where_the_pod_is_silent() {
    on_machine(|| {
        let report = r#"echo "$0 $* as $(id -u):$(id -g) in $PWD with $A $B""#;
        let configured = Image::busybox()
            .config("User", "app:extra")
            .config("WorkingDir", "/home/app")
            .config("Env", ["PATH=/bin", "A=image", "B=image"])
            .config("Entrypoint", ["sh", "-c", report, "entry"])
            .config("Cmd", ["cmd"]);
        let bare = merged(json!({"name": "app"}), with_image(&configured));
        let others = json!({"args": ["arg"], "workingDir": "/tmp", "env": [{"name": "B", "value": "pod"}]});
        for (fields, expected) in [
            (json!({}), "entry cmd as 1000:2000 in /home/app with image image"),
            (others, "entry arg as 1000:2000 in /tmp with image pod"),
            (json!({"command": ["echo", "own"]}), "own"),
        ] {
            check(&manifest(json!({}), &[merged(bare.clone(), fields)]), &[expected]);
        }
    });
}

#[test]
fn whiteouts_hide_and_hard_links_share() {
    on_machine(|| {
        let lower = Layer::new().dir("d").file("d/gone", "").file("d/kept", "").dir("opaque").file("opaque/old", "");
        let upper = Layer::new().file("d/.wh.gone", "").file("opaque/.wh..wh..opq", "").file("opaque/new", "");
        let upper = upper.file("one", "text\n").hard_link("two", "one").compression(Compression::Zstd);
        let script = "ls -A /d; ls -A /opaque; cat /two; stat -c %h /two; try test /one -ef /two";
        let layered = with_image(&Image::busybox().layer(lower).layer(upper));
        check(&simple(script, layered), &["kept", "new", "text", "2", "ok"]);
    });
}

#[test]
fn an_image_of_127_layers_runs() {
    on_machine(|| {
        let layer = |n: u32| Layer::new().dir("each").file(&format!("each/{n}"), "").file("top", format!("{n}\n"));
        let deep = (2..=127).map(layer).fold(Image::busybox(), Image::layer);
        check(&simple("ls /each | wc -l; cat /top", with_image(&deep)), &["126", "127"]);
    });
}

#[test]
fn what_a_container_writes_reaches_neither_the_image_nor_another_container() {
    on_machine(|| {
        let script = "try cat /new; wc -l </etc/passwd; touch /new; echo more >>/etc/passwd";
        let pod =
            manifest(json!({"initContainers": [container("first", script, json!({}))]}), &[app(script, json!({}))]);
        check(&pod, &["No such file or directory", "2"]);
    });
}

#[test]
fn an_images_volume_starts_as_a_copy_and_is_writable_unless_the_pod_mounts_its_own() {
    on_machine(|| {
        let seed = Layer::new().dir("data").owner(1000, 1000).file("data/seed", "");
        let declared = Image::busybox().layer(seed).config("Volumes", json!({"/data": {}})).config("User", "app");
        let fields = merged(with_image(&declared), json!({"securityContext": {"readOnlyRootFilesystem": true}}));
        let script = "touch /data/new; ls /data";
        check(&simple(script, fields.clone()), &["new", "seed"]);
        let mounting = merged(fields, json!({"volumeMounts": [{"name": "own", "mountPath": "/data/"}]}));
        check(&manifest(json!({"volumes": [{"name": "own", "emptyDir": {}}]}), &[app(script, mounting)]), &["new"]);
    });
}

#[test]
fn an_image_is_imported_from_a_file_listed_run_and_removed() {
    on_machine(|| {
        let (name, layers) = ("example.test/filed:1", entries(LAYERS));
        let filed = Image::busybox().layer(Layer::new().file("note", "filed\n"));
        let id = filed.config_blob().digest()["sha256:".len()..][..12].to_owned();
        filed.write_oci_archive(name, "/tmp/image.tar");
        image(&["import", "/tmp/image.tar"]).assert_code(0).assert_in_order(&[&format!("imported {name} {id}")]);
        image(&["list"]).assert_code(0).assert_in_order(&["NAME", &id]).assert_in_order(&[BUSYBOX]);
        let pod = simple("cat /note", json!({"image": name, "imagePullPolicy": "Never"}));
        check(&pod, &["filed"]);

        image(&["remove", name]).assert_code(0);
        assert_eq!(image(&["list"]).count(name), 0);
        assert_eq!(entries(LAYERS), layers);
        check_refused(Run::start(&pod), "ErrImageNeverPull");
        image(&["remove", name]).assert_code(1).assert_in_order(&[name]);
    });
}

#[test]
fn no_image_is_imported_under_the_built_in_images_name() {
    on_machine(|| {
        let before = (image(&["list"]).lines, entries(LAYERS));
        let small = Image::new().layer(Layer::new().file("note", ""));
        small.write_oci_archive("example.test/small:1", "/tmp/plain.tar");
        small.write_oci_archive("minke.invalid/host:latest", "/tmp/named.tar");
        for arguments in
            [&["import", "/tmp/plain.tar", "--name", "minke.invalid/host"][..], &["import", "/tmp/named.tar"]]
        {
            image(arguments).assert_code(1).assert_in_order(&["built-in image"]);
            assert_eq!((image(&["list"]).lines, entries(LAYERS)), before);
        }
        image(&["import", "/tmp/named.tar", "--name", "example.test/other"]).assert_code(0);
    });
}

#[test]
fn a_truncated_archive_is_refused_and_changes_nothing() {
    on_machine(|| {
        let before = (image(&["list"]).lines, entries(LAYERS));
        let archive = Image::new().layer(Layer::busybox().file("more", "")).oci_archive("example.test/cut:1");
        Run::of(minke(&["image", "import"]), &archive[..archive.len() / 2]).finish().assert_code(1);
        assert_eq!((image(&["list"]).lines, entries(LAYERS)), before);
    });
}

#[test]
fn a_container_outlives_the_removal_of_its_image_whose_layers_then_go() {
    on_machine(|| {
        write("/tmp/signals/none", "");
        let script = "echo waiting; until [ -e /signals/go ]; do sleep 0.05; done; wc -l </etc/group";
        let fields = json!({"volumeMounts": [{"name": "signals", "mountPath": "/signals"}]});
        let volumes = json!({"volumes": [{"name": "signals", "hostPath": {"path": "/tmp/signals"}}]});
        let run = start_waiting(&[], &manifest(volumes, &[app(script, fields)]));
        image(&["remove", BUSYBOX]).assert_code(0);
        assert_eq!(image(&["list"]).count(BUSYBOX), 0);
        write("/tmp/signals/go", "");
        check_output(&run.finish(), &["waiting", "3"]);

        check(&simple("", json!({"image": minke_runtime::HOST_IMAGE})), &[]);
        assert_eq!(entries(LAYERS), [""; 0]);
    });
}
