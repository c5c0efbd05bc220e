//! One broken rule at a time. The sample `everything.yaml` is the valid side of each.

use crate::{EVERYTHING, check_refusals, pod};

/// Each line is some fields, `=>`, and a part of the one problem that they cause.
#[track_caller]
fn check(table: &str, manifest: impl Fn(&str) -> String) {
    let cases = table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap());
    check_refusals(cases.map(|(fields, part)| (manifest(fields), part)));
}

#[test]
fn metadata_is_validated() {
    let table = r#"
        labels: {} => metadata.name: is required
        name: ../p => metadata.name: "../p" must be lowercase
        generateName: P- => metadata.generateName: "P-
        name: p, namespace: a.b => metadata.namespace: "a.b" must be
        name: p, labels: {a/b/c: x} => metadata.labels[a/b/c]: "a/b/c" must be
        name: p, labels: {a: x y} => metadata.labels[a]: "x y" must be
        name: p, annotations: {a b: x} => metadata.annotations[a b]
        name: p, annotations: {container.apparmor.security.beta.kubernetes.io/d: unconfined} => names no container
        name: p, annotations: {container.apparmor.security.beta.kubernetes.io/c: strict} => must be runtime/default"#;
    check(table, |fields| pod("", "").replace("name: p", fields));
}

#[test]
fn the_pods_own_fields_are_validated() {
    let table = r#"
        restartPolicy: never => "never" is not one of Always, OnFailure, Never; did you mean "Never"?
        activeDeadlineSeconds: 0 => spec.activeDeadlineSeconds: 0 must be between 1
        hostname: a.b => spec.hostname
        hostAliases: [{ip: 10.0.0.256}] => spec.hostAliases[0].ip
        hostAliases: [{ip: 10.0.0.1, hostnames: ["a\nb"]}] => spec.hostAliases[0].hostnames[0]
        dnsPolicy: None => spec.dnsConfig.nameservers: is required
        dnsConfig: {nameservers: [1.0.0.1, 1.0.0.2, 1.0.0.3, 1.0.0.4]} => at most 3
        dnsConfig: {searches: [a b]} => spec.dnsConfig.searches[0]
        dnsConfig: {options: [{name: a, value: "1\nnameserver x"}]} => spec.dnsConfig.options[0].value
        hostPID: true, shareProcessNamespace: true => together with hostPID
        hostUsers: false, hostNetwork: true => when hostUsers is false
        securityContext: {runAsUser: -1} => spec.securityContext.runAsUser
        securityContext: {supplementalGroups: [2147483648]} => supplementalGroups[0]
        securityContext: {sysctls: [{name: net/../kernel/x}]} => sysctls[0].name
        securityContext: {sysctls: [{name: net/core/x}]}, hostNetwork: true => would change the host
        securityContext: {seccompProfile: {type: Localhost}} => localhostProfile: is required
        securityContext: {seccompProfile: {type: Localhost, localhostProfile: ../x}} => must not have '..'
        initContainers: [{name: c, image: i}] => spec.containers[0].name: duplicate name "c"
        initContainers: [{name: a}] => spec.initContainers[0].image: is required
        initContainers: [{name: a, image: i, startupProbe: {grpc: {port: 1}}}] => is for apps and sidecars
        ephemeralContainers: [{name: a}] => a pod that already runs
        resources: {limits: {ephemeral-storage: 1}} => can only be cpu, memory
        tolerations: [{value: a}] => must be Exists when there is no key
        topologySpreadConstraints: [{maxSkew: 0, topologyKey: a, whenUnsatisfiable: DoNotSchedule}] => maxSkew
        resourceClaims: [{name: a}] => needs one of resourceClaimName"#;
    check(table, |fields| pod(fields, ""));
}

#[test]
fn containers_are_validated() {
    let table = r#"
        imagePullPolicy: Sometimes => imagePullPolicy: "Sometimes" is not one of
        env: [{name: A=B}] => env[0].name
        env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}] => together with value
        env: [{name: A, valueFrom: {}}] => needs one of fieldRef
        env: [{name: A, valueFrom: {fieldRef: {fieldPath: status.podIp}}}] => did you mean "status.podIP"?
        env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}] => fieldPath
        env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1Mi}}}] => divisor
        env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: a/b}}}] => secretKeyRef.key
        envFrom: [{configMapRef: {name: a}, secretRef: {name: a}}] => may have only one of
        ports: [{containerPort: 65536}] => must be between 1 and 65535
        ports: [{containerPort: 1, protocol: tcp}] => did you mean "TCP"?
        ports: [{containerPort: 1, hostIP: "1; drop"}] => must be an IP address
        ports: [{containerPort: 1, name: a}, {containerPort: 2, name: a}] => ports[1].name: duplicate name
        ports: [{containerPort: 1, hostPort: 9}, {containerPort: 2, hostPort: 9}] => duplicate hostPort 9
        livenessProbe: {} => needs one of exec, httpGet, tcpSocket, grpc
        livenessProbe: {exec: {}} => exec.command: is required
        livenessProbe: {tcpSocket: {port: "80"}} => write a number without quotes
        livenessProbe: {grpc: {port: 1}, successThreshold: 2} => must be 1
        startupProbe: {grpc: {port: 1}, periodSeconds: -1} => periodSeconds
        readinessProbe: {grpc: {port: 1}, terminationGracePeriodSeconds: 1} => cannot be set on a readiness probe
        readinessProbe: {httpGet: {port: 1, httpHeaders: [{name: "a:b"}]}} => httpHeaders[0].name
        lifecycle: {preStop: {sleep: {seconds: 31}}} => terminationGracePeriodSeconds, 30
        resources: {requests: {cpu: 2}, limits: {cpu: 1}} => requests[cpu]: 2 is more than the limit, 1
        resources: {limits: {memory: -1}} => limits[memory]: -1 must not be negative
        resources: {limits: {cpus: 1}} => did you mean "cpu"?
        resources: {requests: {example.com/a: 1}} => cannot be overcommitted
        resources: {limits: {example.com/a: 0.5}} => must be a whole number
        resources: {limits: {cpu: 1, hugepages-2Mi: 3Mi}} => whole number of pages
        resources: {limits: {cpu: 1, hugepages-0: 0}} => whole number of pages
        securityContext: {privileged: true, allowPrivilegeEscalation: false} => in a privileged container
        securityContext: {procMount: Unmasked} => only when the pod's hostUsers is false
        volumeMounts: [{name: w, mountPath: /a}] => the pod has no volume "w"
        volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /a}] => duplicate mountPath
        volumeMounts: [{name: v, mountPath: /a, subPath: a/../..}] => must not have '..'
        volumeMounts: [{name: v, mountPath: /a, subPathExpr: /etc}] => must be a relative path
        volumeMounts: [{name: v, mountPath: /a, mountPropagation: Bidirectional}] => only in a privileged container
        volumeMounts: [{name: v, mountPath: /a, recursiveReadOnly: Enabled}] => needs `readOnly: true`
        volumeDevices: [{name: v, devicePath: /dev/a}] => must name a persistentVolumeClaim"#;
    check(table, |fields| pod("volumes: [{name: v}]", fields));
}

