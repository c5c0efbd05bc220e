//! Seeded, so that a failure repeats.

use fastrand::Rng;
use minke_merge::{json_patch, record_update, strategic_patch};
use minke_model::Json;
use serde_json::{Value, json};

use crate::{apply, layout, owners, pod, writer};

fn some(random: &mut Rng, mut make: impl FnMut(&mut Rng, &str) -> Value) -> Vec<Value> {
    let mut names = ["a", "b", "c", "d"];
    random.shuffle(&mut names);
    names[..random.usize(1..4)].iter().map(|name| make(random, name)).collect()
}

fn valid_pod(random: &mut Rng) -> Value {
    let variable = |random: &mut Rng, name: &str| json!({"name": name, "value": random.u8(..2).to_string()});
    let word = |_: &mut Rng, name: &str| json!(name);
    let containers =
        some(random, |random, name| json!({"name": name, "env": some(random, variable), "args": some(random, word)}));
    pod(json!({"metadata": {"finalizers": some(random, word)}, "spec": {"containers": containers}}))
}

/// Whether the object has all that the configuration has, in its order.
fn holds(object: &Value, config: &Value) -> bool {
    let mut items = object.items().iter();
    match config {
        Value::Object(fields) => fields.iter().all(|(name, field)| holds(&object[name], field)),
        Value::Array(wanted) => wanted.iter().all(|wanted| items.any(|item| holds(item, wanted))),
        _ => object == config,
    }
}

#[test]
fn what_is_applied_is_there_and_goes_when_nobody_applies_it() {
    let mut random = Rng::with_seed(1);
    for _ in 0..60 {
        let mut live = Value::Null;
        for _ in 0..6 {
            let (manager, config) = (["a", "b", "c"][random.usize(..3)], valid_pod(&mut random));
            let unforced = apply(manager, &live, &config);
            live = minke_merge::apply(&writer(manager), &live, &config, true).unwrap();
            assert!(holds(&live, &config), "{live} lacks {config}");
            assert!(unforced.map_or_else(|status| status.code == 409, |same| owners(&same) == owners(&live)));
            assert_eq!(apply(manager, &live, &config).unwrap(), live);
        }
        let live = ["a", "b", "c"].iter().fold(live, |live, manager| apply(manager, &live, &pod(json!({}))).unwrap());
        assert_eq!((&live["metadata"], &live["spec"]), (&json!({"name": "p"}), &Value::Null));
    }
}

#[test]
fn a_strategic_patch_leaves_what_it_says_and_repeating_it_changes_nothing() {
    let mut random = Rng::with_seed(2);
    for _ in 0..300 {
        let (mut object, patch) = (valid_pod(&mut random), valid_pod(&mut random));
        strategic_patch(layout(), &mut object, &patch).unwrap();
        assert!(holds(&object, &patch), "{object} lacks {patch}");
        let once = object.clone();
        strategic_patch(layout(), &mut object, &patch).unwrap();
        assert_eq!(object, once);
    }
}

const WORDS: &str = "a name spec metadata containers env finalizers managedFields fieldsV1 $patch delete replace \
    $retainKeys $setElementOrder/containers $setElementOrder/env $deleteFromPrimitiveList/finalizers . f:spec k:{} k: \
    \u{e9}\u{e9} 0 - -1 -99999999999999999999 ~ ~1";

fn word(random: &mut Rng) -> &'static str {
    random.choice(WORDS.split(' ').collect::<Vec<_>>()).unwrap()
}

fn junk(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => Value::Null,
        1 => random.i8(..).into(),
        2 => word(random).into(),
        3 => (0..random.u8(..3)).map(|_| junk(random, depth - 1)).collect(),
        _ => (0..random.u8(..3)).map(|_| (word(random), junk(random, depth - 1))).collect(),
    }
}

fn spoil(random: &mut Rng, value: &mut Value) {
    match value {
        _ if random.u8(..40) == 0 => *value = junk(random, 3),
        Value::Object(_) if random.u8(..10) == 0 => *value.at(word(random)) = junk(random, 2),
        Value::Object(fields) => fields.values_mut().for_each(|field| spoil(random, field)),
        Value::Array(items) => items.iter_mut().for_each(|item| spoil(random, item)),
        _ => {}
    }
}

#[test]
fn junk_is_taken_or_refused_and_never_panics() {
    let mut random = Rng::with_seed(3);
    let mut taken = [0; 3];
    for _ in 0..1000 {
        let mut live = apply("a", &Value::Null, &valid_pod(&mut random)).unwrap();
        let mut body = valid_pod(&mut random);
        spoil(&mut random, &mut live);
        spoil(&mut random, &mut body);
        let mut pointer = || (0..random.u8(..4)).map(|_| format!("/{}", word(&mut random))).collect::<String>();
        let (path, from) = (pointer(), format!("/spec/containers{}", pointer()));
        let verb = random.choice(["add", "remove", "replace", "move", "copy", "test"]);
        let results = [
            apply("kubectl", &live, &body).is_ok(),
            strategic_patch(layout(), &mut live.clone(), &body).is_ok(),
            json_patch(&mut live.clone(), &json!([{"op": verb, "path": path, "from": from, "value": body}])).is_ok(),
        ];
        record_update(&writer("b"), &live, &mut body);
        taken.iter_mut().zip(results).for_each(|(count, is_taken)| *count += usize::from(is_taken));
    }
    assert!(taken.iter().all(|count| (10..990).contains(count)), "{taken:?}");
}
