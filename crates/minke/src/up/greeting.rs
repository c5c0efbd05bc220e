//! What `minke up` says once it is ready.

use std::path::{Path, PathBuf};

use crate::layout::Layout;
use crate::machine::quote_for_shell;
use crate::terminal;

/// `sudo` may have dropped these from `PATH`.
const USUAL_PLACES: [&str; 3] = ["/usr/local/bin", "/snap/bin", "/home/linuxbrew/.linuxbrew/bin"];

const REFUSALS: &str = "Objects that could not be applied: ";

pub(super) fn tells_of_refusals(greeting: &str) -> bool {
    greeting.lines().any(|line| line.starts_with(REFUSALS))
}

/// `refused` counts objects of `--filename`.
pub(super) fn greet(layout: &Layout, node_name: &str, url: &str, refused: usize) {
    let kubeconfig = quote_for_shell(layout.root.join(minke_pki::ADMIN_KUBECONFIG).display().to_string());
    let mut text = format!(
        "minke is up: the node {node_name} is ready, and the API is at {url}.\n\n\
         To connect:\n  {}\n  kubectl --context minke get nodes\n\
         Or, as root:\n  export KUBECONFIG={kubeconfig}\n\n",
        layout.command("kubeconfig --merge"),
    );
    if refused > 0 {
        text += &format!("{REFUSALS}{refused}. The messages above say why.\n");
    }
    if !has_kubectl() {
        text += "kubectl was not found. Get it at https://kubernetes.io/docs/tasks/tools/\n";
    }
    terminal::print(format_args!("{text}`{}` stops the cluster and its pods.", layout.command("down")));
}

fn has_kubectl() -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let own = std::env::var_os("SUDO_USER").map(|user| Path::new("/home").join(user).join(".local/bin"));
    let mut places = std::env::split_paths(&path).chain(USUAL_PLACES.map(PathBuf::from)).chain(own);
    places.any(|place| place.join("kubectl").is_file())
}
