//! How a webhook is reached, for admission and for conversion.

use minke_model::{At, formats};

use crate::checks::{Checks, PORTS};

/// Checks a `clientConfig`.
pub fn webhook_client(client: &At) {
    match (client.set("url"), client.set("service")) {
        (Some(url), None) => url.conforms(plain_https_url),
        (None, Some(service)) => {
            ["name", "namespace"].iter().for_each(|field| _ = service.field(field).require());
            service.field("port").within(PORTS);
            service.field("path").may_be(service_path);
        }
        _ => client.required("exactly one of url or service is required"),
    }
}

fn plain_https_url(text: &str) -> Result<(), &'static str> {
    let rest =
        text.get(8..).filter(|_| text[..8].eq_ignore_ascii_case("https://")).ok_or("must start with https://")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let port = authority.rsplit(']').next().and_then(|end| end.rsplit_once(':')).map_or("", |(_, port)| port);
    if authority.is_empty() || formats::unbroken(authority).is_err() {
        Err("must name a host")
    } else if authority.contains('@') {
        Err("must not have a user")
    } else if !port.bytes().all(|byte| byte.is_ascii_digit()) {
        Err("must have a number as its port")
    } else if path.trim_end_matches('#').trim_end_matches('?').contains(['?', '#']) {
        Err("must have no query and no fragment")
    } else {
        Ok(())
    }
}

fn service_path(text: &str) -> Result<(), &'static str> {
    let steps = text.strip_prefix('/').ok_or("must start with a '/'")?;
    steps.split_terminator('/').try_for_each(formats::dns_subdomain)
}

#[test]
fn a_url_is_https_with_a_host_and_nothing_after_its_path() {
    let good = ["https://a", "https://a:1/b/c:d", "https://[::1]:8443/"];
    let bad = ["http://a", "https://", "https:///a", "https://u@a", "https://a:b", "https://a?b", "https://a/#b", "é"];
    assert_eq!(
        (good.map(|it| plain_https_url(it).is_ok()), bad.map(|it| plain_https_url(it).is_ok())),
        ([true; 3], [false; 8])
    );
}
