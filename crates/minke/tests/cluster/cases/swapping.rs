//! The kubelet and minke take turns under running pods.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::static_pods::Manifest;
use crate::harness::NodeProgram::{Kubelet, Minke};
use crate::harness::{Case, Driver, IDLE, NODE, Pod, Scene, api, case, claim, condition, is_mounted, wait_until};

pub(super) const CASES: &[Case] = &[case!(no_container_restarts_when_minke_replaces_the_kubelet_or_the_reverse)
    .alone()
    .needs(|stack| stack.minke_node && !stack.minke_api, "minke's node under upstream's API")];

const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/// A pod with as much as there is to disturb.
struct Resident<'a> {
    scene: &'a Scene<'a>,
    pod: Pod<'a>,
    directory: PathBuf,
    before: (Value, String),
}

impl<'a> Resident<'a> {
    fn start(scene: &'a Scene, driver: &Driver, name: &str) -> Self {
        let shell = |name, script| json!({"name": name, "image": scene.cluster.image, "command": ["sh", "-c", script]});
        let mut sidecar = shell("sidecar", IDLE);
        sidecar["restartPolicy"] = "Always".into();
        let size = json!({"cpu": "5m", "memory": "64Mi"});
        let hook =
            json!({"exec": {"command": ["sh", "-c", "echo hook >>/scratch/private; chmod 600 /scratch/private"]}});
        let folder = scene.directory.join(format!("{name}-folder"));
        fs::create_dir(&folder).unwrap();
        let block = format!("{name}-block");
        let mut raw = driver.claim(&block, json!({"volumeMode": "Block"}));
        raw["name"] = "raw".into();
        let pod = (scene.pod(name, &format!("echo hello; {IDLE}")))
            .spec(json!({
                "initContainers": [shell("init", "true"), sidecar],
                "automountServiceAccountToken": true, "securityContext": {"fsGroup": 7},
            }))
            .container(json!({
                "resources": {"requests": size, "limits": {"memory": "64Mi"}},
                "resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}],
                "lifecycle": {"postStart": hook},
                "volumeMounts": [
                    {"name": "memory", "mountPath": "/part", "subPath": "part"},
                    {"name": "driven", "mountPath": "/driven-part", "subPath": "part"},
                    {"name": "local", "mountPath": "/local-part", "subPath": "part"},
                ],
                "volumeDevices": [{"name": "raw", "devicePath": "/dev/raw"}],
            }))
            .spec(json!({"volumes": [raw]}))
            .volume("driven", driver.claim(&format!("{name}-csi"), json!({})))
            .volume("local", claim(scene, &format!("{name}-local"), json!({"local": {"path": folder}})))
            .volume("host", claim(scene, &format!("{name}-host"), json!({"hostPath": {"path": folder}})))
            .volume("settings", json!({"configMap": {"name": "settings"}}))
            .volume("scratch", json!({"emptyDir": {}}))
            .volume("memory", json!({"emptyDir": {"medium": "Memory"}}))
            .start();
        pod.exec("echo kept >/part/file");
        let directory = Path::new("/var/lib/kubelet/pods").join(pod.uid());
        Self { before: Self::state(&pod), scene, pod, directory }
    }

    /// Its containers and their links, and what is in its volumes.
    fn state(pod: &Pod) -> (Value, String) {
        let status = pod.until_ready()["status"].take();
        let all = ["initContainerStatuses", "containerStatuses"].map(|list| status[list].as_array().unwrap());
        let runs = all.into_iter().flatten().map(|it| json!([it["containerID"], it["restartCount"], it["state"]]));
        let links = minke_testbed::shell(&format!("ls -L /var/log/containers/{}_*", pod.name));
        let facts = json!([Vec::from_iter(runs), status["podIP"], status["startTime"], pod.until_process(), links]);
        (facts, pod.exec("cat /scratch/private /memory/part/file; stat -c %a /scratch/private"))
    }

