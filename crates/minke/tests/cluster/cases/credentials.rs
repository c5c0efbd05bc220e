//! Tokens, Secrets and the pulling of images.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use minke_testbed::{Image, Registry, RegistryOptions};
use serde_json::{Value, json};

use crate::harness::{Case, IDLE, Pod, Scene, api, case};

pub(super) const CASES: &[Case] = &[
    case!(a_token_is_bound_to_its_pod_and_audience),
    case!(a_secret_is_on_tmpfs_and_in_no_log),
    case!(a_private_image_needs_its_pull_secret),
    case!(the_pull_policy_decides_whether_a_moved_tag_is_followed),
    case!(a_credential_provider_gives_the_login_for_the_images_that_it_matches).alone(),
];

fn a_token_is_bound_to_its_pod_and_audience(scene: &Scene) {
    let projected =
        json!({"projected": {"sources": [{"serviceAccountToken": {"path": "token", "audience": "vault"}}]}});
    let script = format!(
        "cd /var/run/secrets/kubernetes.io/serviceaccount; test -s ca.crt && \
         echo $(cat namespace) $(cat token) $(cat /vault/token) >/shared/tokens; {IDLE}"
    );
    let draft = scene.pod("a", &script).spec(json!({"automountServiceAccountToken": true}));
    let pod = draft.volume("vault", projected).start();
    let tokens = scene.read("tokens");
    let [namespace, usual, vault] = tokens.split(' ').collect::<Vec<_>>()[..] else { panic!("{tokens}") };
    assert_eq!(namespace, scene.namespace);
    let review =
        |spec| api::create("/apis/authentication.k8s.io/v1/tokenreviews", json!({"spec": spec}))["status"].take();
    for spec in [json!({"token": usual}), json!({"token": vault, "audiences": ["vault"]})] {
        let user = &review(spec)["user"];
        assert_eq!(user["username"], format!("system:serviceaccount:{namespace}:default"));
        assert_eq!(user["extra"]["authentication.kubernetes.io/pod-uid"][0], pod.uid());
    }
    assert_ne!(review(json!({"token": vault}))["authenticated"], true);
    assert!(!scene.cluster.log().contains(usual));
}

fn a_secret_is_on_tmpfs_and_in_no_log(scene: &Scene) {
    let password = "correct-horse-battery";
    api::create(&scene.path("secrets"), json!({"metadata": {"name": "s"}, "stringData": {"password": password}}));
    let env = json!({"env": [{"name": "P", "valueFrom": {"secretKeyRef": {"name": "s", "key": "password"}}}]});
    let with_secret = |name, script| {
        scene.pod(name, script).volume("s", json!({"secret": {"secretName": "s"}})).container(env.clone())
    };
    // A start that fails is when an environment is most likely to be logged.
    let mut broken = with_secret("broken", "");
    broken.manifest["spec"]["containers"][0]["command"] = json!(["/missing"]);
    let broken = broken.once();
    let pod = with_secret("a", "echo $P $(cat /s/password) $(stat -f -c %T /s)").once();
    assert_eq!(pod.output(), format!("{password} {password} tmpfs\n"));
    broken.until_phase("Failed");
    assert!(!(scene.cluster.log() + &api::text(&scene.path("events"))).contains(password));
}

#[track_caller]
fn until_waiting(pod: &Pod, reasons: &[&str]) {
    let what = format!("to wait with one of {reasons:?}");
    pod.until_container(&what, |main| reasons.iter().any(|reason| main["state"]["waiting"]["reason"] == *reason));
}

fn a_private_image_needs_its_pull_secret(scene: &Scene) {
    let registry = Registry::start_with(RegistryOptions { htpasswd: true, tls: None });
    let image = json!({"image": registry.push("private:1", &Image::busybox().config("Env", ["PATH=/bin", "A=1"]))});
    let without = scene.pod("without", "true").container(image.clone()).once();
    until_waiting(&without, &["ErrImagePull", "ImagePullBackOff"]);
    without.until_event("Failed");

    let auths = json!({"auths": {registry.address(): {"username": Registry::USER, "password": Registry::PASSWORD}}});
    let secret = json!({"metadata": {"name": "s"}, "type": "kubernetes.io/dockerconfigjson",
                        "stringData": {".dockerconfigjson": auths.to_string()}});
    api::create(&scene.path("secrets"), secret);
    let with = scene.pod("with", "echo $A").container(image).spec(json!({"imagePullSecrets": [{"name": "s"}]})).once();
    assert_eq!(with.output(), "1\n");
    with.until_event("Pulling");
    assert!(!scene.cluster.log().contains(Registry::PASSWORD));
}

