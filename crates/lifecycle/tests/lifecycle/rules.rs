//! One script for each rule. `script.rs` has the commands, and `notation.rs` the way that pods are written.

/// Declares tests of the form `sentence: POD, SCRIPT;`, or with `[POD, ...]` for a rule that holds for several.
macro_rules! rules {
    ($($name:ident: $pods:tt, $script:literal;)*) => {
        $(#[test]
        fn $name() {
            for pod in rules!(@pods $pods) {
                crate::script::check(pod, $script);
            }
        })*
    };
    (@pods [$($pod:literal),+ $(,)?]) => { [$($pod),+] };
    (@pods $pod:literal) => { [$pod] };
}

mod clock;
mod debugging;
mod probing;
mod resizing;
mod restarting;
mod resuming;
mod sandbox;
mod sidecars;
mod starting;
mod status;
mod stopping;
mod work_in_flight;
