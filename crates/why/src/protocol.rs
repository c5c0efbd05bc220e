//! One exchange for each connection: a [`Question`] as a line of JSON, then an [`Answer`] as JSON up to the end.

use std::time::Duration;

use minke_node::explanation::{Explanation, VERSION};
use serde::{Deserialize, Serialize};

pub const SOCKET: &str = "/run/minke/why.sock";
/// Names another, for a machine with several nodes. Both ends read it.
pub const SOCKET_VARIABLE: &str = "MINKE_WHY_SOCKET";

/// For a whole exchange, at either end.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(5);
pub(crate) const MAX_QUESTION_BYTES: u64 = 4 << 10;
pub(crate) const MAX_ANSWER_BYTES: u64 = 16 << 20;
/// That of a pod.
const MAX_NAME_BYTES: usize = 253;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub version: u32,
    /// A name or a uid.
    pub pod: String,
    pub namespace: Option<String>,
}

/// Every version has this `error`, so that each can refuse another.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Answer {
    Explanation(Box<Explanation>),
    Error(String),
}

impl Question {
    /// Also takes `pod/NAME`, as kubectl prints it.
    pub fn parse(pod: &str, flag: Option<&str>) -> Result<Self, String> {
        let (namespace, name) = match (pod.split_once('/'), flag) {
            (None, _) => (flag, pod),
            (Some(("pod" | "pods", name)), _) => (flag, name),
            (Some((own, _)), Some(flag)) if own != flag => {
                return Err(format!("{pod:?} is not in the namespace {flag:?}: name only one"));
            }
            (Some((own, name)), _) => (Some(own), name),
        };
        let is_name = |text: &str| {
            (1..=MAX_NAME_BYTES).contains(&text.len())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        match (is_name(name), namespace.filter(|namespace| !is_name(namespace))) {
            (false, _) => Err(format!("{name:?} cannot be the name or the uid of a pod")),
            (_, Some(namespace)) => Err(format!("{namespace:?} cannot be the name of a namespace")),
            _ => Ok(Self { version: VERSION, pod: name.into(), namespace: namespace.map(str::to_owned) }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_is_named_in_any_of_the_usual_ways() {
        for (pod, flag) in
            [("web", Some("shop")), ("shop/web", None), ("shop/web", Some("shop")), ("pod/web", Some("shop"))]
        {
            let expected = Question { version: 1, pod: "web".into(), namespace: Some("shop".into()) };
            assert_eq!(Question::parse(pod, flag), Ok(expected));
        }
        for (pod, flag, error) in [
            ("shop/web", Some("bank"), "name only one"),
            ("a/b/c", None, "\"b/c\" cannot be"),
            ("", None, "\"\" cannot be"),
            ("\x1b[2J", None, r#""\u{1b}[2J" cannot be"#),
            ("web", Some(""), "name of a namespace"),
        ] {
            assert!(Question::parse(pod, flag).is_err_and(|said| said.contains(error)), "{pod}");
        }
    }
}
