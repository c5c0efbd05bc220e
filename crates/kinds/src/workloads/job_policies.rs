//! When a Job counts as failed or as done, and when it replaces a pod.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use minke_model::formats::qualified_name;
use minke_model::{At, Json};
use serde_json::Value;

use super::number;
use crate::checks::{Checks, NOT_NEGATIVE};

const MOST_RULES: usize = 20;
const MOST_EXIT_CODES: usize = 255;
const MOST_INDEX_BYTES: usize = 64 << 10;

pub(super) fn validate(spec: &At) {
    let on_failure = spec.field("podFailurePolicy");
    let replacing: &[&str] = if on_failure.is_null() { &["Failed", "TerminatingOrFailed"] } else { &["Failed"] };
    spec.field("podReplacementPolicy").may_be_one_of(replacing);
    on_failure.field("rules").at_most_items(MOST_RULES);
    let pod = &spec["template"]["spec"];
    let containers = pod["containers"].items().iter().chain(pod["initContainers"].items());
    let names = containers.map(|container| container["name"].text()).collect();
    on_failure.each("rules").for_each(|rule| failure_rule(&rule, spec, &names));

    let Some(on_success) = spec.set("successPolicy") else { return };
    if spec["completionMode"] != "Indexed" {
        return on_success.wrong("needs `completionMode: Indexed`");
    }
    on_success.field("rules").require();
    on_success.field("rules").at_most_items(MOST_RULES);
    on_success.each("rules").for_each(|rule| success_rule(&rule, number(&spec["completions"])));
}

fn failure_rule(rule: &At, spec: &Value, containers: &BTreeSet<&str>) {
    let action = rule.field("action");
    action.needs_one_of(&["Count", "FailIndex", "FailJob", "Ignore"]);
    action.check(action.value != "FailIndex" || !spec["backoffLimitPerIndex"].is_null(), "needs backoffLimitPerIndex");
    rule.exactly_one(&["onExitCodes", "onPodConditions"]);
    rule.field("onPodConditions").at_most_items(MOST_RULES);
    for pattern in rule.each("onPodConditions") {
        pattern.field("type").conforms(qualified_name);
        pattern.field("status").needs_one_of(&["False", "True", "Unknown"]);
    }

    let Some(exits) = rule.set("onExitCodes") else { return };
    exits.field("operator").needs_one_of(&["In", "NotIn"]);
    if let Some(name) = exits.set("containerName") {
        name.check(containers.contains(name.text()), "must name a container of the template");
    }
    let (codes, mut seen) = (exits.field("values"), BTreeSet::new());
    codes.at_most_items(MOST_EXIT_CODES);
    if codes.is_null() || !codes.items().is_sorted_by_key(number) {
        codes.wrong("must have at least one code, in rising order");
    }
    for code in exits.each("values") {
        code.check(code.value != 0 || exits["operator"] != "In", "is no failure");
        if !seen.insert(number(&code)) {
            code.duplicate();
        }
    }
}

fn success_rule(rule: &At, completions: i64) {
    if rule.entries().next().is_none() {
        rule.required("needs succeededCount or succeededIndexes");
    }
    let listed = rule.set("succeededIndexes").map(|list| {
        list.at_most_bytes(MOST_INDEX_BYTES);
        check_indexes(&list, completions).iter().map(|range| range.end() - range.start() + 1).sum()
    });
    if let Some(count) = rule.set("succeededCount") {
        count.within(NOT_NEGATIVE);
        let most = listed.unwrap_or(completions).min(completions);
        count.check(number(&count) <= most, "must not be more than the completions, or than the succeededIndexes");
    }
}

/// A list such as `1,3-5`. Returns its ranges, or none if it is invalid.
pub(super) fn check_indexes(list: &At, completions: i64) -> Vec<RangeInclusive<i64>> {
    let mut last = -1;
    let mut next = |text: &str| {
        text.parse().ok().filter(|index| (last + 1..completions).contains(index)).inspect(|index| last = *index)
    };
    let read = |part: &str| match part.split_once('-') {
        Some((first, last)) => Some(next(first)?..=next(last)?),
        None => next(part).map(|index| index..=index),
    };
    let ranges: Option<Vec<_>> = list.text().split(',').filter(|_| !list.is_blank()).map(read).collect();
    list.check(ranges.is_some(), "must be rising indexes below the number of completions, such as 1,3-5");
    ranges.unwrap_or_default()
}
