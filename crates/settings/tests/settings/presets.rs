//! A node that is part of a larger command, which gives it other defaults.

use super::*;

fn over_presets(fields: &str) -> Settings {
    let defaults = [
        ("evictionHard", "memory.available<1Mi,nodefs.available<2Mi"),
        ("serializeImagePulls", "false"),
        ("shutdownGracePeriod", "40s"),
        ("shutdownGracePeriodCriticalPods", "10s"),
    ];
    let defaults = defaults.map(|(name, text)| (name, text.to_owned())).into();
    let presets = Presets { defaults, fixed: vec![("podCIDR", "use a flag")] };
    outcome_over(presets, "--config @/c", &[("c", format!("{HEAD}{fields}").as_bytes())]).unwrap()
}

#[test]
fn a_preset_is_a_default_like_any_other() {
    assert_eq!(over_presets("").images.max_parallel_pulls, None);
    assert_eq!(over_presets("serializeImagePulls: true").images.max_parallel_pulls, Some(1));
    let own = "evictionHard: {memory.available: 5Mi}";
    assert_eq!(thresholds(&over_presets(own)), ["memory.available<5Mi"]);
    let merged = over_presets(&format!("{own}\nmergeDefaultEvictionSettings: true"));
    assert_eq!(thresholds(&merged), ["memory.available<5Mi", "nodefs.available<2Mi"]);
}

#[test]
fn a_fixed_setting_is_warned_of() {
    let settings = over_presets("podCIDR: 10.1.0.0/24");
    assert_eq!(settings.node.pod_cidrs, []);
    assert_eq!(settings.warnings, ["these settings have no effect: podCIDR (use a flag)"]);
}

#[test]
fn preset_shutdown_periods_clash_with_nothing() {
    for (fields, expected) in [
        ("", &[30, 10][..]),
        ("shutdownGracePeriod: 5s", &[5, 0]),
        ("shutdownGracePeriod: 0s", &[]),
        ("shutdownGracePeriodCriticalPods: 0s", &[40, 0]),
        ("shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 7}]", &[7]),
        ("featureGates: {GracefulNodeShutdown: false}", &[]),
    ] {
        let periods = Vec::from_iter(over_presets(fields).shutdown.iter().map(|stage| stage.period.as_secs()));
        assert_eq!(periods, expected, "{fields}");
    }
}
