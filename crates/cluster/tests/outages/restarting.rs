//! The node's process is killed and started again, with the API and without.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::api::Trouble;
use crate::rig::{CHECKPOINT, MAIN, MANIFESTS, MINUTE, ROOT, Rig, eventually, volume, with_a_node};

const SECRET: &str = "hush-secret";

/// It uses a Secret, a Service, a token and a RuntimeClass.
async fn start_needy(rig: &Rig) {
    rig.api.patch("secrets", "secret", json!({"data": {"key": ByteString(SECRET.into())}}));
    rig.api.patch("services", "db", json!({"spec": {"clusterIP": "10.0.0.9"}}));
    rig.api.patch("runtimeclasses", "class", json!({"handler": "other"}));
    let main = json!({
        "envFrom": [{"secretRef": {"name": "secret"}}, {"secretRef": {"name": "absent", "optional": true}}],
        "volumeMounts": [{"name": "all", "mountPath": "/all"}],
    });
    let annotations = json!({"path": "annotations", "fieldRef": {"fieldPath": "metadata.annotations"}});
    let sources = json!([
        {"serviceAccountToken": {"path": "token"}},
        {"secret": {"name": "secret"}},
        {"downwardAPI": {"items": [annotations]}},
    ]);
    let volumes = json!([{"name": "all", "projected": {"sources": sources}}]);
    rig.start("needy", main, json!({"volumes": volumes, "runtimeClassName": "class"})).await;
    sleep(MINUTE).await;
}

/// The files that are on the filesystem of the node's directory.
fn on_disk(path: &Path) -> Vec<PathBuf> {
    match fs::symlink_metadata(path).unwrap() {
        found if found.dev() != fs::metadata(ROOT).unwrap().dev() || found.is_symlink() => Vec::new(),
        found if found.is_dir() => fs::read_dir(path).unwrap().flat_map(|it| on_disk(&it.unwrap().path())).collect(),
        _ => vec![path.into()],
    }
}

fn kinds_in_the_checkpoint() -> Vec<String> {
    let names = fs::read_dir(CHECKPOINT).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut kinds = Vec::from_iter(names.map(|name| name.split('-').next().unwrap().to_owned()));
    kinds.sort();
    kinds
}

#[test]
fn with_no_api_containers_and_sandboxes_are_restarted_and_no_secret_is_on_disk() {
    with_a_node(async |rig| {
        start_needy(rig).await;
        rig.api.fail(Trouble::Refusing);
        rig.kill().await;
        rig.runtime.exit("needy/main/0", 1);
        rig.restart().await;
        rig.called("start needy/main/1").await;
        rig.api.fail(Trouble::Silent);
        rig.kill().await;
        rig.runtime.kill_sandbox("needy/0");
        rig.restart().await;
        rig.called("start needy/main/2").await;
        let variables = ["key", "DB_SERVICE_HOST"].map(|name| rig.variable("needy/main/2", name).unwrap());
        assert_eq!(variables, [SECRET, "10.0.0.9"]);
        assert_eq!(fs::read_to_string(volume("needy", "projected", "all").join("token")).unwrap(), "hush-token");

        let (files, encoded) = (on_disk(ROOT.as_ref()), json!(ByteString(SECRET.into())).to_string());
        assert!(files.iter().any(|file| file.ends_with("minke.json")));
        for file in files {
            let text = fs::read_to_string(&file).unwrap();
            assert!(!text.contains("hush") && !text.contains(&encoded), "{}", file.display());
        }
        rig.api.recover();
        rig.shown("needy", &format!("{MAIN}/restartCount"), 2).await;
    });
}

