//! Each setting is honoured, warned of or refused, as the docs say.

use std::fs;

use minke_settings::{Settings, reference};

use crate::{check_refusals, from_file, from_flags, outcome, with_file};

#[test]
fn one_warning_names_all_that_was_changed_and_has_no_effect() {
    let fields = "hairpinMode: promiscuous-bridge\ncpuManagerPolicy: none\n\
                  memorySwap: {swapBehavior: NoSwap}\nfeatureGates: {SidecarContainers: true, EventedPLEG: true}";
    let settings = with_file("--storage-driver-password=hush --make-iptables-util-chains=false", fields).unwrap();
    let [warning] = &settings.warnings[..] else { panic!("{:?}", settings.warnings) };
    let names = warning.strip_prefix("these settings have no effect: ").unwrap().split("; ");
    let names: Vec<_> = names.filter_map(|name| name.split(" (").next()).collect();
    let wanted = ["--make-iptables-util-chains", "--storage-driver-password", "the gate EventedPLEG"];
    assert_eq!(names, wanted);
    assert!(!format!("{settings:?}").contains("hush"));
    assert_eq!(from_flags("").warnings, [""; 0]);
}

#[test]
fn an_unknown_field_is_warned_of_with_what_was_probably_meant() {
    for (fields, wanted) in [
        ("maxpods: 1", "@/c:3:1: maxpods: unknown field, which has no effect; did you mean \"maxPods\"?"),
        ("logging: {verbosty: 1}", "logging.verbosty: unknown field, which has no effect; did you mean \"verbosity\"?"),
        ("clientCAFile: a", "; did you mean authentication.x509.clientCAFile?"),
        ("nodeLabels: {}", "; give --node-labels as a flag"),
        ("logging.format: json", "; write each level as a mapping of its own"),
        ("fromTheFuture: {a: 1}", "fromTheFuture: unknown field, which has no effect"),
    ] {
        let warnings = from_file(fields).warnings;
        assert!(matches!(&warnings[..], [warning] if warning.ends_with(wanted)), "{warnings:?}");
    }
}

#[test]
#[rustfmt::skip]
fn what_would_be_unsafe_to_ignore_is_refused() {
    check_refusals(|fields| with_file("", fields), &[
        ("memorySwap: {swapBehavior: LimitedSwap}", "@/c:3:14: memorySwap.swapBehavior: not supported: "),
        ("enforceNodeAllocatable: [pods, kube-reserved]", "@/c:3:32: enforceNodeAllocatable[1]: not supported: "),
        ("featureGates: {MemoryQoS: true}", "@/c:3:16: featureGates[MemoryQoS]: not supported: "),
    ]);
}

#[test]
fn credential_providers_are_read_with_the_settings() {
    let config = "{apiVersion: kubelet.config.k8s.io/v1beta1, kind: CredentialProviderConfig, providers: [{name: sh, \
                  apiVersion: credentialprovider.kubelet.k8s.io/v1, matchImages: [a.test], defaultCacheDuration: 1m}]}";
    let load = |more| outcome(&format!("--image-credential-provider-config=@/p {more}"), &[("p", config.as_bytes())]);
    assert_eq!(load("--image-credential-provider-bin-dir=/bin").unwrap().images.credential_providers[0].name(), "sh");
    assert!(load("--image-credential-provider-bin-dir=@").unwrap_err().contains("there is no program at"));
    assert!(load("").unwrap_err().contains("needs --image-credential-provider-bin-dir"));
}

/// Sets each row of the docs' table to something other than its default, by its flag and by its field.
#[test]
fn every_setting_is_treated_as_the_docs_say() {
    let base = "--kubeconfig=k --client-ca-file=ca --eviction-soft-grace-period=pid.available=1s";
    let honoured = |settings: Settings| format!("{:?}", Settings { configz: ().into(), warnings: vec![], ..settings });
    let plain = honoured(from_flags(base));
    let table = reference().replace(['`', '*'], "");
    let rows = table.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let mut checked = 0;
    for row in rows.filter(|row| row.len() == 7 && ["honoured", "no effect", "refused"].contains(&row[4])) {
        let (field, flag, treatment) = (row[1], row[2], row[4]);
        let as_field = |value| field.rsplit('.').fold(value, |inner, name| format!("{{{name}: {inner}}}"));
        let mut outcomes = SAMPLES.split(' ').map(|value| match flag {
            "" => with_file(base, as_field(value.into()).strip_prefix('{').unwrap().strip_suffix('}').unwrap()),
            _ => outcome(&format!("{base} {flag}={value}"), &[]),
        });
        let name = if flag.is_empty() { field } else { flag };
        let holds = match treatment {
            "refused" => outcomes.any(|outcome| outcome.is_err_and(|e| e.contains(": not supported: "))),
            "no effect" => {
                outcomes.flatten().any(|settings| settings.warnings.iter().any(|warning| warning.contains(name)))
            }
            _ => INDIRECT.contains(&name) || outcomes.flatten().any(|settings| honoured(settings) != plain),
        };
        assert!(holds, "no sample shows that {name} is {treatment}");
        checked += 1;
    }
    assert!(checked > 170, "{checked}");
}

/// A value of each type, and of each choice.
const SAMPLES: &str = "true false 7 90 131072 7ms 7m 2s /x x [x] 10.0.0.1 10.0.0.0/24 cpu=1 pid.available<7 a:NoSchedule net.x \
    none external systemd static Static restricted pod LimitedSwap Get json AlwaysAllow VersionTLS13 TLS_AES_128_GCM_SHA256";

/// Honoured only together with another setting, or before any is read. Other tests have them.
const INDIRECT: &[&str] = &[
    "--config",
    "--config-dir",
    "--help",
    "--version",
    "--feature-gates",
    "--exit-on-lock-contention",
    "--image-credential-provider-config",
    "--image-credential-provider-bin-dir",
    "--tls-cert-file",
    "--tls-private-key-file",
    "--cgroups-per-qos",
    "--eviction-soft-grace-period",
    "--eviction-minimum-reclaim",
    "mergeDefaultEvictionSettings",
    "shutdownGracePeriodCriticalPods",
    "shutdownGracePeriodByPodPriority",
];

#[test]
fn the_docs_have_the_table_that_the_code_has() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
    let page = fs::read_to_string(path).unwrap();
    let heading = "## Every setting\n";
    let wanted = format!("{}{heading}{}", page.split_once(heading).unwrap().0, reference());
    if std::env::var_os("UPDATE_SETTINGS_PAGE").is_some() {
        return fs::write(path, wanted).unwrap();
    }
    assert!(page == wanted, "docs/settings.md is out of date; run this test again with UPDATE_SETTINGS_PAGE=1");
}
