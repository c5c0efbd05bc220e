//! Finds a pod's addresses in what the last plugin answered.

use std::net::IpAddr;

use serde_json::Value;

use crate::INTERFACE;

/// IPv4 comes first. Addresses of other interfaces, such as a bridge's or a second network's, are left out.
pub(crate) fn addresses(result: &Value) -> Vec<IpAddr> {
    let is_the_pods = |entry: &&Value| {
        let interface = entry["interface"].as_u64().and_then(|index| result["interfaces"].get(index as usize));
        interface.is_none_or(|interface| interface["name"] == INTERFACE)
    };
    let entries = || result["ips"].as_array().into_iter().flatten();
    let mut texts: Vec<_> = entries().filter(is_the_pods).map(|entry| &entry["address"]).collect();
    // Before 0.3.0 there was one address of each family.
    texts.extend([&result["ip4"]["ip"], &result["ip6"]["ip"]]);
    let mut addresses: Vec<IpAddr> =
        texts.into_iter().filter_map(|text| text.as_str()?.split('/').next()?.parse().ok()).collect();
    addresses.sort_by_key(IpAddr::is_ipv6);
    addresses
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_form_of_result_gives_the_pods_own_addresses() {
        let interfaces = json!([{"name": "cni0"}, {"name": "eth0", "sandbox": "/x"}, {"name": "lo", "sandbox": "/x"}]);
        let ip = |address: &str, interface: i32| json!({"address": address, "interface": interface});
        let ips = [ip("10.0.0.1/24", 0), ip("fd00::2/64", 1), ip("10.0.0.2/24", 1), ip("127.0.0.1/8", 2)];
        for (result, expected) in [
            (json!({"interfaces": interfaces, "ips": ips}), "[10.0.0.2, fd00::2]"),
            (json!({"interfaces": [{"name": "cali1"}], "ips": [{"address": "10.0.0.3/32"}]}), "[10.0.0.3]"),
            (json!({"ips": [ip("fd00::4/64", -1), ip("nonsense", 7)]}), "[fd00::4]"),
            (json!({"ip6": {"ip": "fd00::5/64"}, "ip4": {"ip": "10.0.0.5/24"}}), "[10.0.0.5, fd00::5]"),
            (json!({"ips": 1, "ip4": [], "interfaces": ""}), "[]"),
        ] {
            assert_eq!(format!("{:?}", super::addresses(&result)), expected);
        }
    }
}
