//! CEL, in schemas and in webhooks' conditions.

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::world::{World, define, hook, service, version, write};

fn schema(rule: Value) -> Value {
    let text = |format: &str| json!({"type": "string", "format": format});
    json!({"type": "object", "x-kubernetes-validations": [rule], "properties": {
        "n": {"type": "integer"}, "ratio": {"type": "number"}, "namespace": {"type": "string"}, "a-b": {"type": "string"},
        "wait": text("duration"), "at": text("date-time"), "data": text("byte"), "none": {"type": "string", "nullable": true},
        "set": {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "integer"}},
    }})
}

fn spec() -> Value {
    json!({
        "n": 1, "ratio": 2, "namespace": "é", "a-b": "x,y", "wait": "90s", "at": "2020-01-01T00:00:00Z", "data": "YWI=",
        "none": null, "set": [1, 2, 3],
    })
}

fn said(rule: &str) -> Vec<String> {
    write(&schema(json!({"rule": rule})), spec(), None).1
}

#[test]
fn rules_see_values_by_their_schema() {
    for rule in [
        "self.ratio / 4.0 == 0.5 && self.n / 2 == 0 && self.n < self.ratio",
        "self.__namespace__ == self.namespace && size(self.namespace) == 1",
        "self.a__dash__b.split(',')[1].upperAscii() == 'Y'",
        "self.wait > duration('1m') && duration(self.wait) < duration('1m31s')",
        "self.at + self.wait == timestamp('2020-01-01T00:01:30Z')",
        "self.at > timestamp('0001-01-01T00:00:00Z') && self.at < timestamp('9999-12-31T23:59:59Z')",
        "self.data == b'ab' && !has(self.none) && self.?none.or(optional.of('z')).orValue('') == 'z'",
        "self.set.all(a, self.set.exists_one(b, a == b)) && sets.contains(self.set, [2])",
        r"!self.namespace.matches(r'\w') && matches('{', '^{$')",
        "isURL('https://a') && isIP('::1') && cidr('10.0.0.0/8').containsIP('10.1.1.1')",
    ] {
        assert_eq!(define(&[version("v1", schema(json!({"rule": rule})))], Value::Null).1, [""; 0]);
        assert_eq!(said(rule), [""; 0]);
        assert_eq!(said(&format!("!({rule})")), [format!(r#"spec: Invalid value: "object": failed rule: !({rule})"#)]);
    }
    assert_eq!(
        said("self.none == ''"),
        [r#"spec: Invalid value: "object": no such key: none evaluating rule: self.none == ''"#]
    );
}

#[test]
fn an_update_is_compared_with_the_old_value_and_is_only_warned_of_what_it_leaves() {
    let with = |field: &str, value: Value| Value::from_iter([(field, value)]);
    let fixed = schema(
        json!({"rule": "self == oldSelf", "message": "fixed", "reason": "FieldValueForbidden", "fieldPath": ".set"}),
    );
    let update = |old| write(&fixed, with("set", json!([1, 2])), old).1;
    assert_eq!([update(None), update(Some(with("set", json!([2, 1]))))], [[""; 0]; 2]);
    assert_eq!(update(Some(with("set", json!([2, 3])))), ["spec.set: Forbidden: fixed"]);

    let large = schema(json!({"rule": "self.n > 5", "messageExpression": "'only ' + string(self.n)"}));
    let update = |old: i64| write(&large, with("n", json!(1)), Some(with("n", json!(old)))).1;
    assert_eq!(
        [update(1), update(2)],
        [[r#"Warning: spec: "object": only 1"#], [r#"spec: Invalid value: "object": only 1"#]]
    );
}

#[test]
fn what_cannot_be_evaluated_is_warned_of_and_what_would_not_end_is_refused() {
    let chain = |length| format!("{} < 0", vec!["self.n"; length].join(" + "));
    for rule in ["quantity('1').sign() < 0".into(), chain(1000), chain(100_000)] {
        let (_, at_definition) = define(&[version("v1", schema(json!({"rule": rule})))], Value::Null);
        assert!(matches!(&at_definition[..], [it] if it.starts_with("Warning: ") && it.contains("will not enforce")));
        assert!(matches!(&said(&rule)[..], [it] if it.starts_with("Warning: spec: minke did not check the rule")));
    }
    assert!(said(&chain(45))[0].contains("failed rule"));
    for rule in ["self.n >".into(), "(".repeat(5000)] {
        assert!(
            define(&[version("v1", schema(json!({"rule": rule})))], Value::Null).1[0].contains("compilation failed")
        );
    }
    assert!(said(&format!("{}true{}", "self.set.all(a, ".repeat(16), ")".repeat(16)))[0].contains("takes too long"));
}

#[test]
fn a_rule_may_not_name_a_field_that_its_schema_lacks() {
    let said = |rule: &str| {
        let properties = json!({
            "inner": {"type": "object", "properties": {"a": {"type": "integer"}}},
            "map": {"type": "object", "additionalProperties": {"type": "integer"}},
        });
        let schema = json!({"type": "object", "properties": properties, "x-kubernetes-validations": [{"rule": rule}]});
        define(&[version("v1", schema)], Value::Null).1.join("; ")
    };
    for rule in ["self.b > 0", "has(oldSelf.inner.b)", "self.map.all(key, self.inner.b.c == key)"] {
        assert!(said(rule).ends_with("undefined field 'b'"), "{rule}: {}", said(rule));
    }
    for rule in ["self.inner.a > self.map.b", "[self.inner].all(self, self.a > 0)"] {
        assert_eq!(said(rule), "");
    }
}

#[tokio::test]
async fn match_conditions_choose_webhooks() {
    let (world, (kind, object)) = (World::new(), service());
    let mock = Mock::start(|_, _| json!({"allowed": true})).await;
    for (expressions, policy, outcome, warnings) in [
        (
            &["request.userInfo.username == 'ann'", "object.metadata.name == 'a' && oldObject == null"][..],
            "Fail",
            Ok(1),
            0,
        ),
        (&["object.nothing", "'staff' in request.userInfo.groups == false"], "Fail", Ok(0), 0),
        (&["object.nothing"], "Fail", Err(403), 0),
        (&["object.nothing"], "Ignore", Ok(0), 0),
        (&["!authorizer.path('/').check('get').allowed()"], "Ignore", Ok(1), 1),
    ] {
        let conditions: Value = expressions.iter().map(|it| json!({"name": "a", "expression": it})).collect();
        let more = json!({"matchConditions": conditions, "failurePolicy": policy});
        world.hooks("validating", &[hook(mock.client(""), more)]).await;
        let calls =
            world.create(&kind, object.clone()).await.map(|_| mock.reviews().len()).map_err(|status| status.code);
        assert_eq!((calls, world.findings.take_warnings().len()), (outcome, warnings), "{expressions:?}");
    }
}
