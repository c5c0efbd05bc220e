//! What to do about an error that does not say so itself.
//!
//! It goes by the words of the message, since the system's errors pass through many crates, and through the pipe of
//! `minke up --detach`, as text.

use clap::error::{ContextKind, ContextValue};
use rustix::io::Errno;

/// What people type, out of habit, for what minke calls otherwise or leaves to kubectl.
const HABITS: [(&[&str], &str); 7] = [
    (&["start", "init", "create", "server"], "`minke up` starts a cluster"),
    (&["stop"], "`minke down` stops the cluster"),
    (&["destroy", "uninstall"], "`minke reset` removes the cluster"),
    (&["check", "preflight"], "`minke doctor` checks the machine"),
    (&["version"], "`minke --version` prints the version"),
    (&["pull", "import", "load", "rmi"], "images have commands of their own, which `minke image --help` lists"),
    (
        &["get", "apply", "delete", "describe", "logs", "exec", "ps", "kubectl"],
        "that is for kubectl, which `sudo minke kubeconfig --merge` connects to the cluster",
    ),
];

/// The system's error, if the message ends with one, and so with no advice.
fn errno(message: &str) -> Option<Errno> {
    let (_, number) = message.strip_suffix(')')?.rsplit_once("(os error ")?;
    // The constructor panics at a number that no error has, and a registry can put any in a message.
    number.parse().ok().filter(|number| (1..4096).contains(number)).map(Errno::from_raw_os_error)
}

pub(super) fn on_error(message: &str) -> Option<&'static str> {
    Some(match errno(message) {
        Some(Errno::ROFS) => "remount that filesystem writable, or name another place; --data-dir moves minke's files",
        Some(Errno::NOSPC | Errno::DQUOT) => "make room on that disk, or name a place on another",
        Some(Errno::NOENT) => "check the path; a relative one starts at the current directory",
        Some(Errno::NOTDIR | Errno::EXIST) => "a file is in the way: move it, or name another place",
        Some(Errno::ISDIR) => "name a file, not a directory",
        Some(Errno::ACCESS | Errno::PERM) if !rustix::process::geteuid().is_root() => {
            "run it with sudo, or name a place that you may use"
        }
        Some(Errno::ACCESS) => "check the owner and the mode of that file, and of the directories above it",
        Some(Errno::PERM) => "something confines root here; if this is a container, make it a privileged one",
        Some(Errno::ADDRINUSE) => "stop the program that has that port, or choose another port",
        Some(Errno::ADDRNOTAVAIL) => "give an address that this machine has, as `ip address` lists them",
        Some(Errno::MFILE | Errno::NFILE) => "raise the limit on open files, with `ulimit -n` or a unit's LimitNOFILE",
        _ if message.contains(": cannot connect to ") => {
            "check the registry's name and the network; behind a proxy, use `sudo --preserve-env=HTTPS_PROXY`"
        }
        _ if message.starts_with("cannot pull ") && message.contains(": not found") => "check the image's name and tag",
        _ if message.starts_with("there is no image ") => "`minke image list` shows those that there are",
        _ => return None,
    })
}

/// Whether `minke doctor` could have more to say. A file that the user has named is not its affair.
pub(super) fn is_about_the_machine(message: &str) -> bool {
    let is_of_the_system = message.contains("(os error ") && !message.contains("cannot read it");
    is_of_the_system || ["cgroup ", "/cgroup", "port is in use", "CAP_SYS_ADMIN"].iter().any(|it| message.contains(it))
}

/// Adds a tip to clap's complaint of an unknown command, if it is a common one elsewhere.
pub(super) fn on_command(complaint: &mut clap::Error) {
    if let Some(ContextValue::String(given)) = complaint.get(ContextKind::InvalidSubcommand)
        && let Some((_, tip)) = HABITS.iter().find(|(words, _)| words.contains(&given.as_str()))
    {
        complaint.remove(ContextKind::SuggestedSubcommand);
        complaint.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![(*tip).into()]));
    }
}

#[test]
fn only_an_error_that_ends_with_the_systems_gets_advice() {
    let cause = std::io::Error::from(Errno::ROFS);
    assert!(on_error(&format!("cannot make /a: {cause}")).is_some_and(|advice| advice.contains("--data-dir")));
    assert_eq!(on_error(&format!("cannot make /a: {cause}; make the container privileged")), None);
    assert_eq!(["(os error 0)", "(os error -1)", "(os error 70000)", ")"].map(on_error), [None; 4]);
}
