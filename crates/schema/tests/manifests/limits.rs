//! Input that is too large, too deep, or grows when it is read.

use crate::{accepted, check_refusals, pod, refused};

#[test]
fn bombs_and_deep_nesting_are_refused_at_the_stated_limits() {
    let chain = |levels: usize, copies: usize| -> String {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(copies));
        format!("a0: &a0 lol\n{}", (1..levels).map(level).collect::<String>())
    };
    check_refusals([
        (chain(30, 9), "aliases expand to more than the limit of 8 MiB"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(1000)), "limit of 8 MiB"),
        (chain(200, 1), "over the limit of 100 levels"),
        ("[".repeat(100_000), "over the limit of 100 levels"),
        ("- ".repeat(100_000), "over the limit of 100 levels"),
        (format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000)), "over the limit of 100 levels"),
        ("{a: ".repeat(100_000), "over the limit of 100 levels"),
        (format!("{{\"a\":[{}1]}}", "1,".repeat(1_000_000)), "over the limit of 1000000 keys and values"),
        (format!("{{\"{}\":1}}", "k".repeat(2000)), "a key is over the limit of 1024 bytes"),
    ]);
}

#[test]
fn a_config_map_holds_one_mebibyte_and_no_more() {
    let with = |bytes: usize| {
        let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\ndata:\n  k: ";
        format!("{}---\n{map}{}", pod("", ""), "x".repeat(bytes))
    };
    accepted(with(1 << 20));
    check_refusals([(with((1 << 20) + 1), "data: too large: over the limit of 1 MiB")]);
}

#[test]
fn the_report_is_bounded_however_bad_the_input() {
    let message = refused(pod("", &format!("imagePullPolicy: {}, args: [{}]", "x".repeat(9999), "1,".repeat(9999))));
    assert_eq!(message.lines().count(), 51);
    assert!(message.ends_with("and more problems than these 50"));
    let message = refused(pod("", &format!("imagePullPolicy: {}", "x".repeat(9999))));
    assert!(message.len() < 500 && message.ends_with("Always, IfNotPresent, Never"), "{message}");
}
