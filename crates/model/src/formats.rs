//! The forms that names, keys, addresses and paths must have.

use std::net::IpAddr;

/// Accepts a text, or says what it must be.
pub type Format = fn(&str) -> Result<(), &'static str>;

fn rule(holds: bool, requirement: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(requirement) }
}

/// Letters or digits at both ends, and only those or `inner` between.
fn is_word(text: &str, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    [bytes.first(), bytes.last()].iter().all(|end| end.is_some_and(u8::is_ascii_alphanumeric))
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || inner.contains(byte))
}

fn is_lowercase_word(text: &str, inner: &[u8]) -> bool {
    is_word(text, inner) && !text.bytes().any(|byte| byte.is_ascii_uppercase())
}

pub fn anything(_: &str) -> Result<(), &'static str> {
    Ok(())
}

pub fn dns_label(text: &str) -> Result<(), &'static str> {
    rule(text.len() <= 63, "must be at most 63 characters")?;
    rule(is_lowercase_word(text, b"-"), "must be lowercase letters, digits and '-', with a letter or digit at each end")
}

/// The name of most objects, such as a node.
pub fn dns_subdomain(text: &str) -> Result<(), &'static str> {
    rule(text.len() <= 253, "must be at most 253 characters")?;
    rule(
        text.split('.').all(|label| is_lowercase_word(label, b"-")),
        "must be lowercase letters, digits, '-' and '.', with a letter or digit at each end and beside each '.'",
    )
}

/// A domain that may also have `_` in it, and a final dot.
pub fn search_domain(text: &str) -> Result<(), &'static str> {
    let is_label = |label: &str| is_lowercase_word(label.strip_prefix('_').unwrap_or(label), b"-_");
    let domain = text.strip_suffix('.').unwrap_or(text);
    rule(text == "." || domain.len() <= 253 && domain.split('.').all(is_label), "must be a domain name in lowercase")
}

/// A label's value, if it is not empty.
pub fn label_value(text: &str) -> Result<(), &'static str> {
    rule(text.len() <= 63, "must be at most 63 characters")?;
    rule(is_word(text, b"-_."), "must be letters, digits, '-', '_' and '.', with a letter or digit at each end")
}

/// A label's key, such as `app` or `example.com/tier`.
pub fn qualified_name(text: &str) -> Result<(), &'static str> {
    let Some((prefix, name)) = text.split_once('/') else { return label_value(text) };
    rule(dns_subdomain(prefix).is_ok(), "must have a domain name in lowercase before the '/'")?;
    label_value(name)
}

/// Whether a resource of this name is Kubernetes' own to define.
pub fn is_native_resource(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

/// Whether the name is one that a plugin or an operator may give to a resource.
pub fn is_extended_resource(name: &str) -> bool {
    // A quota's name for it has this before it, and must be a name too.
    !is_native_resource(name) && !name.starts_with("requests.") && qualified_name(&format!("requests.{name}")).is_ok()
}

pub fn annotation_key(text: &str) -> Result<(), &'static str> {
    qualified_name(&text.to_ascii_lowercase())
}

/// A key of a ConfigMap or Secret, which becomes a file name.
pub fn data_key(text: &str) -> Result<(), &'static str> {
    rule((1..=253).contains(&text.len()), "must be 1 to 253 characters")?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    rule(text.bytes().all(is_allowed), "must be letters, digits, '-', '_' and '.'")?;
    rule(text != "." && !text.starts_with(".."), "must not be '.' or start with '..'")
}

pub fn variable_name(text: &str) -> Result<(), &'static str> {
    rule(text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'='), "must be printable ASCII without '='")
}

pub fn port_name(text: &str) -> Result<(), &'static str> {
    rule(text.len() <= 15, "must be at most 15 characters")?;
    dns_label(text)?;
    rule(
        text.bytes().any(|byte| byte.is_ascii_lowercase()),
        "must have a letter in it; write a number without quotes",
    )?;
    rule(!text.contains("--"), "must not have \"--\" in it")
}

pub fn header_name(text: &str) -> Result<(), &'static str> {
    rule(text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'), "must be letters, digits and '-'")
}

/// A kernel parameter, such as `net.ipv4.tcp_syncookies`.
pub fn sysctl_name(text: &str) -> Result<(), &'static str> {
    rule(
        text.len() <= 253 && text.split(['.', '/']).all(|part| is_lowercase_word(part, b"-_")),
        "must be lowercase words joined by '.' or '/', such as net.ipv4.tcp_syncookies",
    )
}

/// Stricter than upstream, which takes leading zeros although programs disagree on what they mean.
pub fn ip_address(text: &str) -> Result<(), &'static str> {
    rule(text.parse::<IpAddr>().is_ok(), "must be an IP address, such as 10.1.2.3 or 2001:db8::1")
}

/// As [`ip_address`], with the leading zeros that upstream still takes in its older fields.
pub fn legacy_ip_address(text: &str) -> Result<(), &'static str> {
    fn trim(part: &str) -> &str {
        let zeros = part.bytes().take_while(|byte| *byte == b'0').count();
        &part[zeros.min(part.bytes().take_while(u8::is_ascii_hexdigit).count().saturating_sub(1))..]
    }
    ip_address(&text.split_inclusive(['.', ':']).map(trim).collect::<String>())
}

pub fn unbroken(text: &str) -> Result<(), &'static str> {
    rule(!text.contains(|c: char| c.is_whitespace() || c.is_control()), "must have no spaces or control characters")
}

/// Stricter than upstream, where a NUL fails only when the path is used.
pub fn path(text: &str) -> Result<(), &'static str> {
    rule(!text.contains('\0'), "must have no NUL character")
}

pub fn path_without_parent(text: &str) -> Result<(), &'static str> {
    path(text)?;
    rule(!text.split('/').any(|part| part == ".."), "must not have '..' in it")
}

/// A path that stays below the directory that it is joined to.
pub fn descending_path(text: &str) -> Result<(), &'static str> {
    rule(!text.starts_with('/'), "must be a relative path")?;
    path_without_parent(text)
}

/// A file in a volume, where names that start with `..` are reserved. Stricter than upstream: `.` and `./..data` fail.
pub fn volume_file(text: &str) -> Result<(), &'static str> {
    descending_path(text)?;
    let first = text.split('/').find(|part| !matches!(*part, "" | ".")).ok_or("must name a file")?;
    rule(!first.starts_with(".."), "must not start with '..'")
}
