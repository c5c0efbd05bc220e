//! Which pod is meant.

use std::collections::BTreeSet;

use minke_node::explanation::KnownPod;

use crate::protocol::Question;

const MAX_LISTED: usize = 10;

/// `known` has the newest first. A pod that is still there is meant rather than one that was removed.
pub(crate) fn choose<'a>(known: &'a [KnownPod], question: &Question) -> Result<&'a KnownPod, String> {
    let Question { pod: name, namespace, .. } = question;
    let is_in_scope = |pod: &&KnownPod| namespace.as_ref().is_none_or(|namespace| pod.namespace == *namespace);
    let mut named =
        Vec::from_iter(known.iter().filter(|pod| pod.name == *name || pod.uid == *name).filter(is_in_scope));
    if named.iter().any(|pod| !pod.is_removed) {
        named.retain(|pod| !pod.is_removed);
    }
    match named.first() {
        Some(first) if named.iter().all(|pod| pod.namespace == first.namespace) => Ok(first),
        Some(_) => Err(format!("several namespaces have a pod {name} on this node. Name one:{}", list(named))),
        None => {
            let place =
                namespace.as_ref().map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
            let similar =
                Vec::from_iter(known.iter().filter(|pod| pod.name.contains(name) || pod.uid.starts_with(name)));
            let advice = match (&similar[..], known) {
                (_, []) => ", nor any other".into(),
                ([], _) => format!(". It knows of these:{}", list(known)),
                _ => format!(". Did you mean:{}", list(similar)),
            };
            Err(format!("this node has no pod {name}{place}{advice}"))
        }
    }
}

fn list<'a>(pods: impl IntoIterator<Item = &'a KnownPod>) -> String {
    let names = BTreeSet::from_iter(pods.into_iter().map(|pod| (pod.is_removed, &pod.namespace, &pod.name)));
    let line = |(is_removed, namespace, name): &(bool, _, _)| {
        format!("\n  {namespace}/{name}{}", if *is_removed { " (removed)" } else { "" })
    };
    let more = (names.len() > MAX_LISTED).then(|| format!("\n  and {} more", names.len() - MAX_LISTED));
    names.iter().take(MAX_LISTED).map(line).chain(more).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is `NAMESPACE/NAME/UID`. A uid that starts with `x` is of a pod that was removed.
    fn chosen(known: &[&str], pod: &str) -> Result<String, String> {
        let known = Vec::from_iter(known.iter().map(|text| {
            let [namespace, name, uid] = [0, 1, 2].map(|part| text.split('/').nth(part).unwrap().to_owned());
            KnownPod { namespace, name, is_removed: uid.starts_with('x'), uid }
        }));
        choose(&known, &Question::parse(pod, None)?).map(|pod| pod.uid.clone())
    }

    const KNOWN: &[&str] = &[
        "shop/web/1",
        "bank/web/2",
        "shop/db/3",
        "shop/db/4",
        "shop/db/x5",
        "bank/db/x6",
        "shop/job/x7",
        "shop/job/x8",
    ];

    #[test]
    fn the_newest_pod_that_is_still_there_is_meant() {
        for (pod, uid) in [("bank/web", "2"), ("db", "3"), ("bank/db", "x6"), ("job", "x7"), ("x5", "x5")] {
            assert_eq!(chosen(KNOWN, pod).as_deref(), Ok(uid), "{pod}");
        }
    }

    #[test]
    fn an_ambiguous_or_unknown_name_gets_the_likely_ones() {
        let said = |known, pod| chosen(known, pod).unwrap_err();
        assert_eq!(
            said(KNOWN, "web"),
            "several namespaces have a pod web on this node. Name one:\n  bank/web\n  shop/web"
        );
        assert_eq!(
            said(KNOWN, "bank/job"),
            "this node has no pod job in the namespace bank. Did you mean:\n  shop/job (removed)"
        );
        assert_eq!(said(KNOWN, "we"), "this node has no pod we. Did you mean:\n  bank/web\n  shop/web");
        assert_eq!(said(&[], "web"), "this node has no pod web, nor any other");
        let many = Vec::from_iter((10..40).map(|number| format!("shop/p{number}/{number}")));
        let many = Vec::from_iter(many.iter().map(String::as_str));
        assert!(said(&many, "web").ends_with("shop/p18\n  shop/p19\n  and 20 more"));
    }
}
