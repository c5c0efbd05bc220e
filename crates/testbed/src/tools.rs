//! Finds and runs the programs that tests need.

use std::path::PathBuf;
use std::process::Command;

/// `PATH`, and the directories that an ordinary user's lacks.
pub(crate) fn search_path() -> String {
    let system = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    std::env::var("PATH").map_or_else(|_| system.to_owned(), |path| format!("{path}:{system}"))
}

/// Every program called `name`, in the order of the search path.
pub(crate) fn find_tool(name: &str) -> Vec<PathBuf> {
    std::env::split_paths(&search_path()).map(|dir| dir.join(name)).filter(|path| path.is_file()).collect()
}

/// The path of a program. Fails the test, saying what to install, if there is none.
#[track_caller]
pub fn require_tool(name: &str, debian_package: &str) -> PathBuf {
    let Some(path) = find_tool(name).into_iter().next() else { missing(name, debian_package) };
    path
}

#[track_caller]
pub(crate) fn missing(what: &str, debian_package: &str) -> ! {
    panic!("this test needs `{what}`; on Debian or Ubuntu, run: sudo apt-get install {debian_package}")
}

/// Runs a script with `sh -e` and returns its output. Fails the test if the script fails.
#[track_caller]
pub fn shell(script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).env("PATH", search_path()).output().expect("run sh");
    assert!(output.status.success(), "`{script}`: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