#[test]
fn a_pod_is_taken_up_within_a_second_however_silent_the_api() {
    with_a_node(async |rig| {
        let names = Vec::from_iter((0..110).map(|number| format!("p{number}")));
        names.iter().for_each(|name| rig.create(name, json!({}), json!({"restartPolicy": "OnFailure"})));
        for name in &names {
            rig.shown(name, "/status/phase", "Running").await;
        }
        sleep(MINUTE).await;
        rig.api.fail(Trouble::Silent);
        rig.kill().await;
        names.iter().for_each(|name| rig.runtime.exit(&format!("{name}/main/0"), 1));
        let began = Instant::now();
        rig.restart().await;
        assert!(eventually(|| rig.calls().len() == 220).await);
        assert!(began.elapsed().as_millis() < 1000, "{:?} of virtual time", began.elapsed());
    });
}

#[test]
fn a_pod_that_ends_with_no_api_keeps_its_exit_code_over_a_restart() {
    with_a_node(async |rig| {
        rig.start("web", json!({"command": ["ignore"]}), json!({})).await;
        rig.delete("web");
        rig.called("signal web/main/0").await;
        rig.api.fail(Trouble::Refusing);
        rig.restart().await;
        rig.runtime.exit("web/main/0", 0);
        assert!(eventually(|| !Path::new(ROOT).join("pods/web").exists()).await);
        rig.restart().await;
        sleep(MINUTE).await;
        rig.api.recover();
        assert_eq!(rig.gone("web").await["status"]["phase"], "Succeeded");
        assert_eq!(rig.calls().iter().filter(|call| call.starts_with("start")).count(), 1);
    });
}

#[test]
fn what_the_api_says_prevails_over_the_checkpoint_which_then_empties() {
    with_a_node(async |rig| {
        start_needy(rig).await;
        assert_eq!(kinds_in_the_checkpoint(), ["pod", "runtimeclasses", "secrets", "secrets", "services"]);
        rig.kill().await;
        rig.api.patch("secrets", "secret", json!({"data": {"key": ByteString("rotated".into())}}));
        rig.runtime.exit("needy/main/0", 1);
        rig.restart().await;
        rig.called("start needy/main/1").await;
        assert_eq!(rig.variable("needy/main/1", "key").unwrap(), "rotated");

        rig.kill().await;
        rig.api.remove("pods", "needy");
        rig.runtime.exit("needy/main/1", 1);
        rig.restart().await;
        rig.start("brief", json!({"envFrom": [{"configMapRef": {"name": "a", "optional": true}}]}), json!({})).await;
        rig.delete("brief");
        sleep(MINUTE).await;
        assert_eq!(kinds_in_the_checkpoint(), ["runtimeclasses", "services"]);
        assert!(!rig.calls().contains(&"start needy/main/2".into()));
    });
}

#[test]
fn a_force_delete_that_the_node_missed_gives_no_grace_period() {
    with_a_node(async |rig| {
        rig.start("web", json!({"command": ["ignore"]}), json!({"terminationGracePeriodSeconds": 36_000})).await;
        rig.kill().await;
        rig.api.remove("pods", "web");
        rig.restart().await;
        rig.called("signal web/main/0").await;
        rig.called("kill web/main/0").await;
        assert!(eventually(|| !kinds_in_the_checkpoint().contains(&"pod".into())).await);
    });
}

#[test]
fn a_static_pod_whose_file_went_meanwhile_stops_its_sidecars_last_and_restarts_none() {
    with_a_node(async |rig| {
        let slow = |name| json!({"name": name, "image": "app:1", "command": ["ignore"]});
        let mut sidecars = ["outer", "inner", "brief"].map(slow);
        sidecars.iter_mut().for_each(|sidecar| sidecar["restartPolicy"] = "Always".into());
        let spec =
            json!({"initContainers": sidecars, "containers": [slow("main")], "terminationGracePeriodSeconds": 36_000});
        let manifest = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
        let file = Path::new(MANIFESTS).join("a.json");
        fs::write(&file, manifest.to_string()).unwrap();
        rig.shown("a-node", "/status/phase", "Running").await;
        rig.kill().await;
        fs::remove_file(file).unwrap();
        let before = rig.calls().len();
        rig.restart().await;
        rig.called("signal a-node/main/0").await;
        rig.runtime.exit("a-node/brief/0", 1);
        let mut expected = Vec::new();
        for name in ["main", "inner", "outer"] {
            let signal = format!("signal a-node/{name}/0");
            rig.called(&signal).await;
            expected.push(signal);
            sleep(MINUTE).await;
            let mut calls = rig.calls().split_off(before);
            calls.retain(|call| call.contains("a-node/"));
            assert_eq!(calls, expected);
            rig.runtime.exit(&format!("a-node/{name}/0"), 0);
        }
        assert!(eventually(|| rig.runtime.state.borrow().sandboxes.is_empty()).await);
    });
}

