//! Every command's help has examples, and they are right.

use clap::error::ErrorKind;

use super::*;

/// Each command, with its path.
fn walk(command: &clap::Command, path: &str) -> Vec<(String, clap::Command)> {
    let below = command.get_subcommands().flat_map(|it| walk(it, &format!("{path} {}", it.get_name())));
    [(path.into(), command.clone())].into_iter().chain(below).collect()
}

/// The calls of minke in some lines of shell.
fn calls(lines: &[&str]) -> Vec<String> {
    let script = lines.join("\n").replace("\\\n", "");
    let commands = script.split(['\n', '&', '|']).filter_map(|command| command.split(" > ").next());
    let commands = commands.map(|command| command.trim().trim_start_matches("sudo "));
    commands.filter(|command| command.starts_with("minke ")).map(String::from).collect()
}

#[test]
fn every_command_has_an_example_of_itself_and_every_example_parses() {
    described().debug_assert();
    for (path, command) in walk(&described(), "minke") {
        let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let calls = calls(&manual::split_off_examples(&after_help).1);
        assert!(calls.iter().any(|call| call.starts_with(&path)), "`{path} --help` has no example of it");
        assert!(command.get_after_long_help().is_none(), "`{path} -h` and `--help` end differently");
        for call in calls {
            let words = || call.split_whitespace();
            let error = Cli::try_parse_from(words()).err().filter(|error| error.kind() != ErrorKind::DisplayHelp);
            assert!(error.is_none(), "{call}: {}", error.unwrap());
            // clap passes the node's flags on unread.
            for flag in words().skip_while(|word| !["node", "--"].contains(word)).filter(|word| word.len() > 2) {
                let is_known = |name| minke_settings::flags().any(|known| known.name == name);
                assert!(flag.strip_prefix("--").is_none_or(is_known), "{call}: {flag} is unknown");
            }
        }
    }
}

#[test]
fn every_command_and_argument_is_explained() {
    for (path, command) in walk(&described(), "minke") {
        assert!(command.get_about().is_some(), "{path}");
        for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
            assert!(argument.get_help().is_some(), "{path}: {}", argument.get_id());
        }
    }
}
