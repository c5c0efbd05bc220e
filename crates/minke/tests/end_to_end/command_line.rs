//! Help, the manual, completions, colour, and output that nobody reads.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use minke_testbed::{Image, Layer, isolated, shell};

use crate::harness::{Run, minke};

const MINKE: &str = env!("CARGO_BIN_EXE_minke");

#[track_caller]
fn output(line: &str) -> String {
    let ended = minke(&Vec::from_iter(line.split_whitespace())).output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "minke {line}: {ended:?}");
    String::from_utf8(ended.stdout).unwrap()
}

/// What a line of shell shows on a terminal.
#[track_caller]
fn on_terminal(line: &str) -> String {
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--command", line, "/dev/null"]).env_remove("NO_COLOR").env_remove("CLICOLOR");
    let shown = terminal.output().unwrap().stdout;
    assert!(!shown.is_empty(), "{line}");
    String::from_utf8_lossy(&shown).into_owned()
}

/// This command and those below it, as the help lists them.
fn commands(path: &str) -> Vec<String> {
    let help = output(&format!("{path} -h"));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = names.filter(|name| !["", "help"].contains(name)).flat_map(|name| commands(&format!("{path} {name}")));
    [path.to_owned()].into_iter().chain(below).collect()
}

#[test]
fn each_command_has_an_example_in_each_form_of_its_help_and_in_its_manual_page() {
    let pages = tempfile::tempdir().unwrap();
    output(&format!("manual {}/man1", pages.path().display()));
    let all = commands("");
    assert!(all.iter().any(|path| path == " image pull"), "{all:?}");
    for path in all {
        for line in [format!("{path} -h"), format!("{path} --help"), format!("help {path}")] {
            let help = output(&line);
            assert!(help.split_once("\nExample").is_some_and(|it| it.1.contains(&format!("minke{path}"))), "{help}");
        }
        let page = fs::read_to_string(pages.path().join(format!("man1/minke{}.1", path.replace(' ', "-")))).unwrap();
        assert!(page.split_once(".SH EXAMPLES").is_some_and(|it| it.1.contains(&format!("minke{path}"))), "{page}");
    }
    assert_eq!(output("manual"), fs::read_to_string(pages.path().join("man1/minke.1")).unwrap());
    assert!(fs::read_to_string(pages.path().join("man1/minke-node.1")).unwrap().contains(r"\-\-max\-pods"));
}

#[test]
fn completions_know_the_commands_and_the_nodes_flags() {
    let complete = |words: &str| {
        let script = format!(
            "source <({MINKE} completions bash); COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _minke minke ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[*]}}"
        );
        shell(&format!("bash -c '{script}'")).trim_end().to_owned()
    };
    let completed = ["minke doc", "minke image pu", "minke node --max-p"].map(complete);
    assert_eq!(completed, ["doctor", "pull", "--max-pods"]);
    for shell in ["zsh", "fish"] {
        assert!(output(&format!("completions {shell}")).contains("max-pods"));
    }
}

#[test]
fn colour_is_only_for_a_terminal_that_wants_it() {
    isolated(|| {
        fs::write("/tmp/pod.yaml", include_str!("../../../../examples/lifecycle.yaml")).unwrap();
        for line in
            ["--help", "node --help", "up --bad", "run /tmp/none", "doctor --data-dir /etc", "run /tmp/pod.yaml"]
        {
            let has_colour = |variables: &str, redirection: &str| {
                on_terminal(&format!("TERM=xterm {variables} {MINKE} {line} {redirection}")).contains('\x1b')
            };
            assert!(has_colour("NO_COLOR=", ""), "{line}");
            assert!(!has_colour("NO_COLOR=1 CLICOLOR_FORCE=1", ""), "{line}");
            assert!(!has_colour("TERM=dumb CI=true", ""), "{line}");
            assert!(!has_colour("CLICOLOR_FORCE=1", "2>&1 | cat"), "{line}");
        }
    });
}

#[test]
fn a_reader_that_has_gone_is_no_error_and_a_full_disk_is_one() {
    isolated(|| {
        for line in ["--help", "--version", "node --help", "manual", "completions zsh", "image list", "doctor"] {
            let end_with = |output: Stdio| {
                let ended = minke(&Vec::from_iter(line.split(' '))).stdout(output).output().unwrap();
                (ended.status.code(), String::from_utf8_lossy(&ended.stderr).into_owned())
            };
            let (_, unread) = std::io::pipe().unwrap();
            assert_eq!(end_with(unread.into()), (Some(0), String::new()), "{line}");
            let (code, said) = end_with(File::create("/dev/full").unwrap().into());
            assert!(code == Some(1) && said.contains("cannot write to standard output"), "{line}: {said}");
        }
        Run::of(minke(&[]), b"").finish().assert_code(2).assert_in_order(&["Usage:", "Examples:"]);
    });
}

#[test]
fn a_mistake_is_answered_with_what_to_do() {
    isolated(|| {
        shell("mkdir /tmp/ro; mount -t tmpfs -o ro none /tmp/ro; touch /tmp/file");
        for (line, code, expected) in [
            ("get pods", 2, &["unrecognized subcommand", "tip: that is for kubectl"][..]),
            ("up --port x", 2, &["from 1 to 65535"]),
            ("run none.yaml", 2, &["error: none.yaml: cannot read it", "help: check the path"]),
            ("api --data-dir /tmp/file", 1, &["error: cannot make /tmp/file", "help: a file is in the way"]),
            ("runtime --data-dir /tmp/ro/a", 1, &["Read-only", "help: remount", "minke --data-dir /tmp/ro/a doctor`"]),
            ("image import /tmp", 1, &["help: name a file"]),
            ("image remove none", 1, &["help: `minke image list`"]),
            ("image pull localhost:1/none", 1, &["help: check the registry's name"]),
        ] {
            Run::of(minke(&Vec::from_iter(line.split(' '))), b"").finish().assert_code(code).assert_in_order(expected);
        }
    });
}

#[test]
fn progress_bars_are_only_for_a_terminal_that_can_draw_them() {
    isolated(|| {
        for (number, (kind, redirection, is_drawn)) in
            [("xterm", "", true), ("dumb", "", false), ("xterm", "2>&1 | cat", false)].into_iter().enumerate()
        {
            // A layer that is there already would have no bar.
            let image = Image::busybox().layer(Layer::new().file("number", number.to_string()));
            fs::write("/tmp/image.tar", image.oci_archive("example.test/a:1")).unwrap();
            let shown = on_terminal(&format!("TERM={kind} {MINKE} image import /tmp/image.tar {redirection}"));
            assert!(shown.contains("imported") && shown.contains('\x1b') == is_drawn, "{kind} {redirection}: {shown}");
        }
    });
}
