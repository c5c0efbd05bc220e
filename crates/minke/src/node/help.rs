//! The kubelet's flags in clap's terms, for `--help`, the manual and completions. clap never parses them.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, Command, ValueHint};
use minke_settings::{Flag, Takes};

pub(super) const ABOUT: &str = "Be a node of a Kubernetes cluster, with the kubelet's flags and configuration file";

pub(super) const AFTER_HELP: &str = "\
A flag wins over a file. A boolean takes its value after `=`, as in --fail-swap-on=false.
Under the name `kubelet`, minke is `minke node`.

Examples:
  sudo minke node --config /var/lib/kubelet/config.yaml --kubeconfig /etc/kubernetes/kubelet.conf
  sudo minke node --pod-manifest-path /etc/kubernetes/manifests \\
    --container-runtime-endpoint unix:///run/minke/cri.sock";

pub(crate) fn described() -> Command {
    let command = Command::new("node").about(ABOUT).after_help(AFTER_HELP).override_usage("minke node [FLAGS]");
    // It keeps out the flag that every other command has. The node's files are in --root-dir.
    let data_dir = Arg::new("data_dir").long("data-dir").hide(true);
    command.disable_help_flag(true).next_line_help(true).args(minke_settings::flags().map(argument)).arg(data_dir)
}

fn argument(Flag { section, name, takes, help }: Flag) -> Arg {
    let short = match name {
        "help" => Some('h'),
        "v" => Some('v'),
        _ => None,
    };
    let argument = Arg::new(name).long(name).short(short).help(help).help_heading(section);
    match takes {
        Takes::Nothing => argument.action(ArgAction::SetTrue),
        Takes::Path => argument.value_name("PATH").value_hint(ValueHint::AnyPath),
        Takes::OneOf(choices) => argument.value_name("CHOICE").value_parser(PossibleValuesParser::new(choices)),
        Takes::Value(placeholder) => argument.value_name(placeholder).value_hint(ValueHint::Other),
    }
}
