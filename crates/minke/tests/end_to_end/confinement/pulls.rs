//! Pulling from a real registry, by `minke run` and by `minke image pull`.

use std::io::{Read, Write, copy};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::{fs, thread};

use minke_testbed::{Compression, Image, Layer, Registry, RegistryOptions, shell, wait_until};
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use super::images::{LAYERS, image};
use super::pods::{app, check, check_output, check_refused, entries, manifest, simple, write};
use crate::harness::{Run, minke, on_machine};

const STAGING: &str = "/var/lib/minke/images/staging";

fn version(text: &str) -> Image {
    Image::busybox().layer(Layer::new().file("version", format!("{text}\n")))
}

fn showing_version(reference: &str, policy: Option<&str>) -> String {
    simple("cat /version", json!({"image": reference, "imagePullPolicy": policy}))
}

#[test]
fn the_pull_policy_decides_whether_a_moved_tag_is_followed() {
    on_machine(|| {
        let registry = Registry::start();
        let (fixed, latest) = (registry.push("app:1", &version("old")), registry.push("app", &version("old")));
        check_refused(Run::start(&showing_version(&fixed, Some("Never"))), "ErrImageNeverPull");
        check(&showing_version(&fixed, None), &["old"]);
        check(&showing_version(&latest, None), &["old"]);

        registry.push("app:1", &version("new"));
        registry.push("app", &version("new"));
        check(&showing_version(&fixed, None), &["old"]);
        check(&showing_version(&latest, Some("Never")), &["old"]);
        check(&showing_version(&latest, None), &["new"]);
        check(&showing_version(&fixed, Some("Always")), &["new"]);
    });
}

#[test]
fn an_image_volume_is_pulled_by_its_own_policy_if_it_is_mounted() {
    on_machine(|| {
        let registry = Registry::start();
        let push = |text| registry.push("data:1", &Image::new().layer(Layer::new().file("a/version", text)));
        let showing = |reference: &str, policy: Option<&str>| {
            let volumes = json!([
                {"name": "data", "image": {"reference": reference, "pullPolicy": policy}},
                {"name": "unused", "image": {"reference": "example.test/absent"}},
            ]);
            let mounts = json!({"volumeMounts": [{"name": "data", "mountPath": "/data", "subPath": "a"}]});
            manifest(json!({"volumes": volumes}), &[app("cat /data/version; try touch /data/new", mounts)])
        };
        let data = push("old\n");
        check_refused(Run::start(&showing(&data, Some("Never"))), "ErrImageNeverPull");
        check(&showing(&data, None), &["old", "Read-only file system"]);
        push("new\n");
        check(&showing(&data, None), &["old", "Read-only file system"]);
        check(&showing(&data, Some("Always")), &["new", "Read-only file system"]);
    });
}

#[test]
fn a_digest_wins_over_the_tag_beside_it() {
    on_machine(|| {
        let registry = Registry::start();
        registry.push("app:1", &version("pinned"));
        let tagged = registry.push("app:1", &version("moved"));
        let pinned = format!("{tagged}@{}", version("pinned").manifest().digest());
        check(&showing_version(&pinned, None), &["pinned"]);
        check(&showing_version(&tagged, None), &["moved"]);
        drop(registry);
        check(&showing_version(&pinned, None), &["pinned"]);
    });
}

#[test]
fn a_pulled_image_is_listed_and_runs_without_its_registry() {
    on_machine(|| {
        let registry = Registry::start();
        let reference = registry.push_index("app:1", &[version("other").architecture("s390x"), version("ours")]);
        image(&["pull", &reference]).assert_code(0).assert_in_order(&[&format!("pulled {reference}")]);
        let missing = format!("{}/app:2", registry.address());
        image(&["pull", &missing]).assert_code(1).assert_in_order(&["app:2"]);
        check_refused(Run::start(&showing_version(&missing, None)), "ErrImagePull");
        drop(registry);
        assert_eq!(image(&["list"]).count(&reference), 1);
        check(&showing_version(&reference, None), &["ours"]);
    });
}

#[test]
fn credentials_come_from_a_pull_secret_or_from_dockers_config() {
    on_machine(|| {
        let registry = Registry::start_with(RegistryOptions { htpasswd: true, ..Default::default() });
        let reference = registry.push("private:1", &version("private"));
        let config = |password: &str| {
            json!({"auths": {registry.address(): {"username": Registry::USER, "password": password}}}).to_string()
        };
        let start = |fields: Value, objects: &str| {
            let pod =
                manifest(fields, &[app("cat /version", json!({"image": reference, "imagePullPolicy": "Always"}))]);
            let mut command = minke(&["run", "-"]);
            command.env("DOCKER_CONFIG", "/tmp/docker");
            Run::of(command, (pod + objects).as_bytes())
        };
        let start_with_secret = |password: &str| {
            let secret = json!({
                "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"},
                "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": config(password)},
            });
            start(json!({"imagePullSecrets": [{"name": "login"}]}), &format!("---\n{secret}\n"))
        };
        check_refused(start(json!({}), ""), "ErrImagePull");
        check_refused(start_with_secret("wrong"), "ErrImagePull");
        check_output(&start_with_secret(Registry::PASSWORD).finish(), &["private"]);
        write("/tmp/docker/config.json", config(Registry::PASSWORD));
        check_output(&start(json!({}), "").finish(), &["private"]);
    });
}

