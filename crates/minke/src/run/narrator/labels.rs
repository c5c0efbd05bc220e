//! The names that lines are printed under.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

use super::container_names;
use crate::run::screen::Label;

/// For each pod, its own label and its containers'. A name is as short as it can be without being ambiguous.
pub(super) fn labels(pods: &[Arc<Pod>]) -> Vec<(Label, Vec<Label>)> {
    let one_namespace = pods.windows(2).all(|pair| pair[0].metadata.namespace == pair[1].metadata.namespace);
    let names_of = |pod: &Arc<Pod>| {
        let (namespace, name) = (pod.metadata.namespace.as_deref(), pod.metadata.name.as_deref().unwrap_or_default());
        let name =
            namespace.filter(|_| !one_namespace).map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"));
        let qualify =
            |container: &str| if pods.len() == 1 { container.to_owned() } else { format!("{name}/{container}") };
        (format!("pod {name}"), container_names(pod).map(qualify).collect::<Vec<_>>())
    };
    let names: Vec<_> = pods.iter().map(names_of).collect();
    let width =
        names.iter().flat_map(|(pod, containers)| containers.iter().chain([pod])).map(String::len).max().unwrap_or(0);
    let mut numbers = 0..;
    let mut label = |name: &String| Label::new(numbers.next().unwrap_or_default(), name, width);
    names.iter().map(|(pod, containers)| (label(pod), containers.iter().map(&mut label).collect())).collect()
}
