use std::time::Duration;

use minke_settings::{Authorization, Rate};
use serde_json::json;

use crate::{from_flags, outcome, thresholds};

#[test]
fn every_spelling_of_a_flag_means_the_same() {
    for flags in ["-v=2", "-v 2", "-v2", "--v=2", "--v 2", "--v=9 --v=2", "--v=2 --"] {
        assert_eq!(from_flags(flags).process.verbosity, 2, "{flags}");
    }
    for flags in ["--oom-score-adj=-5", "--oom-score-adj -5", "--oom_score_adj=-5"] {
        assert_eq!(from_flags(flags).process.oom_score_adj, -5, "{flags}");
    }
    for (flags, on) in [("--seccomp-default", true), ("--seccomp-default=1", true), ("--seccomp-default=False", false)]
    {
        assert_eq!(from_flags(flags).pods.seccomp_default, on, "{flags}");
    }
}

#[test]
fn lists_and_maps_take_commas_and_repeats() {
    let settings = from_flags(
        "--cluster-dns=10.0.0.1,10.0.0.2 --cluster-dns ::1 --node-labels=a=1,b= --node-labels node.kubernetes.io/c=3 \
         --eviction-hard memory.available<1.5Gi,nodefs.available<7.5%,pid.available<0% \
         --eviction-soft=memory.available<2Gi --eviction-soft-grace-period=memory.available=1m30s \
         --eviction-minimum-reclaim=nodefs.available=1Gi --register-with-taints=a=b:NoSchedule,c:NoExecute \
         --system-reserved=cpu=100m,memory=1Gi --kube-reserved=cpu=1 --allowed-unsafe-sysctls=net/core/*,kernel.msg*",
    );
    assert_eq!(format!("{:?}", settings.dns.cluster_servers), "[10.0.0.1, 10.0.0.2, ::1]");
    assert_eq!(json!(settings.node.labels), json!({"a": "1", "b": "", "node.kubernetes.io/c": "3"}));
    let wanted = ["memory.available<1536Mi", "nodefs.available<7.5% +1Gi", "memory.available<2Gi for 90s"];
    assert_eq!(thresholds(&settings), wanted);
    let taints = json!([{"key": "a", "value": "b", "effect": "NoSchedule"}, {"key": "c", "effect": "NoExecute"}]);
    assert_eq!(json!(settings.node.taints), taints);
    assert_eq!((settings.reserved.cpu.milli_value(), settings.reserved.memory.value()), (1100, 1 << 30));
    assert_eq!(settings.pods.allowed_unsafe_sysctls, ["net.core.*", "kernel.msg*"]);
}

#[test]
fn durations_are_read_and_shown_as_go_does() {
    for (written, shown, millis) in
        [("90s", "1m30s", 90_000), ("1.5h", "1h30m0s", 5_400_000), (".25s", "250ms", 250), ("1m0.1s", "1m0.1s", 60_100)]
    {
        let settings = from_flags(&format!("--runtime-request-timeout={written}"));
        assert_eq!(settings.runtime.request_timeout, Duration::from_millis(millis));
        assert_eq!(settings.configz["kubeletconfig"]["runtimeRequestTimeout"], shown);
    }
}

#[test]
fn zero_and_negative_numbers_switch_things_off() {
    let settings = from_flags(
        "--kubeconfig=k --healthz-port=0 --registry-qps=0 --event-qps=0 --kube-api-qps=0 --node-status-max-images=-1 \
         --volume-stats-agg-period=-1s --resolv-conf= --eviction-hard= --enforce-node-allocatable= --cgroups-per-qos=false",
    );
    let api = settings.api.as_ref().unwrap();
    assert_eq!((api.rate, api.event_rate), (Rate { per_second: 50, burst: 100 }, None));
    assert_eq!((settings.server.healthz, settings.images.pull_rate, settings.node.max_images), (None, None, None));
    assert_eq!((settings.eviction.volume_stats_period, &settings.dns.resolv_conf), (None, &None));
    assert!(thresholds(&settings).is_empty() && !settings.cgroups.enforce_allocatable);
}

#[test]
fn no_default_lets_an_anonymous_client_in() {
    for (flags, has_api) in [("", false), ("--kubeconfig=k", true)] {
        let server = from_flags(flags).server;
        let https = server.https.unwrap();
        assert!(!https.anonymous && server.read_only.is_none() && server.healthz.unwrap().ip().is_loopback());
        assert_eq!((https.token_ttl.is_some(), https.authorization != Authorization::AlwaysAllow), (has_api, has_api));
    }
    let warnings = from_flags("--anonymous-auth").warnings;
    assert_eq!(warnings, ["anonymous requests are all allowed: whoever can reach 0.0.0.0:10250 controls this machine"]);
    assert!(from_flags("--kubeconfig=k").warnings[0].contains("kubectl logs and exec will be refused"));
}

#[test]
fn help_and_version_need_nothing_else_to_be_right() {
    for (flags, wanted) in [("-h", "Help"), ("--x --help", "Help"), ("--config=/none --version", "Version")] {
        assert_eq!(outcome(flags, &[]).unwrap_err(), wanted);
    }
    assert!(minke_settings::flags().any(|flag| flag.name == "max-pods" && flag.help.ends_with("[default: 110]")));
}
