//! A claim's status while its volume grows: the controller hands over to the node there, and the node answers.

use minke_model::Json;
use minke_node::{Expansion, Size};
use minke_schema::Quantity;
use serde_json::{Value, json};

use crate::api::{self, Client, Error, meta};

const NOT_FOR_NODES: &str = "volume.kubernetes.io/node-expansion-not-required";
const NODE_ERROR: &str = "NodeResizeError";
/// The conditions that last only while it grows.
const OF_GROWTH: [&str; 4] = ["Resizing", "FileSystemResizePending", "ControllerResizeError", NODE_ERROR];
const MAX_CONFLICTS: usize = 5;

pub(super) fn size(volume: &Value, claim: &Value) -> Size {
    let bytes = |text: &Value| text.text().parse::<Quantity>().map_or(0, Quantity::value);
    let (capacity, status) = (&volume["spec"]["capacity"]["storage"], &claim["status"]);
    let is_shared = claim["spec"]["accessModes"].texts().any(|mode| mode == "ReadWriteMany");
    Size {
        bytes: bytes(capacity),
        text: capacity.text().into(),
        shown_bytes: bytes(&status["capacity"]["storage"]),
        // An older controller writes no such state.
        is_nodes_turn: matches!(
            status["allocatedResourceStatuses"]["storage"].as_str(),
            None | Some("NodeResizePending" | "NodeResizeInProgress")
        ),
        is_for_each_node: is_shared && claim["metadata"]["annotations"][NOT_FOR_NODES].is_null(),
    }
}

pub(super) async fn note(client: &Client, path: &str, step: Expansion<'_>) -> Result<(), Error> {
    let mut conflicts = 0..MAX_CONFLICTS;
    loop {
        let claim = client.get(path).await?;
        let Some(status) = changes(&claim["status"], step) else { return Ok(()) };
        let patch = json!({"metadata": {"resourceVersion": meta(&claim, "resourceVersion")}, "status": status});
        match client.merge(&format!("{path}/status"), &patch).await {
            Err(error) if error.code() == Some(409) && conflicts.next().is_some() => {}
            outcome => return outcome.map(drop),
        }
    }
}

/// As a merge patch.
fn changes(status: &Value, step: Expansion<'_>) -> Option<Value> {
    let state = &status["allocatedResourceStatuses"]["storage"];
    let conditions_but = |kinds: &[&str]| {
        let all = status["conditions"].items().iter();
        Vec::from_iter(all.filter(|condition| !kinds.contains(&condition["type"].text())).cloned())
    };
    match step {
        Expansion::Began => (state == "NodeResizePending")
            .then(|| json!({"allocatedResourceStatuses": {"storage": "NodeResizeInProgress"}})),
        Expansion::Done(size) => Some(json!({
            "capacity": {"storage": size.text}, "allocatedResourceStatuses": {"storage": null},
            "conditions": conditions_but(&OF_GROWTH),
        })),
        Expansion::Failed { message, is_infeasible } => {
            let mut conditions = conditions_but(&[NODE_ERROR]);
            conditions.push(
                json!({"type": NODE_ERROR, "status": "True", "lastTransitionTime": api::now(), "message": message}),
            );
            let state = if is_infeasible { &json!("NodeResizeInfeasible") } else { state };
            Some(json!({"conditions": conditions, "allocatedResourceStatuses": {"storage": state}}))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_node_acts_in_its_turn_and_leaves_other_conditions_alone() {
        let volume = json!({"spec": {"capacity": {"storage": "2Gi"}}});
        let conditions = json!([{"type": "FileSystemResizePending"}, {"type": "ModifyingVolume"}]);
        let status = |state| json!({"allocatedResourceStatuses": {"storage": state}, "conditions": conditions});
        let size_in = |state| size(&volume, &json!({"status": status(state)}));
        assert!(!size_in("ControllerResizeInProgress").is_nodes_turn && !size_in("NodeResizeInfeasible").is_nodes_turn);

        let (pending, size) = (status("NodeResizePending"), size_in("NodeResizePending"));
        assert!(size.is_nodes_turn && size.bytes == 2 << 30);
        let done = changes(&pending, Expansion::Done(&size)).unwrap();
        assert_eq!([&done["capacity"]["storage"], &done["conditions"]], [&json!("2Gi"), &json!([conditions[1]])]);
        let failed = changes(&pending, Expansion::Failed { message: "no", is_infeasible: true }).unwrap();
        assert_eq!(failed["allocatedResourceStatuses"]["storage"], "NodeResizeInfeasible");
        assert_eq!(failed["conditions"][2]["type"], NODE_ERROR);
    }
}
