//! The cluster's two ranges, and the name servers that it asks.

use minke_network::{DEFAULT_RANGE, Ipv4Net, clash_with};
use minke_resolv::ResolvConf;

use crate::{Finding, Plan, Verdict};

/// Those that the cluster has, or would be given.
pub struct Ranges {
    pub pods: Ipv4Net,
    pub services: Ipv4Net,
    /// The range for Services that a new cluster tries first.
    pub usual_for_services: Ipv4Net,
}

pub(crate) fn ranges(plan: &Plan) -> Vec<Finding> {
    let Some(Ranges { pods, services, usual_for_services }) = plan.ranges else {
        return vec![Finding::new(Verdict::Unchecked, "the cluster's ranges are not known")];
    };
    let clash = |range: Ipv4Net| {
        clash_with(range).map(|(network, link)| format!("{range} overlaps this machine's route to {network} on {link}"))
    };
    let for_pods = match clash(pods) {
        Some(clash) => Finding::failure(
            format!("the pod range {clash}, so a pod may hide a host there"),
            "give `minke up` another range with --pod-cidr, or remove that route",
        ),
        None => Finding::fine(format!("pods have {pods}, which overlaps no route or address")),
    };
    let for_services = match (clash(services), clash(usual_for_services)) {
        (Some(clash), _) => Finding::failure(
            format!("the Service range {clash}, so hosts there cannot be reached while the cluster is up"),
            "remove that route, or choose another range with --service-cidr, which takes `minke reset` if the cluster \
             has been made",
        ),
        (None, Some(clash)) => Finding::fine(format!("Services have {services}, since {clash}")),
        (None, None) => Finding::fine(format!("Services have {services}, which overlaps no route or address")),
    };
    // A cluster passes over a range that is taken, and a run does not.
    let for_runs = clash(DEFAULT_RANGE).filter(|_| pods != DEFAULT_RANGE).map(|clash| {
        let remedy = format!("give it another, as in `minke run --pod-cidr {pods}`");
        Finding::warning(format!("the pod range of `minke run` is taken: {clash}"), remedy)
    });
    let absent = plan.absent_addresses.iter().map(|address| {
        let text = format!("{address} is not an address of this machine, so nothing answers there until it is");
        Finding::warning(text, "give --node-ip and --bind-address only those that `ip address` lists")
    });
    [for_pods, for_services].into_iter().chain(for_runs).chain(absent).collect()
}

/// It asks none of them: whether one answers just now says little, and a check should send nothing.
pub(crate) fn resolver(plan: &Plan) -> Vec<Finding> {
    let path = plan.settings.dns.resolv_conf.as_deref().unwrap_or(minke_resolv::USUAL_FILE.as_ref());
    let trouble = |cause: String| {
        let text = format!("{cause}, so pods can look up only the cluster's own names");
        Finding::warning(text, "put a `nameserver ADDRESS` line in that file, or set resolvConf in --config")
    };
    let servers = std::fs::read_to_string(path).map(|text| ResolvConf::parse(&text).servers.join(", "));
    vec![match servers {
        Err(error) => trouble(format!("{} cannot be read ({error})", path.display())),
        Ok(servers) if servers.is_empty() => trouble(format!("{} names no server", path.display())),
        Ok(servers) => Finding::fine(format!("names outside the cluster are asked of {servers}")),
    }]
}
