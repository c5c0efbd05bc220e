//! Checks that many kinds share. Those that pods also need are `schema`'s.

use std::collections::BTreeSet;

use minke_model::{At, formats};
pub use minke_schema::validation::{Checks, annotations, labels};
pub(crate) use minke_schema::validation::{
    NOT_NEGATIVE, PORTS, POSITIVE, PROTOCOLS, label_value_or_empty, quantity, rule,
};

/// The loosest name that can be part of a URL's path.
pub fn path_segment(text: &str) -> Result<(), &'static str> {
    rule(!matches!(text, "." | ".."), "may not be '.' or '..'")?;
    rule(!text.contains(['/', '%']), "may not contain '/' or '%'")
}

/// A DNS label that starts with a letter.
pub fn dns_1035_label(text: &str) -> Result<(), &'static str> {
    formats::dns_label(text)?;
    rule(text.starts_with(|first: char| first.is_ascii_lowercase()), "must start with a letter")
}

/// A domain name of at least two labels, with or without the final dot.
pub(crate) fn full_domain(text: &str) -> Result<(), &'static str> {
    let domain = text.strip_suffix('.').unwrap_or(text);
    formats::dns_subdomain(domain)?;
    domain.split('.').try_for_each(formats::dns_label)?;
    rule(domain.contains('.'), "must have at least two labels")
}

/// Such as `example.com/ingress/edge`.
pub(crate) fn path_with_domain(text: &str) -> Result<(), &'static str> {
    let (domain, path) = text.split_once('/').unwrap_or_default();
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte);
    let is_sound = formats::dns_subdomain(domain).is_ok() && !path.is_empty() && path.bytes().all(is_allowed);
    rule(is_sound, "must be a domain and a path, as in example.com/name")
}

pub(crate) fn port_or_name(port: &At) {
    if port.is_string() { port.conforms(formats::port_name) } else { port.within(PORTS) }
}

/// The `conditions` of a status, where they are of the standard type that has `observedGeneration`.
pub(crate) fn conditions(status: &At) {
    let mut types = BTreeSet::new();
    for condition in status.each("conditions") {
        condition.field("type").unique(&mut types);
        condition.field("type").conforms(formats::qualified_name);
        condition.field("status").one_of(&["False", "True", "Unknown"]);
        condition.field("observedGeneration").within(NOT_NEGATIVE);
        condition.field("lastTransitionTime").require();
        condition.field("reason").needs(reason);
        condition.field("reason").at_most_bytes(1024);
        condition.field("message").at_most_bytes(32 << 10);
    }
}

fn reason(text: &str) -> Result<(), &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_,:".contains(&byte);
    let starts_well = text.starts_with(|first: char| first.is_ascii_alphabetic());
    rule(
        starts_well && text.bytes().all(is_allowed) && !text.ends_with([',', ':']),
        "must be letters, digits, '_', ',' and ':', start with a letter, and not end with ',' or ':'",
    )
}
