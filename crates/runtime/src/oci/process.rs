//! What a container runs: its command, environment, directory and per-process limits.

use std::sync::Once;

use anyhow::{Context, Result};
use minke_cri::{ContainerConfig, LinuxContainerSecurityContext};
use oci_spec::runtime::{
    Capability, LinuxCapabilitiesBuilder, PosixRlimit, PosixRlimitBuilder, PosixRlimitType, Process, ProcessBuilder,
};
use rustix::process::Resource;

use super::capabilities::Chosen;
use super::user::Identity;
use super::{Request, capabilities, clean_path};
use crate::error::invalid;
use crate::sandbox;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Stated, not inherited, so that a pod behaves the same however minke was started.
const OPEN_FILES_SOFT: u64 = 65_536;
const OPEN_FILES_HARD: u64 = 524_288;

pub(super) fn describe(
    request: &Request<'_>,
    security: &LinuxContainerSecurityContext,
    identity: &Identity,
    Chosen { all, ambient }: Chosen,
    oom_score: i64,
) -> Result<Process> {
    let (config, image) = (request.config, &request.image.config);
    let may_raise_limits = capabilities::held()?.contains(&Capability::SysResource);
    let capabilities = LinuxCapabilitiesBuilder::default()
        .bounding(all.clone())
        .effective(all.clone())
        .permitted(all)
        .inheritable(ambient.clone())
        .ambient(ambient);
    Ok(ProcessBuilder::default()
        .args(command(config, image)?)
        .env(environment(config, image, &sandbox::hostname(&request.sandbox.config), &identity.home))
        .cwd(clean_path(if config.working_dir.is_empty() { &image.working_dir } else { &config.working_dir }))
        .terminal(config.tty)
        .user(identity.to_oci()?)
        .capabilities(capabilities.build()?)
        .no_new_privileges(security.no_new_privs)
        .rlimits([open_files(may_raise_limits)?])
        .oom_score_adj(attainable_oom_score(oom_score, may_raise_limits)?)
        .build()?)
}

fn command(config: &ContainerConfig, image: &minke_images::Config) -> Result<Vec<String>> {
    // `[""]` is how an image's author clears an inherited entrypoint.
    let entrypoint = if image.entrypoint == [""] { &[][..] } else { &image.entrypoint };
    let command = match (config.command.as_slice(), config.args.as_slice()) {
        ([], []) => [entrypoint, &image.cmd].concat(),
        ([], args) => [entrypoint, args].concat(),
        (command, args) => [command, args].concat(),
    };
    if command.is_empty() { Err(invalid("neither the container nor its image gives a command")) } else { Ok(command) }
}

/// The pod's values win over the image's, and those over the defaults.
fn environment(config: &ContainerConfig, image: &minke_images::Config, hostname: &str, home: &str) -> Vec<String> {
    let defaults = [("PATH", DEFAULT_PATH), ("HOME", home)].into_iter().chain(config.tty.then_some(("TERM", "xterm")));
    let from_image = image.env.iter().filter_map(|entry| entry.split_once('='));
    let from_pod = config.envs.iter().map(|entry| (entry.key.as_str(), entry.value.as_str()));
    let mut entries: Vec<String> = Vec::new();
    let mut positions = std::collections::HashMap::new();
    for (name, value) in defaults.chain(from_image).chain([("HOSTNAME", hostname)]).chain(from_pod) {
        let position = *positions.entry(name).or_insert(entries.len());
        entries.resize(entries.len().max(position + 1), String::new());
        entries[position] = format!("{name}={value}");
    }
    entries
}

/// Lower than stated only where the machine allows no more.
fn open_files(may_raise: bool) -> Result<PosixRlimit> {
    let own = rustix::process::getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    let hard = if may_raise { OPEN_FILES_HARD } else { OPEN_FILES_HARD.min(own) };
    Ok(PosixRlimitBuilder::default()
        .typ(PosixRlimitType::RlimitNofile)
        .soft(OPEN_FILES_SOFT.min(hard))
        .hard(hard)
        .build()?)
}

/// A low score protects a container and restricts nothing, so one that is out of reach does not stop it from running.
fn attainable_oom_score(asked: i64, may_lower: bool) -> Result<i32> {
    static WARNING: Once = Once::new();
    let in_range = i32::try_from(asked).ok().filter(|score| (-1000..=1000).contains(score));
    let asked = in_range.ok_or_else(|| invalid(format!("the OOM score {asked} is not between -1000 and 1000")))?;
    if may_lower {
        return Ok(asked);
    }
    let own: i32 =
        std::fs::read_to_string("/proc/self/oom_score_adj")?.trim().parse().context("reading the OOM score")?;
    if asked < own {
        WARNING
            .call_once(|| tracing::warn!("minke lacks CAP_SYS_RESOURCE, so no container's OOM score goes below {own}"));
    }
    Ok(asked.max(own))
}

#[cfg(test)]
mod tests {
    use minke_cri::KeyValue;

    use super::*;

    fn words(text: &str) -> Vec<String> {
        text.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn a_command_replaces_both_of_the_images_parts_and_arguments_only_one() {
        let image = minke_images::Config { entrypoint: words("entry"), cmd: words("cmd"), ..Default::default() };
        for (given, args, expected) in
            [("", "", "entry cmd"), ("", "a", "entry a"), ("own", "", "own"), ("own", "a", "own a")]
        {
            let config = ContainerConfig { command: words(given), args: words(args), ..Default::default() };
            assert_eq!(command(&config, &image).unwrap(), words(expected));
        }
        let cleared = minke_images::Config { entrypoint: vec![String::new()], ..Default::default() };
        assert!(command(&ContainerConfig::default(), &cleared).is_err());
    }

    #[test]
    fn each_variable_is_set_once_by_the_most_specific_source() {
        let image =
            minke_images::Config { env: words("PATH=/bin A=image B=x=y HOSTNAME=builder"), ..Default::default() };
        let config =
            ContainerConfig { envs: vec![KeyValue { key: "A".into(), value: "pod".into() }], ..Default::default() };
        assert_eq!(
            environment(&config, &image, "web", "/root"),
            words("PATH=/bin HOME=/root A=pod B=x=y HOSTNAME=web")
        );
    }
}
