//! Whatever a pod waits for, it can be ended in every way, and it is looked after until it has stopped.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret, ServiceAccountTokenProjection};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use minke_node::{Eviction, LocalObjects, ObjectKind, Objects, Pods, Token, Unavailable};
use serde_json::{Value, from_value, json};
use tokio::net::TcpListener;

use crate::rig::{Rig, eventually, isolated, pod};

const LONG: u64 = 36_000;

/// Never answers for an object, an audience or a class named `silent`. Each token is soon due for renewal, and those
/// for the audience `once` are not renewed.
#[derive(Default)]
struct Source {
    local: LocalObjects,
    issued: AtomicU32,
    unanswered: AtomicU32,
}

impl Source {
    async fn unless(&self, is_silent: bool) {
        if is_silent {
            self.unanswered.fetch_add(1, Ordering::SeqCst);
            std::future::pending().await
        }
    }

    fn put(&self, text: &str) {
        let object = |value: Value| json!({"metadata": {"name": "object"}, "data": {"key": value}});
        self.local.put_config_map(from_value(object(text.into())).unwrap());
        self.local.put_secret(from_value(object(json!(k8s_openapi::ByteString(text.into())))).unwrap());
    }
}

#[async_trait]
impl Objects for Source {
    async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Arc<ConfigMap>>, Unavailable> {
        self.unless(name == "silent").await;
        self.local.config_map(namespace, name).await
    }

    async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Arc<Secret>>, Unavailable> {
        self.unless(name == "silent").await;
        self.local.secret(namespace, name).await
    }

    fn changes(&self, kind: ObjectKind, namespace: &str, name: &str) -> BoxStream<'static, ()> {
        self.local.changes(kind, namespace, name)
    }

    async fn token(&self, _: &Pod, request: &ServiceAccountTokenProjection) -> Result<Option<Token>, Unavailable> {
        let (audience, number) = (request.audience.as_deref(), self.issued.fetch_add(1, Ordering::SeqCst));
        self.unless(audience == Some("silent") || audience == Some("once") && number > 0).await;
        Ok(Some(Token { text: number.to_string(), lifetime: Duration::ZERO }))
    }

    async fn runtime_handler(&self, class: &str) -> Result<Option<String>, Unavailable> {
        self.unless(class == "silent").await;
        Ok(None)
    }
}