#[test]
fn a_resize_that_was_granted_with_no_api_is_not_undone_by_a_restart() {
    with_a_node(async |rig| {
        let cpu = |amount| json!({"resources": {"requests": {"cpu": amount}}});
        rig.start("growing", cpu("1"), json!({})).await;
        rig.start("hog", cpu("1"), json!({"restartPolicy": "Never"})).await;
        let mut containers = rig.api.get("pods", "growing")["spec"]["containers"].take();
        containers[0]["resources"] = cpu("2")["resources"].take();
        rig.api.patch("pods", "growing", json!({"spec": {"containers": containers}}));
        rig.shown("growing", "/status/conditions/0/reason", "Deferred").await;
        sleep(MINUTE).await;
        rig.api.fail(Trouble::Refusing);
        rig.runtime.exit("hog/main/0", 0);
        rig.called("resize growing/main/0 to 2048 shares").await;
        sleep(MINUTE).await;
        let before = rig.calls();
        rig.restart().await;
        sleep(MINUTE).await;
        assert_eq!(rig.calls(), before);
        rig.api.recover();
        rig.shown("growing", &format!("{MAIN}/resources/requests/cpu"), "2").await;
    });
}

#[test]
fn a_node_that_has_left_its_cluster_keeps_none_of_its_secrets() {
    with_a_node(async |rig| {
        start_needy(rig).await;
        rig.is_standalone = true;
        rig.restart().await;
        rig.called("signal needy/main/0").await;
        assert!(eventually(|| kinds_in_the_checkpoint().is_empty()).await, "{:?}", kinds_in_the_checkpoint());
    });
}

#[test]
fn a_pod_that_was_refused_is_not_run_from_the_checkpoint() {
    with_a_node(async |rig| {
        rig.create("web", json!({}), json!({"newerField": true}));
        rig.shown("web", "/status/reason", "UnsupportedField").await;
        sleep(MINUTE).await;
        assert_eq!(kinds_in_the_checkpoint(), ["services"]);
    });
}

