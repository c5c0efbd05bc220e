//! A pod's host name, and its /etc/hosts.

use k8s_openapi::api::core::v1::Pod;

use crate::pod::{PodExt, given};

const MAX_LABEL_CHARS: usize = 63;
const MAX_KERNEL_NAME_BYTES: usize = 64;
const STANDARD_ENTRIES: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n\
    fe00::0\tip6-localnet\nfe00::0\tip6-mcastprefix\nfe00::1\tip6-allnodes\nfe00::2\tip6-allrouters\n";

/// The short name, and the fully qualified one if the pod has a subdomain.
fn names(pod: &Pod, cluster_domain: &str) -> (String, Option<String>) {
    if let Some(name) = given(&pod.spec().hostname_override) {
        return (name.into(), None);
    }
    let short: String = given(&pod.spec().hostname).unwrap_or(pod.name()).chars().take(MAX_LABEL_CHARS).collect();
    let short = short.trim_end_matches(['-', '.']);
    let qualified = |subdomain| format!("{short}.{subdomain}.{}.svc.{cluster_domain}", pod.namespace());
    (short.into(), given(&pod.spec().subdomain).map(qualified))
}

/// What `hostname` prints. Empty on the host's network, where the pod has the host's.
pub(crate) fn host_name(pod: &Pod, cluster_domain: &str) -> Result<String, String> {
    match names(pod, cluster_domain) {
        _ if pod.on_host_network() => Ok(String::new()),
        (_, Some(qualified)) if pod.spec().set_hostname_as_fqdn == Some(true) => match qualified.len() {
            ..=MAX_KERNEL_NAME_BYTES => Ok(qualified),
            length => Err(format!(
                "failed to construct FQDN from pod hostname and cluster domain, FQDN {qualified} is too long \
                 ({MAX_KERNEL_NAME_BYTES} characters is the max, {length} characters requested)"
            )),
        },
        (short, _) => Ok(short),
    }
}

pub(crate) fn own_network_hosts(pod: &Pod, cluster_domain: &str, pod_ips: &[String]) -> String {
    let names = match names(pod, cluster_domain) {
        (short, Some(qualified)) => format!("{qualified}\t{short}"),
        (short, None) => short,
    };
    let own: String = pod_ips.iter().map(|ip| format!("{ip}\t{names}\n")).collect();
    format!("# Kubernetes-managed hosts file.\n{STANDARD_ENTRIES}{own}{}", aliases(pod))
}

pub(crate) fn host_network_hosts(pod: &Pod, of_host: &str) -> String {
    format!("# Kubernetes-managed hosts file (host network).\n{of_host}{}", aliases(pod))
}

fn aliases(pod: &Pod) -> String {
    let lines: String = (pod.spec().host_aliases.iter().flatten())
        .map(|alias| format!("{}\t{}\n", alias.ip, alias.hostnames.as_deref().unwrap_or_default().join("\t")))
        .collect();
    if lines.is_empty() { lines } else { format!("\n# Entries added by HostAliases.\n{lines}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pod::example;

    #[test]
    fn the_host_name_follows_the_spec() {
        for (spec, expected) in [
            (json!({}), "web".to_owned()),
            (json!({"hostname": "me", "subdomain": "sub"}), "me".into()),
            (json!({"subdomain": "sub", "setHostnameAsFQDN": true}), "web.sub.shop.svc.c.test".into()),
            (json!({"setHostnameAsFQDN": true}), "web".into()),
            (json!({"hostname": "me", "hostnameOverride": "a.b"}), "a.b".into()),
            (json!({"hostname": format!("{}-.tail", "a".repeat(61))}), "a".repeat(61)),
            (json!({"hostname": "me", "hostNetwork": true}), String::new()),
        ] {
            assert_eq!(host_name(&example(spec), "c.test"), Ok(expected));
        }
        let long = example(json!({"subdomain": "s".repeat(60), "setHostnameAsFQDN": true}));
        assert!(host_name(&long, "c.test").unwrap_err().contains("80 characters requested"));
    }

    #[test]
    fn the_hosts_file_has_the_pods_addresses_then_its_aliases() {
        let pod = example(json!({"subdomain": "sub", "hostAliases": [{"ip": "127.0.0.9", "hostnames": ["a", "b"]}]}));
        let aliases = "\n# Entries added by HostAliases.\n127.0.0.9\ta\tb\n";
        let own = own_network_hosts(&pod, "c.test", &["10.0.0.2".into()]);
        assert!(own.ends_with(&format!("ip6-allrouters\n10.0.0.2\tweb.sub.shop.svc.c.test\tweb\n{aliases}")), "{own}");
        assert!(host_network_hosts(&pod, "10.0.0.1 host\n").ends_with(&format!(".\n10.0.0.1 host\n{aliases}")));
    }
}
