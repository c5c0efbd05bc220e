//! Damages the samples at random: nothing may panic, and whatever is accepted must be stable.

use fastrand::Rng;
use minke_schema::parse;
use serde_json::{Value, json};

use crate::{EVERYTHING, EXPORTED, WORKLOADS, first_pod};

const SEEDS: u64 = 4000;
const SNIPPETS: &str = "\t|\n|\r|---\n|&shell |*shell|<<: |!!binary |? |- |: |[|]|{|}|,|\"|'|#|\\u|é|\u{feff}|\u{85}|null|-1|1e999|0x|..|/|>+9";

fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let start = rng.usize(..=bytes.len());
    let end = (start + rng.usize(..20)).min(bytes.len());
    // A value of another type gets past the parser, to the checks behind it.
    let value = bytes[start..].windows(2).position(|pair| pair == b": ").map(|offset| start + offset + 2);
    match (rng.u8(..8), value) {
        (0, _) => drop(bytes.drain(start..end)),
        (1, _) => drop(bytes.splice(start..start, [rng.u8(..)])),
        (2, _) => {
            drop(bytes.splice(start..start, rng.choice(SNIPPETS.split('|').collect::<Vec<_>>()).unwrap().bytes()))
        }
        (_, Some(value)) => {
            let mut depth = 0;
            let length = bytes[value..].iter().take_while(|byte| {
                depth += i32::from(b"[{".contains(byte)) - i32::from(b"]}".contains(byte));
                depth > 0 || depth == 0 && !b",\n".contains(byte)
            });
            let end = value + length.count();
            let other = rng.choice(["null", "[]", "{}", "[null]", "[1]", "\"\"", "0", "-1", "1.5", "true", "\"x\""]);
            bytes.splice(value..end, other.unwrap().bytes());
        }
        (_, None) => bytes.truncate(start),
    }
}

#[test]
fn damaged_manifests_are_refused_with_a_place_or_read_stably() {
    let as_json = format!("{:#}", first_pod(EVERYTHING));
    let mut accepted = 0;
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = rng.choice([EVERYTHING, EXPORTED, WORKLOADS, &as_json]).unwrap().as_bytes().to_vec();
        (0..rng.u8(1..4)).for_each(|_| damage(&mut bytes, &mut rng));
        match std::panic::catch_unwind(|| parse("f", &bytes)).unwrap_or_else(|_| panic!("seed {seed}")) {
            Ok(read) => {
                accepted += 1;
                let written: Value = json!(read.pods[0].object);
                assert_eq!(first_pod(written.to_string()), written, "seed {seed}");
            }
            Err(problems) => problems.iter().for_each(|problem| {
                assert!(problem.position.is_some() || problem.cause.starts_with("no pod"), "seed {seed}: {problem}");
                assert!(!problem.cause.contains("not a well-formed"), "seed {seed}: the field check let this through");
                assert!(!problem.to_string().contains(char::is_control), "seed {seed}: {problem:?}");
            }),
        }
    }
    assert!((SEEDS / 50..SEEDS / 2).contains(&accepted), "{accepted} were accepted");
}