#[test]
fn containers_must_fit_their_pod() {
    check_refusals([
        (pod("hostNetwork: true", "ports: [{containerPort: 1, hostPort: 2}]"), "must equal containerPort"),
        (pod("resources: {requests: {cpu: 1}}", "resources: {requests: {cpu: 2}}"), "less than the containers request"),
        (pod("resources: {limits: {cpu: 1}}", "resources: {requests: {cpu: 1}, limits: {cpu: 2}}"), "the pod's limit"),
        (pod("", "").replace("{name: c, image: i, }", ""), "needs at least one container"),
    ]);
}

#[test]
fn volumes_are_validated() {
    let table = r#"
        {name: v}, {name: v} => spec.volumes[1].name: duplicate name "v"
        {name: ../v} => spec.volumes[0].name
        {name: v, emptyDir: {}, hostPath: {path: /}} => may have only one of emptyDir, hostPath
        {name: v, emptyDir: {sizeLimit: -1}} => sizeLimit
        {name: v, hostPath: {path: /a/../b}} => hostPath.path
        {name: v, hostPath: {path: /a, type: Dir}} => hostPath.type
        {name: v, secret: {}} => secretName: is required
        {name: v, secret: {secretName: s, defaultMode: 644}} => needs its leading 0
        {name: v, configMap: {name: m, items: [{key: k, path: ./..data}]}} => must not start with '..'
        {name: v, configMap: {name: m, items: [{key: k, path: .}]}} => must name a file
        {name: v, configMap: {name: m, items: [{key: k, path: "a\0"}]}} => NUL
        {name: v, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: status.podIP}}]}} => fieldPath
        {name: v, downwardAPI: {items: [{path: a, resourceFieldRef: {resource: limits.cpu}}]}} => containerName
        {name: v, projected: {sources: [&s {secret: {name: s, items: [{key: k, path: a}]}}, *s]}} => duplicate path
        {name: v, projected: {sources: [{serviceAccountToken: {path: t, expirationSeconds: 1}}]}} => between 600
        {name: v, image: {}} => image.reference: is required
        {name: v, image: {reference: i, pullPolicy: Often}} => image.pullPolicy
        {name: v, nfs: {path: /}} => nfs.server: is required"#;
    check(table, |volumes| pod(&format!("volumes: [{volumes}]"), ""));
}

#[test]
fn fields_behind_closed_feature_gates_are_refused() {
    let containers = "
        restartPolicy: Never => restartPolicy: is not supported here
        restartPolicyRules: [{action: Restart}] => ContainerRestartRules
        lifecycle: {stopSignal: SIGINT} => ContainerStopSignals
        env: [{name: A, valueFrom: {fileKeyRef: {key: k, path: p, volumeName: v}}}] => EnvFiles";
    check(containers, |fields| pod("", fields));
    let specs = "
        initContainers: [{name: a, image: i, restartPolicy: Never}] => it can only be Always
        hostnameOverride: a => HostnameOverride
        volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {path: p}}]}}] => ClusterTrustBundle
        volumes: [{name: v, projected: {sources: [{podCertificate: {keyType: k, signerName: s}}]}}] => PodCertificate";
    check(specs, |fields| pod(fields, ""));
}

#[test]
fn config_maps_and_secrets_are_validated() {
    check_refusals([
        (EVERYTHING.replace("greeting", "../greeting"), "f:6:3: data[../greeting]: the key must be"),
        (EVERYTHING.replace("blob", "script"), "binaryData[script]: duplicate key"),
        (EVERYTHING.replace("cm9vdA==", "cm9vdA"), "f:15:8: data[user]: is not valid base64"),
        (EVERYTHING.replace("stringData", "type: kubernetes.io/tls\nstringData"), "needs the keys tls.crt and tls.key"),
    ]);
}
