#![allow(clippy::unwrap_used)]

use minke_model::{FieldSelector, LabelSelector};
use serde_json::json;

#[test]
fn a_label_selector_means_what_it_says() {
    let labels = json!({"app": "web", "empty": "", "size": "7", "in": "in"});
    let matches = |text: &str| text.parse::<LabelSelector>().unwrap().matches(&labels);
    let hits = ["", " app ", "app=web", "app == web,size>6", "empty=", "empty in ()", "x!=y", "!x", "x notin (a,b)"];
    for text in hits.into_iter().chain(["in in (in)", "app in (a, web),size<8", "empty=,app"]) {
        assert!(matches(text), "{text}");
    }
    for text in ["x", "!app", "app!=web", "x=", "app in (a)", "app notin (web)", "size>7", "app>1", "app,x"] {
        assert!(!matches(text), "{text}");
    }
}

#[test]
fn a_broken_label_selector_is_refused() {
    for text in ["=a", "a,", ",a", "a b", "a in", "a in (b", "a in b", "a>b", "a=b=c", "!a=b", "a/b/c", "a=-", "é"] {
        assert!(text.parse::<LabelSelector>().is_err(), "{text}");
    }
}

#[test]
fn a_selector_in_an_object_has_a_text_form() {
    let selector = LabelSelector::of(&json!({"matchLabels": {"b": "1"}, "matchExpressions": [
        {"key": "c", "operator": "DoesNotExist"}, {"key": "a", "operator": "In", "values": ["y", "x"]},
    ]}));
    assert_eq!(selector.to_string(), "a in (x,y),b=1,!c");
    assert!(!LabelSelector::of(&json!({"matchExpressions": [{"key": "a", "operator": "?"}]})).matches(&json!({})));
}

#[test]
fn a_field_selector_takes_escapes() {
    let selector: FieldSelector = r"a==x\,y\=\\,b!=,".parse().unwrap();
    assert_eq!((selector.exactly("a"), selector.exactly("b")), (Some(r"x,y=\"), None));
    assert!(selector.matches(|_| r"x,y=\"));
    assert!(!selector.matches(|field| if field == "a" { r"x,y=\" } else { "" }));
    for text in ["a", "a=b=c", r"a=\b", r"a=\"] {
        assert!(text.parse::<FieldSelector>().is_err(), "{text}");
    }
}

#[test]
fn random_selectors_never_panic_and_their_text_form_reads_back() {
    let pieces = ["a", "b", "1", "in", "notin", " ", "=", "!", "(", ")", ",", "<", ">", "\\", "é", "/", " in ("];
    let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..50_000 {
        let text: String = (0..random.usize(..9)).map(|_| random.choice(pieces).unwrap()).collect();
        let _ = text.parse::<FieldSelector>();
        let Ok(selector) = text.parse::<LabelSelector>() else { continue };
        let again: LabelSelector = selector.to_string().parse().unwrap();
        let labels = json!({"a": random.choice(["", "1", "b"]), "b": "11"});
        assert_eq!((again.to_string(), again.matches(&labels)), (selector.to_string(), selector.matches(&labels)));
        parsed += 1;
    }
    assert!(parsed > 5_000, "only {parsed} were selectors");
}
