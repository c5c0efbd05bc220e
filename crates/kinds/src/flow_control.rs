//! FlowSchemas and PriorityLevelConfigurations.

use std::collections::BTreeSet;

use minke_model::{At, Json, Write, formats};
use serde_json::Value;

use crate::cells::{self, NONE};
use crate::checks::{Checks, NOT_NEGATIVE, POSITIVE};
use crate::declared::{AGE, Declared, NAME, column};
use crate::edits;

const VERBS: [&str; 10] =
    ["*", "create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];

pub(crate) static SCHEMA: Declared = Declared {
    default: |schema| {
        if schema["spec"]["matchingPrecedence"].as_i64().unwrap_or_default() == 0 {
            schema.at("spec").put("matchingPrecedence", 1000.into());
        }
    },
    prepare: edits::status_alone,
    validate: validate_schema,
    generation: &["spec"],
    columns: &[
        NAME,
        column("PriorityLevel", |schema| cells::text(&schema["spec"]["priorityLevelConfiguration"]["name"])),
        column("MatchingPrecedence", |schema| schema["spec"]["matchingPrecedence"].clone()),
        column("DistinguisherMethod", |schema| cells::or(&schema["spec"]["distinguisherMethod"]["type"], NONE)),
        AGE,
        column("MissingPL", |schema| cells::or(&schema.condition("Dangling")["status"], "?")),
    ],
    ..Declared::PLAIN
};

pub(crate) static PRIORITY_LEVEL: Declared = Declared {
    default: default_level,
    prepare: edits::status_alone,
    validate: validate_level,
    generation: &["spec"],
    columns: &[
        NAME,
        column("Type", |level| cells::text(&level["spec"]["type"])),
        column("NominalConcurrencyShares", |level| limit(level, "nominalConcurrencyShares")),
        column("Queues", |level| limit(level, "limitResponse.queuing.queues")),
        column("HandSize", |level| limit(level, "limitResponse.queuing.handSize")),
        column("QueueLengthLimit", |level| limit(level, "limitResponse.queuing.queueLengthLimit")),
        AGE,
    ],
    ..Declared::PLAIN
};

fn limit(level: &Value, path: &str) -> Value {
    edits::below(&level["spec"]["limited"], path).as_i64().map_or(NONE.into(), Value::from)
}

fn conditions(object: &At) {
    let mut types = BTreeSet::new();
    for kind in object.field("status").each("conditions").map(|condition| condition.field("type")) {
        kind.require();
        kind.unique(&mut types);
    }
}

fn validate_schema(schema: &At, write: Write) {
    if write.subresource == "status" {
        return conditions(schema);
    }
    let spec = schema.field("spec");
    spec.field("matchingPrecedence").within(if schema.name() == "exempt" { 1 } else { 2 }..=10_000);
    spec.set("distinguisherMethod").inspect(|method| method.field("type").one_of(&["ByNamespace", "ByUser"]));
    spec.below("priorityLevelConfiguration.name").needs(formats::dns_subdomain);
    for rules in spec.each("rules") {
        rules.field("subjects").require();
        rules.each("subjects").for_each(|each| subject(&each));
        if rules["resourceRules"].is_null() && rules["nonResourceRules"].is_null() {
            rules.required("needs resourceRules or nonResourceRules");
        }
        rules.each("resourceRules").for_each(|each| rule(&each, &["verbs", "apiGroups", "resources"]));
        for rule in rules.each("resourceRules").filter(|rule| rule["clusterScope"] != true) {
            rule.field("namespaces").require();
        }
        rules.each("nonResourceRules").for_each(|each| rule(&each, &["verbs", "nonResourceURLs"]));
    }
}

fn subject(subject: &At) {
    let kinds = [("Group", "group"), ("ServiceAccount", "serviceAccount"), ("User", "user")];
    let Some((_, own)) = kinds.iter().find(|(kind, _)| subject["kind"] == *kind) else {
        return subject.field("kind").one_of(&kinds.map(|(kind, _)| kind));
    };
    for (_, other) in kinds.iter().filter(|(_, name)| name != own) {
        subject.field(other).unwanted("is for a subject of another kind");
    }
    let who = subject.field(own);
    if who.require() {
        who.field("name").require();
        if *own == "serviceAccount" {
            who.field("namespace").needs(formats::dns_label);
        }
    }
}

fn rule(rule: &At, lists: &[&str]) {
    for list in lists.iter().map(|name| rule.field(name)).filter(At::require) {
        list.check(list.items().len() < 2 || list.texts().all(|each| each != "*"), "'*' must be the only value");
    }
    let verbs = rule.field("verbs");
    verbs.items().iter().for_each(|verb| verbs.holding(verb).one_of(&VERBS));
}

fn default_level(level: &mut Value) {
    for (path, shares) in [("spec.limited", 30), ("spec.exempt", 0)] {
        edits::visit(level, path, &mut |limits| {
            limits.or_set("nominalConcurrencyShares", shares);
            limits.or_set("lendablePercent", 0);
        });
    }
    edits::visit(level, "spec.limited.limitResponse.queuing", &mut |queuing| {
        for (name, usual) in [("queues", 64), ("handSize", 8), ("queueLengthLimit", 50)] {
            if queuing[name].as_i64().unwrap_or_default() == 0 {
                queuing.put(name, usual.into());
            }
        }
    });
}

fn validate_level(level: &At, write: Write) {
    if write.subresource == "status" {
        return conditions(level);
    }
    let (spec, kind) = (level.field("spec"), level.below("spec.type"));
    kind.check((*kind == "Exempt") == (level.name() == "exempt"), "only the level named exempt is Exempt");
    let (own, other) = match kind.text() {
        "Limited" => (spec.field("limited"), spec.field("exempt")),
        "Exempt" => (spec.field("exempt"), spec.field("limited")),
        _ => return kind.one_of(&["Exempt", "Limited"]),
    };
    other.unwanted("is for a level of the other type");
    own.field("nominalConcurrencyShares").within(NOT_NEGATIVE);
    own.field("borrowingLimitPercent").within(NOT_NEGATIVE);
    own.field("lendablePercent").within(0..=100);
    if *kind == "Limited" && own.require() {
        limit_response(&own.field("limitResponse"));
    }
}

fn limit_response(response: &At) {
    let queuing = response.field("queuing");
    match response["type"].text() {
        "Reject" => queuing.unwanted("is only for the type Queue"),
        "Queue" if queuing.require() => {
            let queues = queuing["queues"].as_i64().unwrap_or_default();
            queuing.field("queues").within(1..=10_000_000);
            queuing.field("handSize").within(1..=queues.max(1));
            queuing.field("queueLengthLimit").within(POSITIVE);
        }
        _ => response.field("type").one_of(&["Queue", "Reject"]),
    }
}
