use std::time::Duration;

use serde_json::json;

use crate::{HEAD, from_file, from_flags, outcome, thresholds, with_file};

/// The shape that kubeadm writes: every duration is there, as zero.
const ZEROS: &str = r#"
authentication: {anonymous: {enabled: false}, webhook: {cacheTTL: 0s, enabled: true}, x509: {clientCAFile: ""}}
authorization: {mode: Webhook, webhook: {cacheAuthorizedTTL: 0s, cacheUnauthorizedTTL: 0s}}
containerRuntimeEndpoint: ""
cpuManagerReconcilePeriod: 0s
crashLoopBackOff: {}
evictionPressureTransitionPeriod: 0s
fileCheckFrequency: 0s
httpCheckFrequency: 0s
imageMaximumGCAge: 0s
imageMinimumGCAge: 0s
logging: {flushFrequency: 0, options: {json: {infoBufferSize: "0"}, text: {infoBufferSize: "0"}}, verbosity: 0}
memorySwap: {}
nodeStatusReportFrequency: 0s
nodeStatusUpdateFrequency: 0s
runtimeRequestTimeout: 0s
shutdownGracePeriod: 0s
shutdownGracePeriodCriticalPods: 0s
streamingConnectionIdleTimeout: 0s
syncFrequency: 0s
volumeStatsAggPeriod: 0s
"#;

#[test]
fn zeros_in_a_file_are_the_defaults() {
    let (written, plain) = (with_file("--kubeconfig=k", ZEROS).unwrap(), from_flags("--kubeconfig=k"));
    assert_eq!((written.configz, written.warnings), (plain.configz, plain.warnings));
    assert_eq!(written.node.status_report_period, Duration::from_secs(300));
}

#[test]
fn a_zero_counts_where_kubernetes_can_tell_it_from_nothing() {
    let settings =
        from_file("healthzPort: 0\noomScoreAdj: 0\nresolvConf: ''\nevictionHard: {}\nfailSwapOn: no\nport: 0");
    assert_eq!((settings.server.healthz, settings.process.oom_score_adj, &settings.dns.resolv_conf), (None, 0, &None));
    assert!(thresholds(&settings).is_empty() && !settings.process.fail_swap_on);
    assert_eq!(settings.server.https.unwrap().address.port(), 10250);
}

#[test]
fn configz_shows_what_the_kubelet_would_serve_back_as_a_file() {
    let first = with_file("--kubeconfig=k --register-with-taints=a:NoSchedule", "clusterDNS: [10.0.0.1]").unwrap();
    let config = &first.configz["kubeletconfig"];
    assert_eq!(config["authentication"]["webhook"], json!({"enabled": true, "cacheTTL": "2m0s"}));
    assert_eq!((config["maxPods"].as_i64(), config.get("readOnlyPort")), (Some(110), None));
    let mut file = config.clone();
    (file["apiVersion"], file["kind"]) = ("kubelet.config.k8s.io/v1beta1".into(), "KubeletConfiguration".into());
    let second = outcome("--kubeconfig=k --config=@/c", &[("c", file.to_string().as_bytes())]).unwrap();
    assert_eq!((second.configz, second.warnings), (first.configz, first.warnings));
}

#[test]
fn drop_ins_are_merged_in_order_and_flags_win() {
    let file = |fields: &str| format!("{HEAD}{fields}").into_bytes();
    let main = "maxPods: 1\npodsPerCore: 1\nclusterDNS: [10.0.0.1]\nclusterDomain: a\nkubeReserved: {cpu: 1}\n\
                evictionHard: {memory.available: 1Mi, pid.available: 5%}\nfeatureGates: {EnvFiles: true}";
    let first = "maxPods: 2\nclusterDNS: [10.0.0.2]\nevictionHard: {nodefs.available: 1Gi, pid.available: null}";
    let settings = outcome(
        "--pods-per-core=4 --kube-reserved=memory=1Mi --feature-gates=ImageVolume=true --config=@/c --config-dir=@/d",
        &[
            ("c", &file(main)),
            ("d/10.conf", &file(first)),
            ("d/20/a.conf", &file("maxPods: 3\npodsPerCore: 3\nclusterDomain: null")),
            ("d/30.conf", b"# maxPods: 4\n"),
            ("d/40.conf.bak", &file("maxPods: 5")),
            ("d/50.yaml", &file("maxPods: 6")),
        ],
    );
    let settings = settings.unwrap();
    let config = &settings.configz["kubeletconfig"];
    assert_eq!((settings.pods.max, settings.pods.per_core, &settings.dns.cluster_domain), (3, Some(4), &None));
    assert_eq!(thresholds(&settings), ["memory.available<1Mi", "nodefs.available<1Gi"]);
    assert_eq!((&config["clusterDNS"], &config["kubeReserved"]), (&json!(["10.0.0.2"]), &json!({"memory": "1Mi"})));
    assert_eq!(config["featureGates"], json!({"EnvFiles": true, "ImageVolume": true}));
    assert_eq!(settings.warnings[1], "@/d/50.yaml: not read: a drop-in's name ends in .conf");
}

#[test]
fn an_error_in_a_merged_map_names_the_file_that_wrote_the_entry() {
    let [bad, good] = ["cpu: lots", "memory: 1Gi"].map(|entry| format!("{HEAD}kubeReserved:\n  {entry}"));
    let error = outcome("--config-dir=@", &[("1.conf", bad.as_bytes()), ("2.conf", good.as_bytes())]).unwrap_err();
    assert!(error.starts_with("@/1.conf:4:3: kubeReserved[cpu]: \"lots\" is not valid"), "{error}");
}

#[test]
fn a_path_is_relative_to_the_file_or_else_to_the_working_directory() {
    let file = format!("{HEAD}staticPodPath: pods\npodLogsDir: /logs");
    let settings = outcome("--config=@/etc/c --root-dir=state", &[("etc/c", file.as_bytes())]).unwrap();
    let pods = settings.pods.static_path.unwrap();
    assert!(pods.starts_with(std::env::temp_dir()) && pods.ends_with("etc/pods"), "{pods:?}");
    assert_eq!(settings.logs.directory.to_str(), Some("/logs"));
    assert_eq!(settings.root_dir, std::env::current_dir().unwrap().join("state"));
}

#[test]
fn some_defaults_follow_other_settings() {
    assert_eq!(from_file("nodeStatusUpdateFrequency: 2s").node.status_report_period, Duration::from_secs(2));
    for (fields, most) in [("", Some(1)), ("maxParallelImagePulls: 3", Some(3)), ("serializeImagePulls: false", None)] {
        assert_eq!(from_file(fields).images.max_parallel_pulls, most);
    }
    let merged = thresholds(&from_file("mergeDefaultEvictionSettings: true\nevictionHard: {memory.available: 1Gi}"));
    assert_eq!(merged[1..4], ["imagefs.inodesFree<5%", "memory.available<1Gi", "nodefs.available<10%"]);
}

#[test]
fn encodings_and_line_endings_change_nothing() {
    let text = format!("\u{feff}---\n{HEAD}maxPods: 7 # seven\n...\n").replace('\n', "\r\n");
    for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        assert_eq!(outcome("--config=@/c", &[("c", &bytes)]).unwrap().pods.max, 7);
    }
}
