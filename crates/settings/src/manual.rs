//! The table in words.

use crate::table::{Kind, Row, SECTIONS, Treatment, gates};

/// The text of `--help`.
pub fn help() -> String {
    let mut lines = vec![
        "Run this machine as a node of a Kubernetes cluster, with the kubelet's flags and configuration file.".into(),
        "\nUsage: minke node [FLAGS]".into(),
        "\nA flag wins over a file. A boolean takes its value after `=`, as in --fail-swap-on=false.".into(),
    ];
    for (title, rows) in &SECTIONS {
        lines.push(format!("\n{title}:"));
        for row in rows.iter().filter(|row| !row.flag.is_empty()) {
            let default = if row.default.is_empty() { String::new() } else { format!("  [default: {}]", row.default) };
            let verdict = match row.treatment {
                Treatment::Honoured => "",
                Treatment::NoEffect => "no effect: ",
                Treatment::Refused => "refused: ",
            };
            lines.push(format!("  --{}{}{default}\n      {verdict}{}", row.flag, placeholder(row), row.note));
        }
    }
    lines.join("\n") + "\n"
}

/// The tables of docs/settings.md, in Markdown.
pub fn reference() -> String {
    let code = |text: &str| if text.is_empty() { String::new() } else { format!("`{}`", text.replace(',', "`, `")) };
    let mut lines = Vec::new();
    for (title, rows) in &SECTIONS {
        lines.push(format!("\n### {title}\n\n| Field | Flag | Default | minke | Note |\n|---|---|---|---|---|"));
        for row in *rows {
            let field = code(if row.is_field() { row.name } else { "" });
            let flag = if row.flag.is_empty() { String::new() } else { format!("`--{}`", row.flag) };
            let note = row.note.replace('*', "\\*");
            lines.push(format!("| {field} | {flag} | {} | {} | {note} |", code(row.default), verdict(row.treatment)));
        }
    }
    lines.push("\n### Feature gates\n\n| Gate | Switched to | minke | Note |\n|---|---|---|---|".into());
    for (gate, treatment, note) in gates::JUDGED {
        let switched = gates::all().any(|known| known == (gate, false));
        lines.push(format!("| `{gate}` | `{switched}` | {} | {note} |", verdict(treatment)));
    }
    lines.push(
        "| any other | | no effect | it is another component's, or minke goes by what each pod asks for |".into(),
    );
    lines.join("\n") + "\n"
}

fn verdict(treatment: Treatment) -> &'static str {
    match treatment {
        Treatment::Honoured => "honoured",
        Treatment::NoEffect => "no effect",
        Treatment::Refused => "**refused**",
    }
}

fn placeholder(row: &Row) -> String {
    match row.kind {
        _ if row.flag == "version" => "",
        Kind::Bool => "",
        Kind::Integer(..) | Kind::Float => " NUMBER",
        Kind::Text | Kind::Stages | Kind::Opaque => " TEXT",
        Kind::Choice(choices) => return format!(" {}", choices.join("|")),
        Kind::Path => " PATH",
        Kind::Duration | Kind::Nanoseconds => " DURATION",
        Kind::Address => " ADDRESS",
        Kind::Quantity => " QUANTITY",
        Kind::List => " A,B,...",
        Kind::Map(between) => return format!(" KEY{between}VALUE,..."),
        Kind::Switches => " GATE=true|false,...",
        Kind::Taints => " KEY=VALUE:EFFECT,...",
    }
    .into()
}