#[test]
fn a_restart_writes_no_status_and_touches_no_container_or_volume() {
    with_a_node(async |rig| {
        let cpu = |amount| json!({"resources": {"requests": {"cpu": amount}}});
        let exec = |command| json!({"exec": {"command": [command]}});
        let init = |more: Value| json!({"initContainers": [{"name": "init", "image": "a", "command": more}]});
        let once = json!({"restartPolicy": "Never"});
        let lacking_a_volume = json!({"volumes": [{"name": "v", "configMap": {"name": "absent"}}]});
        start_needy(rig).await;
        rig.api.patch("nodes", "node", json!({"metadata": {"labels": {"rack": "7"}}}));
        for (name, main, spec) in [
            ("ready", json!({"readinessProbe": exec("true")}), json!({})),
            ("unready", json!({"readinessProbe": exec("hang")}), json!({})),
            ("starting", json!({"startupProbe": {"exec": {"command": ["hang"]}, "failureThreshold": 1000}}), json!({})),
            ("hooked", json!({"lifecycle": {"postStart": exec("hang")}}), json!({})),
            ("initialized", json!({}), init(json!(["exit", "0"]))),
            ("initializing", json!({}), init(json!(["sleep"]))),
            ("pulling", json!({"image": "registry.test/stalled"}), json!({})),
            ("misconfigured", json!({"envFrom": [{"secretRef": {"name": "absent"}}]}), json!({})),
            ("unmounted", json!({"volumeMounts": [{"name": "v", "mountPath": "/v"}]}), lacking_a_volume),
            ("succeeded", json!({"command": ["exit", "0"]}), once.clone()),
            ("failed", json!({"command": ["exit", "3"]}), once),
            ("rejected", cpu("99"), json!({})),
            ("terminating", json!({"command": ["ignore"]}), json!({})),
            ("misplaced", json!({}), json!({"nodeSelector": {"rack": "7"}})),
            ("newer", json!({}), json!({})),
            ("growing", cpu("1"), json!({})),
            ("hog", cpu("1"), json!({})),
        ] {
            rig.create(name, main, spec);
        }
        let manifest = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "static"},
            "spec": {"containers": [{"name": "main", "image": "app:1"}], "hostNetwork": true},
        });
        fs::write(Path::new(MANIFESTS).join("static.json"), manifest.to_string()).unwrap();
        rig.shown("static-node", "/status/phase", "Running").await;
        sleep(MINUTE).await;
        rig.delete("terminating");
        rig.api.patch("nodes", "node", json!({"metadata": {"labels": {"rack": "8"}}}));
        rig.api.patch("pods", "newer", json!({"spec": {"newerField": true}}));
        let mut containers = rig.api.get("pods", "growing")["spec"]["containers"].take();
        containers[0]["resources"] = cpu("2")["resources"].take();
        rig.api.patch("pods", "growing", json!({"spec": {"containers": containers}}));
        rig.shown("growing", "/status/conditions/0/reason", "Deferred").await;
        sleep(MINUTE).await;

        let observe = |rig: &Rig| {
            let changes = ["start", "kill", "resize"];
            let calls = rig.calls().into_iter().filter(|call| changes.iter().any(|verb| call.starts_with(verb)));
            let version = fs::read_link(volume("needy", "projected", "all").join("..data")).unwrap();
            (rig.api.changes_of("pods"), calls.count(), version)
        };
        let before = observe(rig);
        // A status has whole seconds, so a time that is taken anew would otherwise go unseen.
        std::thread::sleep(std::time::Duration::from_secs(1));
        for trouble in [None, Some(Trouble::Refusing)] {
            trouble.into_iter().for_each(|trouble| rig.api.fail(trouble));
            rig.restart().await;
            sleep(MINUTE).await;
            rig.api.recover();
            sleep(MINUTE).await;
            let after = observe(rig);
            if let Some(change) = after.0.get(before.0.len()) {
                let name = change["object"]["metadata"]["name"].as_str().unwrap();
                let statuses = rig.api.versions("pods", name).into_iter().map(|pod| format!("{}\n", pod["status"]));
                panic!("{name} was written, with {trouble:?}:\n{}", String::from_iter(statuses));
            }
            assert_eq!((after.1, &after.2), (before.1, &before.2), "{trouble:?}: {:?}", rig.calls());
        }
    });
}

#[test]
fn a_static_pod_goes_with_its_file_whatever_it_waits_for_and_with_no_api() {
    with_a_node(async |rig| {
        rig.api.fail(Trouble::Silent);
        let hang = json!({"exec": {"command": ["hang"]}});
        let containers = json!([
            {"name": "probe", "image": "app:1", "startupProbe": hang},
            {"name": "pull", "image": "registry.test/stalled"},
        ]);
        let manifest =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": containers}});
        let file = Path::new(MANIFESTS).join("a.json");
        fs::write(&file, manifest.to_string()).unwrap();
        rig.called("hanging pull").await;
        rig.called("hanging exec").await;
        fs::remove_file(file).unwrap();
        rig.called("abandoned pull").await;
        rig.called("abandoned exec").await;
        assert!(eventually(|| rig.runtime.state.borrow().sandboxes.is_empty()).await);
    });
}