    /// The ConfigMap's newest value shows that the present node has taken the pod up.
    #[track_caller]
    fn check(&self, value: &str) {
        wait_until("the volume to be updated", || self.pod.exec("cat /settings/value") == value);
        assert_eq!(Self::state(&self.pod), self.before, "the pod {}", self.pod.name);
        let in_use = self.scene.node()["status"]["volumesInUse"].to_string();
        assert_eq!(in_use.matches(&format!("^{}-", self.pod.name)).count(), 2, "{in_use}");
        assert_eq!(self.pod.until_logged("hello"), "hello\n");
    }

    fn delete(self) {
        let uid = self.pod.uid();
        self.pod.delete(5);
        self.pod.until_gone();
        wait_until("its directory to be gone", || !self.directory.exists());
        assert!(!fs::read_to_string("/proc/mounts").unwrap().contains(&uid));
        let own = format!("^{}-", self.pod.name);
        wait_until("its volumes to be free", || {
            !self.scene.node()["status"]["volumesInUse"].to_string().contains(&own)
        });
        assert!(!is_mounted(&format!("/{}-", self.pod.name)));
    }
}

fn no_container_restarts_when_minke_replaces_the_kubelet_or_the_reverse(scene: &Scene) {
    api::create(&scene.path("configmaps"), json!({"metadata": {"name": "settings"}, "data": {"value": "first"}}));
    let swap = |to, value: &str| {
        scene.cluster.swap_node(to);
        api::patch(&scene.path("configmaps/settings"), json!({"data": {"value": value}}));
    };
    let driver = Driver::start(scene, json!({}));
    swap(Kubelet, "second");
    let script = "until rm /shared/end 2>&-; do sleep .1; done; printf farewell >/dev/termination-log";
    let job = scene.pod("job", script).never_restarted().create();
    let (steady, edited) = (Manifest::new(scene, "steady"), Manifest::new(scene, "edited"));
    steady.write(&steady.text("steady-word"));
    let (edited_mirror, theirs) = (edited.run("old-word"), Resident::start(scene, &driver, "theirs"));
    let mirror = scene.pod_named(&format!("steady-{NODE}"));
    let identity = || (mirror.until_ready()["metadata"]["uid"].take(), mirror.until_process());
    let (static_pod, token) = (identity(), theirs.pod.exec(&format!("cat {TOKEN}")));
    job.until_ready();

    scene.cluster.kill_node();
    edited.write(&edited.text("new-word"));
    swap(Minke, "third");
    theirs.check("third");
    wait_until("a new token", || theirs.pod.exec(&format!("cat {TOKEN}")) != token);
    edited_mirror.until_logged("new-word");
    scene.write("end", "");
    let ended = job.until_phase("Succeeded")["status"]["containerStatuses"][0]["state"].take();
    assert_eq!(ended["terminated"]["message"], "farewell");
    steady.write(&format!("{}\n", steady.text("steady-word")));
    scene.cluster.restart_node(json!({}));
    assert_eq!(identity(), static_pod);

    let ours = Resident::start(scene, &driver, "ours");
    let too_large = json!({"name": "main", "resources": {"requests": {"cpu": "9999"}}});
    api::patch(&ours.pod.path("/resize"), json!({"spec": {"containers": [too_large]}}));
    ours.pod.until("to be refused its resize", |pod| condition(pod, "PodResizePending")["reason"] == "Infeasible");
    let is_noted = || fs::read_to_string("/var/lib/kubelet/actuated_pods_state").unwrap().contains(&ours.pod.uid());
    wait_until("its size to be noted", is_noted);
    swap(Kubelet, "fourth");
    [&theirs, &ours].into_iter().for_each(|resident| resident.check("fourth"));
    assert_eq!(identity(), static_pod);
    ours.delete();

    swap(Minke, "fifth");
    theirs.check("fifth");
    assert_eq!((identity(), &job.container()["state"]), (static_pod, &ended));
    theirs.delete();
}
