//! The crate as its caller sees it: a command line and files in, settings or problems out.
#![cfg(test)]

mod errors;
mod files;
mod flags;
mod presets;
mod shutdown;
mod treatments;

use std::fs;

use minke_settings::{Invocation, Presets, Settings, load_over};

const HEAD: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";

/// Loads flags, with these files in a directory that `@` stands for, in the flags and in the errors.
fn outcome(flags: &str, files: &[(&str, &[u8])]) -> Result<Settings, String> {
    outcome_over(Presets::default(), flags, files)
}

fn outcome_over(presets: Presets, flags: &str, files: &[(&str, &[u8])]) -> Result<Settings, String> {
    let directory = tempfile::tempdir().unwrap();
    let place = directory.path().to_str().unwrap();
    for (name, content) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }
    match load_over(presets, flags.split_whitespace().map(|word| word.replace('@', place))) {
        Ok(Invocation::Run(mut settings)) => {
            settings.warnings.iter_mut().for_each(|warning| *warning = warning.replace(place, "@"));
            Ok(*settings)
        }
        Ok(other) => Err(format!("{other:?}")),
        Err(problems) => Err(problems.to_string().replace(place, "@")),
    }
}

/// With a configuration file whose own fields start on line 3.
fn with_file(flags: &str, fields: &str) -> Result<Settings, String> {
    outcome(&format!("--config @/c {flags}"), &[("c", format!("{HEAD}{fields}").as_bytes())])
}

#[track_caller]
fn from_flags(flags: &str) -> Settings {
    outcome(flags, &[]).unwrap()
}

#[track_caller]
fn from_file(fields: &str) -> Settings {
    with_file("", fields).unwrap()
}

/// Each input is refused with one problem, which starts as given. All failures are shown together.
#[track_caller]
fn check_refusals(load: impl Fn(&str) -> Result<Settings, String>, cases: &[(&str, &str)]) {
    let failures = cases.iter().filter_map(|(input, wanted)| {
        let got = load(input).err().unwrap_or_else(|| "accepted".into());
        (!got.starts_with(wanted) || got.contains('\n')).then(|| format!("wanted {wanted}\n   got {got}\n"))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

/// Each threshold as `signal<amount`, then its grace period and minimum reclaim if it has them.
fn thresholds(settings: &Settings) -> Vec<String> {
    let words = settings.eviction.thresholds.iter().map(|threshold| {
        let grace = threshold.grace.map(|grace| format!(" for {grace:?}")).unwrap_or_default();
        let reclaim = threshold.min_reclaim.map(|amount| format!(" +{amount}")).unwrap_or_default();
        format!("{}<{}{grace}{reclaim}", threshold.signal, threshold.amount)
    });
    words.collect()
}
