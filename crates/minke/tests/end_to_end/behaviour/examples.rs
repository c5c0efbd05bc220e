//! The manifests in `examples/`.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Run, Transcript, minke, on_machine};

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

fn run_example(name: &str) -> Transcript {
    Run::of(minke(&["run", directory().join(name).to_str().unwrap()]), b"").finish()
}

#[test]
fn the_lifecycle_example_shows_each_step_in_order() {
    on_machine(|| {
        let transcript = run_example("lifecycle.yaml");
        transcript.assert_code(0).assert_in_order(&[
            "pod lifecycle * Pending",
            "init * Started",
            "init | writing the greeting",
            "init * Completed",
            "sidecar * Started",
            "sidecar | up before the app",
            "app * Started",
            "app | hello from lifecycle",
            "app * Completed",
            "sidecar * Killing",
            "sidecar | the app is done, so I stop",
            "sidecar * Completed",
            "pod lifecycle * Succeeded",
        ]);
    });
}

#[test]
fn the_config_example_shows_its_settings() {
    on_machine(|| {
        run_example("config.yaml").assert_code(0).assert_in_order(&[
            "show | log level debug, 64 MiB, at 10.",
            "show | Settings can be files, too.",
            "show | the password has 19 bytes",
            "show | uid=65534",
        ]);
    });
}

/// Manifests are checked first, so getting as far as this message shows that one is sound, and pulls nothing.
#[test]
fn without_root_every_example_is_accepted_and_the_message_gives_the_command_to_run() {
    on_machine(|| {
        // The checkout may be closed to other users.
        fs::copy(minke(&[]).get_program(), "/tmp/minke").unwrap();
        let all = fs::read_dir(directory()).unwrap().map(|entry| entry.unwrap().path());
        // The directories are for `minke up`.
        let examples: Vec<_> = all.filter(|path| path.is_file()).collect();
        assert!(!examples.is_empty());
        for example in examples {
            fs::write("/tmp/my pod.yaml", fs::read(example).unwrap()).unwrap();
            let mut command = Command::new("/tmp/minke");
            command.args(["run", "my pod.yaml"]).current_dir("/tmp").uid(65534).gid(65534);
            let transcript = Run::of(command, b"").finish();
            transcript.assert_code(1).assert_in_order(&["needs root", "sudo /tmp/minke run 'my pod.yaml'"]);
            assert_eq!(transcript.count("warning:"), 0, "{transcript}");
        }
    });
}
