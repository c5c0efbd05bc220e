use crate::{HEAD, check_refusals, outcome, with_file};

#[test]
#[rustfmt::skip]
fn a_bad_flag_is_named_with_the_cause() {
    check_refusals(|flags| outcome(flags, &[]), &[
        ("--max-pod 3", "--max-pod: unknown flag; did you mean --max-pods?"),
        ("--staticPodPath=/x", "--staticPodPath: unknown flag; did you mean --pod-manifest-path?"),
        ("--pod-logs-dir=/x", "--pod-logs-dir: unknown flag; set podLogsDir in the --config file"),
        ("--network-plugin=cni", "--network-plugin: unknown flag; --help lists them"),
        ("--max-pods", "--max-pods: needs a value"),
        ("--max-pods=many", "--max-pods: expected a whole number, found \"many\""),
        ("--port=70000", "--port: must be a whole number from 1 to 65535, not 70000"),
        ("--fail-swap-on false", "\"false\": unexpected; a boolean flag takes its value after `=`"),
        ("-version", "\"-version\": unexpected; a flag starts with two hyphens"),
        ("–é", "\"–é\": unexpected; a flag starts with two hyphens"),
        ("--file-check-frequency=20", "--file-check-frequency: expected a duration"),
        ("--file-check-frequency=1d", "--file-check-frequency: expected a duration"),
        ("--file-check-frequency=9999999999h", "--file-check-frequency: expected a duration"),
        ("--file-check-frequency=0", "--file-check-frequency: must be more than 0s"),
        ("--eviction-hard=memory.available=1Gi", "--eviction-hard: expected KEY<VALUE"),
        ("--eviction-hard=memory.availble<1Gi", "--eviction-hard: memory.availble: unknown signal; did you mean memory.available?"),
        ("--node-labels=node-role.kubernetes.io/worker=", "--node-labels: node-role.kubernetes.io/worker: a node may not"),
        ("--node-labels=a=b/c", "--node-labels: a: the value \"b/c\" must be"),
        ("--node-ip=10.0.0.1,10.0.0.2", "--node-ip: must be one address, or a real address of each family"),
        ("--node-ip=10.0.0", "--node-ip: expected an IP address"),
        ("--hostname-override=a_b", "--hostname-override: must be lowercase letters"),
        ("--register-with-taints=a=b", "--register-with-taints: expected KEY=VALUE:EFFECT"),
        ("--register-with-taints=a:Never", "--register-with-taints: must be NoSchedule or"),
        ("--cloud-provider=aws", "--cloud-provider: must be external, not \"aws\""),
        ("--feature-gates=SidecarContainer=true", "--feature-gates: SidecarContainer: Kubernetes 1.34 has no such gate; did you mean SidecarContainers?"),
        ("--authorization-mode=Webhook", "--authorization-mode: Webhook needs an API server"),
        ("--root-dir=", "--root-dir: must not be empty"),
        ("--config=@/none", "@/none: cannot read it: No such file"),
        ("--config=@", "@: cannot read it: Is a directory"),
        ("--config=/dev/zero", "/dev/zero: cannot read it: it is over the limit of 1 MiB"),
        ("--config-dir=@/none", "@/none: cannot read it: No such file"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_bad_field_is_named_with_its_file_line_and_cause() {
    check_refusals(|fields| with_file("", fields), &[
        ("maxPods: '3'", "@/c:3:1: maxPods: expected a whole number, found a string; remove the quotes"),
        ("maxPods: -1", "@/c:3:1: maxPods: must be a whole number from 0 to"),
        ("maxPods: 1\nmaxPods: 2", r#"@/c:4:1: maxPods: key "maxPods" already set"#),
        ("authentication:\n\tx509: {}", "@/c:4:1: a tab cannot indent YAML"),
        ("authentication:\n  anonymous: false", "@/c:4:3: authentication.anonymous: expected a mapping, found a boolean"),
        ("authorization: {mode: webhook}", "@/c:3:17: authorization.mode: must be Webhook or AlwaysAllow, not \"webhook\"; did you mean"),
        ("syncFrequency: 60", "@/c:3:1: syncFrequency: expected a duration with a unit"),
        ("clusterDNS: 10.0.0.1", "@/c:3:1: clusterDNS: expected a list, found a string"),
        ("clusterDNS:\n- 10.0.0.1\n- dns", "@/c:5:3: clusterDNS[1]: expected an IP address"),
        ("clusterDomain: a b", "@/c:3:1: clusterDomain: must be lowercase letters"),
        ("podCIDR: 10.0.0.0", "@/c:3:1: podCIDR: expected a range"),
        ("evictionHard: {memory.available: 100MB}", "@/c:3:16: evictionHard[memory.available]: \"100MB\" is not valid"),
        ("evictionHard: {nodefs.available: 101%}", "@/c:3:16: evictionHard[nodefs.available]: expected a percentage"),
        ("evictionSoft: {memory.available: 1Gi}", "@/c:3:16: evictionSoft[memory.available]: needs a period"),
        ("systemReserved: {gpu: 1}", "@/c:3:18: systemReserved[gpu]: only cpu, memory"),
        ("systemReserved: {cpu: -1}", "@/c:3:18: systemReserved[cpu]: must not be negative"),
        ("registerWithTaints:\n- {key: a}", "@/c:4:3: registerWithTaints[0]: a taint needs its effect"),
        ("imageGCHighThresholdPercent: 70", "@/c:3:1: imageGCHighThresholdPercent: must be more than imageGCLowThresholdPercent, 80"),
        ("imageMaximumGCAge: 1m", "@/c:3:1: imageMaximumGCAge: must be more than imageMinimumGCAge"),
        ("containerLogMaxFiles: 1", "@/c:3:1: containerLogMaxFiles: must be a whole number from 2"),
        ("cgroupsPerQOS: false", "@/c:3:1: cgroupsPerQOS: can be false only if"),
        ("cpuCFSQuotaPeriod: 2s", "@/c:3:1: cpuCFSQuotaPeriod: must be from 1ms to 1s"),
        ("tlsCertFile: a", "@/c:3:1: tlsCertFile: needs tlsPrivateKeyFile too"),
        ("tlsCipherSuites: [AES256-SHA]", "@/c:3:19: tlsCipherSuites[0]: \"AES256-SHA\" is not the name of a suite"),
        ("allowedUnsafeSysctls: ['kernel.*']", "@/c:3:24: allowedUnsafeSysctls[0]: \"kernel.*\" is not known to be namespaced"),
        ("containerRuntimeEndpoint: tcp://localhost:1", "@/c:3:1: containerRuntimeEndpoint: expected unix:///PATH"),
        ("serializeImagePulls: true\nmaxParallelImagePulls: 2", "@/c:4:1: maxParallelImagePulls: can be over 1 only if"),
        ("crashLoopBackOff: {maxContainerRestartPeriod: 0s}", "@/c:3:20: crashLoopBackOff.maxContainerRestartPeriod: must be from 1s"),
        ("---\nmaxPods: 1", "@/c:4:1: a second object starts here"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_file_of_another_kind_is_refused() {
    check_refusals(|text| outcome("--config=@/c", &[("c", text.as_bytes())]), &[
        ("", "@/c: the file is empty"),
        ("- a", "@/c:1:1: expected a KubeletConfiguration, found a list"),
        ("kind: KubeletConfiguration", "@/c:1:1: apiVersion: is required; set it to kubelet.config.k8s.io/v1beta1"),
        (&HEAD.replace("Kubelet", "KubeProxy"), "@/c:2:1: kind: must be KubeletConfiguration, not \"KubeProxyConfiguration\""),
        ("{\"kind\": \"KubeletConfiguration\"\n\"maxPods\": 1}", "@/c:2:1: invalid JSON"),
    ]);
}

#[test]
fn all_unreadable_values_are_reported_together() {
    let errors = with_file("--port=x", "maxPods: x\naddress: x").unwrap_err();
    let subjects: Vec<_> = errors.lines().filter_map(|line| line.split(": ").next()).collect();
    assert_eq!(subjects, ["--port", "@/c:3:1", "@/c:4:1"]);
}
