//! Workloads across `minke down`.

use super::*;

const APPS: &str = "/apis/apps/v1/namespaces/default";
const JOBS: &str = "/apis/batch/v1/namespaces/default/jobs";

/// Its pods note their starts in a file of this name, and fail when stopped, or succeed at once if told to.
fn template(name: &str, restart_policy: &str) -> Value {
    let script = format!(
        "trap 'exit 1' TERM; echo start >>/shared/{name}; [ -e /shared/done-{name} ] || {{ sleep inf & wait; }}"
    );
    let mounts = json!([{"name": "shared", "mountPath": "/shared"}]);
    let container = json!({"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script], "volumeMounts": mounts});
    let volumes = json!([{"name": "shared", "hostPath": {"path": SHARED}}]);
    let spec = json!({"containers": [container], "volumes": volumes, "restartPolicy": restart_policy});
    json!({"metadata": {"labels": {"app": name}}, "spec": spec})
}

#[test]
fn they_come_back_after_down_and_a_job_has_not_failed() {
    with_image(|| {
        fs::create_dir_all(SHARED).unwrap();
        let (first, lasting) = (Cluster::up(""), ["deployments", "statefulsets", "daemonsets"]);
        for name in lasting {
            let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name, "Always")});
            first.api.call("POST", &format!("{APPS}/{name}"), &json!({"metadata": {"name": name}, "spec": spec}));
        }
        let spec = json!({"backoffLimit": 0, "template": template("job", "Never")});
        first.api.call("POST", JOBS, &json!({"metadata": {"name": "job"}, "spec": spec}));
        let all_noted = |text: &str| lasting.iter().chain(&["job"]).all(|name| notes(name) == text);
        wait_until("every pod to start", || all_noted("start"));
        command("down").assert_code(0);
        drop(first);

        fs::write(format!("{SHARED}/done-job"), "").unwrap();
        let second = Cluster::up("");
        wait_until("every pod to start once more", || all_noted("start start"));
        let status = || second.api.find(&format!("{JOBS}/job"))["status"].clone();
        wait_until("the Job to complete", || status()["completionTime"].is_string());
        assert_eq!([&status()["succeeded"], &status()["failed"]], [&json!(1), &Value::Null]);
        wait_until("the old pods to go", || second.api.find(PODS)["items"].as_array().unwrap().len() == 4);
    });
}