#[test]
fn a_corrupt_layer_is_refused_and_leaves_the_store_as_it_was() {
    on_machine(|| {
        let (registry, layers) = (Registry::start(), entries(LAYERS));
        let layer = Layer::new().file("version", "genuine\n").compression(Compression::Plain);
        let reference = registry.push("app:1", &Image::busybox().layer(layer.clone()));
        let forged = Layer::new().file("version", "altered\n").tar();
        fs::write(registry.blob_path(&layer.blob().digest()), forged).unwrap();

        image(&["pull", &reference]).assert_code(1).assert_in_order(&["digest"]);
        check_refused(Run::start(&showing_version(&reference, None)), "ErrImagePull");
        assert_eq!(image(&["list"]).count(&reference), 0);
        assert_eq!((entries(LAYERS), entries(STAGING)), (layers, Vec::new()));
    });
}

/// Starts a pull that stalls in the middle of a layer, and returns it with a reference that does not stall.
fn stalled_pull(registry: &Registry, start: impl FnOnce(&str) -> Run) -> (Run, String) {
    let large = Layer::new().file("large", vec![b'x'; 8 << 20]).compression(Compression::Plain);
    let reference = registry.push("app:1", &version("whole").layer(large));
    let run = start(&format!("{}/app:1", relay_that_stalls(registry.address(), 4 << 20)));
    // The pull renames files under `find`.
    wait_until("the layer to be begun", || !shell(&format!("find {STAGING} -size +2M || true")).is_empty());
    (run, reference)
}

#[test]
fn ctrl_c_during_a_pull_leaves_the_store_as_it_was() {
    on_machine(|| {
        let (registry, layers) = (Registry::start(), entries(LAYERS));
        let (run, _) = stalled_pull(&registry, |reference| Run::start(&showing_version(reference, None)));
        run.interrupt().assert_in_order(&["Pulling", "pod test * Failed"]);
        assert_eq!((entries(LAYERS), entries(STAGING)), (layers, Vec::new()));
    });
}

#[test]
fn a_signal_to_image_pull_leaves_the_store_as_it_was() {
    on_machine(|| {
        let (registry, layers) = (Registry::start(), entries(LAYERS));
        for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
            let (pull, _) = stalled_pull(&registry, |reference| Run::of(minke(&["image", "pull", reference]), b""));
            pull.signal(signal);
            pull.finish().assert_code(code);
            assert_eq!((entries(LAYERS), entries(STAGING)), (layers.clone(), Vec::new()));
        }
    });
}

#[test]
fn ctrl_c_during_an_import_from_a_silent_pipe_leaves_the_store_as_it_was() {
    on_machine(|| {
        let layers = entries(LAYERS);
        let large = Layer::new().file("large", vec![b'x'; 8 << 20]).compression(Compression::Plain);
        let archive = Image::new().layer(large).oci_archive("example.test/large:1");
        let mut import = minke(&["image", "import"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = import.stdin.take().unwrap();
        pipe.write_all(&archive[..4 << 20]).unwrap();
        assert_eq!(entries(STAGING).len(), 1);
        rustix::process::kill_process(Pid::from_child(&import), Signal::INT).unwrap();
        assert_eq!(import.wait().unwrap().code(), Some(130));
        assert_eq!((entries(LAYERS), entries(STAGING)), (layers, Vec::new()));
    });
}

#[test]
fn a_bad_name_among_several_fails_the_command_and_stops_no_other() {
    on_machine(|| {
        let registry = Registry::start();
        let [first, last] = ["a", "c"].map(|name| registry.push(name, &version(name)));
        let bad = format!("{}/absent", registry.address());
        image(&["pull", &first, &bad, &last]).assert_code(1).assert_in_order(&[&first, "error:", &last]);
        image(&["remove", &bad, &last]).assert_code(1).assert_in_order(&["error:", &format!("removed {last}")]);
        let list = image(&["list"]);
        assert_eq!((list.count(&first), list.count(&last)), (1, 0));
    });
}

#[test]
fn a_killed_pull_leaves_no_image_and_the_next_one_clears_its_files() {
    on_machine(|| {
        let (registry, layers) = (Registry::start(), entries(LAYERS));
        let (pull, reference) = stalled_pull(&registry, |reference| Run::of(minke(&["image", "pull", reference]), b""));
        pull.signal(Signal::KILL);
        pull.finish();
        assert_eq!((image(&["list"]).count("app:1"), entries(LAYERS)), (0, layers));

        check(&simple("cat /version; wc -c </large", json!({"image": reference})), &["whole", "8388608"]);
        assert_eq!(entries(STAGING), [""; 0]);
    });
}

/// Returns the address of a relay that passes on only the first `limit` bytes that `server` sends on each connection.
fn relay_that_stalls(server: &str, limit: u64) -> String {
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.to_owned());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut upstream = TcpStream::connect(&server).unwrap();
            let (mut answers, mut back) = (upstream.try_clone().unwrap().take(limit), client.try_clone().unwrap());
            thread::spawn(move || copy(&mut answers, &mut back));
            thread::spawn(move || copy(&mut client, &mut upstream));
        }
    });
    address
}
