//! Reads a registry's `hosts.toml`, in containerd's format and from containerd's place.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toml_span::Value;
use toml_span::value::Table;

use super::endpoint::Endpoint;
use crate::{Error, Reference, Result};

const ROOT: &str = "/etc/containerd/certs.d";
const HONOURED: [&str; 5] = ["host", "server", "capabilities", "override_path", "ca"];

/// The most specific first.
pub(super) fn directories(registry: &str) -> Vec<PathBuf> {
    let with_port = registry.rsplit_once(':').map(|(host, port)| format!("{host}_{port}_"));
    with_port.into_iter().chain([registry.into(), "_default".into()]).map(|name| Path::new(ROOT).join(name)).collect()
}

/// The mirrors in their order, and then the registry or what stands in for it. With no file, that is all there is.
pub(super) fn endpoints(reference: &Reference) -> Result<Vec<Endpoint>> {
    let origin = Endpoint::origin(reference)?;
    let directory = directories(reference.registry()).into_iter().find(|directory| directory.exists());
    let Some(path) = directory.map(|directory| directory.join("hosts.toml")) else { return Ok(vec![origin]) };
    let endpoints = match std::fs::read_to_string(&path) {
        Ok(text) => parse(&path, &text, origin),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(vec![origin]),
        Err(error) => Err(error.to_string()),
    };
    // To go on without it would be to ask a registry that the file may be there to avoid.
    endpoints.map_err(|cause| Error::Registry(format!("cannot use {}: {cause}", path.display())))
}

fn parse(path: &Path, text: &str, origin: Endpoint) -> Result<Vec<Endpoint>, String> {
    let line_of = |offset| text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    let file = toml_span::parse(text).map_err(|error| format!("line {}: {error}", line_of(error.span.start)))?;
    let top = file.as_table().ok_or("it is not a table")?;
    let mut hosts: Vec<_> = field(top, "host", "a table", Value::as_table)?.into_iter().flatten().collect();
    hosts.sort_by_key(|(url, _)| url.span.start);
    let mut endpoints = Vec::new();
    for (url, settings) in hosts {
        let settings = settings.as_table().ok_or_else(|| "a host must be a table".to_owned());
        let host = settings.and_then(|settings| endpoint(path, Some(&url.name), settings, &origin));
        endpoints.extend(host.map_err(|cause| format!("the host on line {}: {cause}", line_of(url.span.start)))?);
    }
    let server = field(top, "server", "a string", Value::as_str)?.filter(|server| !server.is_empty());
    endpoints.extend(endpoint(path, server, top, &origin)?);
    Ok(endpoints)
}

/// `None` if it is not for pulling.
fn endpoint(path: &Path, url: Option<&str>, settings: &Table, origin: &Endpoint) -> Result<Option<Endpoint>, String> {
    let is_unheeded = |key: &str, value: &Value| !HONOURED.contains(&key) && value.as_bool() != Some(false);
    for (key, _) in settings.iter().filter(|(key, value)| is_unheeded(&key.name, value)) {
        tracing::warn!("{}: {} has no effect", path.display(), key.name);
    }
    let overrides_path = field(settings, "override_path", "true or false", Value::as_bool)? == Some(true);
    let mut endpoint = match url {
        Some(url) => Endpoint::parse(url, |path| overrides_path || path.ends_with("/v2"))?,
        None => origin.clone(),
    };
    let authorities = field(settings, "ca", "a path or a list of them", strings)?.unwrap_or_default();
    endpoint.authorities = authorities.iter().map(|file| path.parent().unwrap_or(path).join(file)).collect();
    let capabilities = field(settings, "capabilities", "a list of strings", strings)?.unwrap_or_default();
    let can = |what| capabilities.is_empty() || capabilities.iter().any(|each| each.eq_ignore_ascii_case(what));
    endpoint.resolves = can("resolve");
    Ok((can("pull") || can("resolve")).then_some(endpoint))
}

fn field<'a, 'de, T>(
    table: &'a Table<'de>,
    key: &str,
    expected: &str,
    read: impl FnOnce(&'a Value<'de>) -> Option<T>,
) -> Result<Option<T>, String> {
    table.get(key).map(|value| read(value).ok_or_else(|| format!("{key} must be {expected}"))).transpose()
}

fn strings<'a>(value: &'a Value) -> Option<Vec<&'a str>> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(Value::as_str).collect()
}