fn the_pull_policy_decides_whether_a_moved_tag_is_followed(scene: &Scene) {
    let push = |env| scene.cluster.registry.push("moving:1", &Image::busybox().config("Env", ["PATH=/bin", env]));
    let image = push("V=old");
    let run =
        |name, policy| scene.pod(name, "echo $V").container(json!({"image": image, "imagePullPolicy": policy})).once();
    let never = run("never", "Never");
    until_waiting(&never, &["ErrImageNeverPull"]);
    assert_eq!(run("first", "IfNotPresent").output(), "old\n");
    push("V=new");
    assert_eq!(run("second", "IfNotPresent").output(), "old\n");
    assert_eq!(run("always", "Always").output(), "new\n");
}

fn a_credential_provider_gives_the_login_for_the_images_that_it_matches(scene: &Scene) {
    let (registry, directory) =
        (Registry::start_with(RegistryOptions { htpasswd: true, tls: None }), scene.directory.display());
    let version = "credentialprovider.kubelet.k8s.io/v1";
    let response = json!({"apiVersion": version, "kind": "CredentialProviderResponse", "cacheKeyType": "Registry",
                          "auth": {registry.address(): {"username": Registry::USER, "password": Registry::PASSWORD}}});
    let provider = |name: &str, script: String| {
        scene.write(name, &format!("#!/bin/sh\n{script}"));
        fs::set_permissions(scene.directory.join(name), PermissionsExt::from_mode(0o755)).unwrap();
        json!({"name": name, "apiVersion": version, "defaultCacheDuration": "1h",
               "matchImages": [format!("{}/{name}", registry.address())]})
    };
    let mut good = provider("good", format!("cat >>{directory}/requests; echo '{response}'"));
    good["tokenAttributes"] = json!({"serviceAccountTokenAudience": "registry", "cacheType": "ServiceAccount",
                                     "requireServiceAccount": true});
    let providers = [good, provider("bad", format!("echo '{response}'; exit 3"))];
    let config =
        json!({"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": providers});
    scene.write("providers.json", &config.to_string());
    let flags = [("config", "providers.json"), ("bin-dir", "")];
    let flags = flags.map(|(flag, path)| format!("--image-credential-provider-{flag}={directory}/{path}"));
    scene.cluster.restart_node(json!({"flags": flags}));

    let pull = |name: &str| {
        let image = registry.push(&format!("{name}:1"), &Image::busybox());
        // A node may ask only for an audience that the pod asks for.
        let token =
            json!({"projected": {"sources": [{"serviceAccountToken": {"path": "token", "audience": "registry"}}]}});
        let draft = scene.pod(name, "true").container(json!({"image": image, "imagePullPolicy": "Always"}));
        draft.volume("token", token).once()
    };
    for name in ["good-one", "good-two"] {
        pull(name).until_phase("Succeeded");
    }
    let request: Value = serde_json::from_slice(&fs::read(scene.directory.join("requests")).unwrap()).unwrap();
    assert_eq!(request["image"], format!("{}/good-one", registry.address()));
    let review = json!({"spec": {"token": request["serviceAccountToken"], "audiences": ["registry"]}});
    assert_eq!(api::create("/apis/authentication.k8s.io/v1/tokenreviews", review)["status"]["authenticated"], true);

    let failing = pull("bad");
    until_waiting(&failing, &["ErrImagePull", "ImagePullBackOff"]);
    if scene.cluster.stack.minke_node {
        let event = failing.until_event("FailedToRetrieveImageCredentials")["message"].to_string();
        assert!(event.contains("provider bad") && event.contains("exit status: 3"), "{event}");
    }
    assert!(!(scene.cluster.log() + &api::text(&scene.path("events"))).contains(Registry::PASSWORD));
}
