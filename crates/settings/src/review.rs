//! Holds what was set to the table's treatment of it.

use minke_schema::nearest;

use crate::table::{self, Treatment, gates};
use crate::values::Values;

pub(crate) fn review(values: &mut Values) {
    for row in table::rows() {
        if !values.is_given(row.name) || row.is_default(&values.get(row.name)) {
            continue;
        }
        match row.treatment {
            Treatment::Honoured => {}
            Treatment::NoEffect => values.without_effect.push(format!("{} ({})", values.written_name(row), row.note)),
            Treatment::Refused => values.error(row.name, refusal(row.note)),
        }
    }
    for (gate, value) in values.get("featureGates").as_object().into_iter().flatten() {
        review_gate(gate, *value == true, values);
    }
}

pub(crate) fn refusal(reason: &str) -> String {
    format!("not supported: {reason}")
}

fn review_gate(gate: &str, on: bool, values: &mut Values) {
    let path = format!("featureGates[{gate}]");
    let Some((_, default)) = gates::all().find(|(known, _)| *known == gate) else {
        let advice =
            nearest(gate, gates::all().map(|(known, _)| known)).map(|meant| format!("; did you mean {meant}?"));
        return values.error(&path, format_args!("Kubernetes 1.34 has no such gate{}", advice.unwrap_or_default()));
    };
    match gates::JUDGED.iter().find(|(judged, ..)| *judged == gate) {
        _ if on == default => {}
        Some((_, Treatment::Honoured, _)) => {}
        Some((_, Treatment::Refused, reason)) => values.error(&path, refusal(reason)),
        Some((_, Treatment::NoEffect, reason)) => values.without_effect.push(format!("the gate {gate} ({reason})")),
        None => values.without_effect.push(format!("the gate {gate}")),
    }
}