/// How a test knows that a pod has come to its wait.
#[derive(Clone, Copy)]
enum Sign {
    Reported(&'static str),
    /// A call to the runtime hangs, and must be given up.
    Hanging(&'static str),
    Unanswered,
}

/// The fields of the app and of the spec for each.
fn waits() -> Vec<(Value, Value, Sign)> {
    use Sign::*;
    let hang = json!({"exec": {"command": ["hang"]}});
    let app = |fields, sign| (fields, json!({}), sign);
    let spec = |fields, sign| (json!({}), fields, sign);
    let volume = |mut source: Value, sign| {
        source["name"] = "v".into();
        (json!({"volumeMounts": [{"name": "v", "mountPath": "/v"}]}), json!({"volumes": [source]}), sign)
    };
    let init = |fields: Value| {
        let mut container = json!({"name": "init", "image": "app:1"});
        container.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        json!({"initContainers": [container]})
    };
    let token = json!({"serviceAccountToken": {"path": "token", "audience": "silent"}});
    vec![
        app(json!({"image": "registry.test/stalled"}), Hanging("pull")),
        app(json!({"image": "registry.test/private"}), Reported("ErrImagePull")),
        app(json!({"image": "not valid"}), Reported("InvalidImageName")),
        app(json!({"envFrom": [{"secretRef": {"name": "absent"}}]}), Reported("CreateContainerConfigError")),
        app(json!({"envFrom": [{"configMapRef": {"name": "silent"}}]}), Unanswered),
        app(json!({"lifecycle": {"postStart": hang}}), Hanging("exec")),
        app(json!({"lifecycle": {"postStart": {"sleep": {"seconds": LONG}}}}), Reported("Started")),
        app(json!({"startupProbe": hang}), Hanging("exec")),
        app(json!({"livenessProbe": hang}), Hanging("exec")),
        app(json!({"readinessProbe": hang}), Hanging("exec")),
        volume(json!({"configMap": {"name": "absent"}}), Reported("FailedMount")),
        volume(json!({"secret": {"secretName": "absent"}}), Reported("FailedMount")),
        volume(json!({"secret": {"secretName": "silent"}}), Unanswered),
        volume(json!({"hostPath": {"path": "/no/such", "type": "Directory"}}), Reported("FailedMount")),
        volume(json!({"projected": {"sources": [token]}}), Unanswered),
        spec(json!({"runtimeClassName": "absent"}), Reported("FailedCreatePodSandBox")),
        spec(json!({"runtimeClassName": "silent"}), Unanswered),
        spec(json!({"hostNetwork": false}), Reported("NetworkNotReady")),
        spec(init(json!({"image": "registry.test/stalled"})), Hanging("pull")),
        spec(init(json!({"restartPolicy": "Always", "startupProbe": hang})), Hanging("exec")),
        (json!({"image": "registry.test/private"}), json!({"imagePullSecrets": [{"name": "silent"}]}), Unanswered),
    ]
}

/// `end` gets a pod that waits and whose grace period is too long to sit out. With no `reason`, the pod must go.
async fn ends_every_wait(reason: Option<&str>, end: impl Fn(&Rig, Pod)) {
    for (mut main, mut spec, sign) in waits() {
        println!("{main} {spec}");
        let source = Arc::new(Source::default());
        let rig = Rig::in_cluster(source.clone());
        rig.node.set_network_trouble(spec.get("hostNetwork").map(|_| "no plugin".into()));
        (main["resources"], spec["terminationGracePeriodSeconds"]) = (json!({"requests": {"cpu": "2"}}), LONG.into());
        let web = pod("web", main, spec);
        rig.node.update(web.clone()).unwrap();
        match sign {
            Sign::Reported(text) => rig.reported(text).await,
            Sign::Hanging(work) => rig.called(&format!("hanging {work}")).await,
            Sign::Unanswered => eventually(|| source.unanswered.load(Ordering::SeqCst) > 0).await,
        }
        end(&rig, web);
        match reason {
            Some(reason) => rig.status("/web/reason", reason).await,
            None => rig.gone("web").await,
        }
        if let Sign::Hanging(work) = sign {
            rig.called(&format!("abandoned {work}")).await;
        }
        let lines = rig.record.lines.borrow().clone();
        assert!(lines.iter().all(|line| !line.contains("no answer within")), "it sat out a time limit: {lines:#?}");
        rig.node.delete("critical", None);
        rig.node.gone("critical").await;
        rig.finish("web").await;
    }
}

fn deleted(mut pod: Pod, grace: u64) -> Pod {
    pod.metadata.deletion_timestamp = Some(Time(jiff::Timestamp::now()));
    pod.metadata.deletion_grace_period_seconds = grace.try_into().ok();
    pod
}

#[tokio::test]
async fn a_delete_ends_every_wait() {
    ends_every_wait(None, |rig, web| rig.node.update(deleted(web, LONG)).unwrap()).await;
}

#[tokio::test]
async fn a_force_delete_ends_every_wait() {
    ends_every_wait(None, |rig, _| rig.node.remove("web")).await;
}

#[tokio::test]
async fn a_deadline_ends_every_wait() {
    ends_every_wait(Some("DeadlineExceeded"), |rig, mut web| {
        web.spec.as_mut().unwrap().active_deadline_seconds = Some(0);
        rig.node.update(web).unwrap();
    })
    .await;
}

fn evict(rig: &Rig, max_grace: Option<Duration>) {
    rig.node.evict("web", Eviction { message: "Too big.".into(), max_grace, node_pressure: true });
}

#[tokio::test]
async fn an_eviction_ends_every_wait() {
    ends_every_wait(Some("Evicted"), |rig, _| evict(rig, None)).await;
}

fn preempt(rig: &Rig) {
    rig.add("critical", json!({"resources": {"requests": {"cpu": "1"}}}), json!({"priority": 2_000_000_000}));
}

#[tokio::test]
async fn a_preemption_ends_every_wait() {
    ends_every_wait(Some("Preempting"), |rig, _| preempt(rig)).await;
}

type End = fn(&Rig, Pod);

const SLOW_ENDS: [End; 3] =
    [|rig, web| rig.node.update(deleted(web, LONG)).unwrap(), |rig, _| evict(rig, None), |rig, _| preempt(rig)];

#[tokio::test]
async fn every_slow_end_is_cut_short_by_every_quick_one() {
    let quick_ends: [End; 3] = [
        |rig, web| rig.node.update(deleted(web, 0)).unwrap(),
        |rig, _| rig.node.remove("web"),
        |rig, _| evict(rig, Some(Duration::ZERO)),
    ];
    let hooks = [(json!({}), "hanging signal"), (json!({"preStop": {"exec": {"command": ["hang"]}}}), "hanging exec")];
    for (slow, quick) in SLOW_ENDS.into_iter().flat_map(|slow| quick_ends.map(|quick| (slow, quick))) {
        for (hooks, sign) in &hooks {
            let rig = Rig::in_cluster(Arc::new(Source::default()));
            let main = json!({"command": ["ignore"], "lifecycle": hooks, "resources": {"requests": {"cpu": "2"}}});
            let web = pod("web", main, json!({"terminationGracePeriodSeconds": LONG}));
            rig.node.update(web.clone()).unwrap();
            rig.status("/web/phase", "Running").await;
            slow(&rig, web.clone());
            rig.called(sign).await;
            quick(&rig, web);
            rig.status("/web/containerStatuses/0/state/terminated/exitCode", 137).await;
        }
    }
}

#[test]
fn every_kind_of_volume_is_kept_current_while_its_pod_is_being_ended() {
    isolated(async || {
        let labels = json!({"items": [{"path": "key", "fieldRef": {"fieldPath": "metadata.labels['key']"}}]});
        let projected = |source| json!({"projected": {"sources": [source]}});
        let sources = [
            json!({"configMap": {"name": "object"}}),
            json!({"secret": {"secretName": "object"}}),
            json!({"downwardAPI": labels}),
            projected(json!({"configMap": {"name": "object"}})),
            projected(json!({"secret": {"name": "object"}})),
            projected(json!({"downwardAPI": labels})),
            projected(json!({"serviceAccountToken": {"path": "key"}})),
        ];
        let case = async |end: End| {
            let source = Arc::new(Source::default());
            let rig = Rig::in_cluster(source.clone());
            source.put("old");
            let mut web = stubborn_with(&sources);
            rig.node.update(web.clone()).unwrap();
            rig.status("/web/phase", "Running").await;
            end(&rig, web.clone());
            rig.called("hanging signal").await;

            let read = |index: usize| fs::read_to_string(rig.mounted("web/main/0", &format!("/v{index}")).join("key"));
            let token = source.issued.load(Ordering::SeqCst);
            source.put("new");
            web.metadata.labels = Some([("key".into(), "new".into())].into());
            rig.node.update(web).unwrap();
            eventually(|| (0..6).all(|index| read(index).is_ok_and(|text| text == "new"))).await;
            eventually(|| read(6).is_ok_and(|text| text.parse::<u32>().unwrap() >= token)).await;
            rig.node.remove("web");
            rig.gone("web").await;
        };
        futures_util::future::join_all(SLOW_ENDS.map(case)).await;
    });
}

/// Its volumes are at `/v0` and so on.
fn stubborn_with(sources: &[Value]) -> Pod {
    let (mut volumes, mut mounts) = (sources.to_vec(), Vec::new());
    for (index, volume) in volumes.iter_mut().enumerate() {
        volume["name"] = format!("v{index}").into();
        mounts.push(json!({"name": volume["name"], "mountPath": format!("/v{index}")}));
    }
    let main = json!({"command": ["ignore"], "volumeMounts": mounts, "resources": {"requests": {"cpu": "2"}}});
    pod("web", main, json!({"volumes": volumes, "terminationGracePeriodSeconds": LONG}))
}

#[test]
fn an_edit_does_not_wait_for_a_token() {
    isolated(async || {
        let source = Arc::new(Source::default());
        let rig = Rig::in_cluster(source.clone());
        source.put("old");
        let both =
            json!([{"serviceAccountToken": {"path": "t", "audience": "once"}}, {"configMap": {"name": "object"}}]);
        rig.node.update(stubborn_with(&[json!({"projected": {"sources": both}})])).unwrap();
        rig.status("/web/phase", "Running").await;
        eventually(|| source.unanswered.load(Ordering::SeqCst) > 0).await;
        source.put("new");
        eventually(|| fs::read(rig.mounted("web/main/0", "/v0").join("key")).is_ok_and(|text| text == b"new")).await;
        assert!(
            rig.record.lines.borrow().iter().all(|line| !line.contains("FailedMount")),
            "the renewal ran out first"
        );
        rig.node.remove("web");
        rig.gone("web").await;
    });
}

#[tokio::test]
async fn a_probe_that_gets_no_answer_holds_up_no_end_and_its_connection_is_closed() {
    for kind in ["httpGet", "grpc"] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let probe = json!({kind: {"port": listener.local_addr().unwrap().port()}, "timeoutSeconds": LONG});
        let rig = Rig::new();
        rig.add("web", json!({"readinessProbe": probe}), json!({}));
        let (mut connection, _) = listener.accept().await.unwrap();
        rig.finish("web").await;
        let mut sink = tokio::io::sink();
        let closed = tokio::time::timeout(minke_testbed::patience(), tokio::io::copy(&mut connection, &mut sink));
        assert!(closed.await.is_ok(), "{kind}");
    }
}

#[tokio::test]
async fn readiness_follows_its_probe_while_the_pod_is_being_ended() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let probe = json!({"tcpSocket": {"port": port}, "periodSeconds": 1, "failureThreshold": 1});
    let rig = Rig::new();
    rig.add("web", json!({"command": ["ignore"], "readinessProbe": probe}), json!({}));
    rig.status("/web/containerStatuses/0/ready", true).await;
    rig.node.delete("web", Some(Duration::from_secs(LONG)));
    rig.called("hanging signal").await;
    assert_eq!(rig.last_status("web")["containerStatuses"][0]["ready"], true);
    drop(listener);
    rig.status("/web/containerStatuses/0/ready", false).await;
    assert_eq!(rig.last_status("web")["phase"], "Running");
}
