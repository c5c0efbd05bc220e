//! Which images a login is for: a registry, perhaps with `*` in its name, and perhaps a prefix of repositories.

use std::cmp::Reverse;

const DOCKER_HUB: &str = "docker.io";

/// An image's name without its tag and digest, and with all that Docker leaves out.
pub(crate) struct Repository {
    pub registry: String,
    pub path: String,
}

impl Repository {
    pub(crate) fn of(image: &str) -> Self {
        let name = image.split_once('@').map_or(image, |(name, _)| name);
        let name = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name);
        let (registry, path) = match name.split_once('/') {
            Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => (canonical(host), rest),
            _ => (DOCKER_HUB, name),
        };
        let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        Self { registry: registry.into(), path: format!("{library}{path}") }
    }

    pub(crate) fn name(&self) -> String {
        format!("{}/{}", self.registry, self.path)
    }

    /// A `*` stands for part of one label of a host name, never for a dot or a port.
    pub(crate) fn is_within(&self, scope: &str) -> bool {
        let (pattern, prefix) = split(scope);
        let [(pattern, wanted_port), (host, port)] = [pattern, &self.registry].map(host_and_port);
        wanted_port == port
            && pattern.split('.').count() == host.split('.').count()
            && pattern.split('.').zip(host.split('.')).all(|(pattern, label)| matches(pattern, label))
            && self.path.starts_with(prefix)
    }

    /// Those of `logins` whose scope it is within, the narrowest first.
    pub(crate) fn select<S: AsRef<str>, T>(&self, logins: impl IntoIterator<Item = (S, T)>) -> Vec<T> {
        let mut found: Vec<_> = logins.into_iter().filter(|(scope, _)| self.is_within(scope.as_ref())).collect();
        found.sort_by_key(|(scope, _)| Reverse((split(scope.as_ref()).1.len(), !scope.as_ref().contains('*'))));
        found.into_iter().map(|(_, login)| login).collect()
    }
}

pub(crate) fn is_well_formed(scope: &str) -> bool {
    let (host, port) = host_and_port(split(scope).0);
    let is_fit = |byte: u8| byte.is_ascii_alphanumeric() || b".-_*[]:".contains(&byte);
    !host.is_empty() && host.bytes().all(is_fit) && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn canonical(host: &str) -> &str {
    if matches!(host, "index.docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host }
}

/// The registry, and a prefix of repositories in it.
fn split(scope: &str) -> (&str, &str) {
    let scope = scope.split_once("://").map_or(scope, |(_, rest)| rest);
    let (host, path) = scope.split_once('/').unwrap_or((scope, ""));
    (canonical(host), path.strip_prefix("v1/").or(path.strip_prefix("v2/")).unwrap_or(path).trim_end_matches('/'))
}

fn host_and_port(registry: &str) -> (&str, &str) {
    registry.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((registry, ""))
}

fn matches(pattern: &str, label: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == label };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = label.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between
        .and_then(|between| middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_the_registry_that_it_names() {
        for (scope, image, expected) in [
            ("https://index.docker.io/v1/", "busybox", true),
            ("docker.io/library", "busybox:1", true),
            ("docker.io", "team/app", true),
            ("docker.io", "reg.test/app", false),
            ("reg.test", "reg.test/app@sha256:00", true),
            ("reg.test", "reg.test.evil.test/app", false),
            ("reg.test", "reg.test:5000/app", false),
            ("http://localhost:5000", "localhost:5000/app", true),
            ("*.reg.test", "eu.reg.test/app", true),
            ("*.reg.test", "a.eu.reg.test/app", false),
            ("*.reg.test", "reg.test/app", false),
            ("*.dkr.*-*-1.test", "7.dkr.eu-west-1.test/app", true),
            ("reg.test/team", "reg.test/team/app", true),
            ("reg.test/team", "reg.test/other/app", false),
        ] {
            assert_eq!(Repository::of(image).is_within(scope), expected, "{scope} and {image}");
        }
        assert_eq!(Repository::of("busybox:1@sha256:00").name(), "docker.io/library/busybox");
        assert_eq!(Repository::of("localhost:5000/a/b").name(), "localhost:5000/a/b");
    }

    #[test]
    fn a_star_stands_for_any_run_of_letters() {
        fn by_trial(pattern: &str, label: &str) -> bool {
            match pattern.split_at_checked(1) {
                None => label.is_empty(),
                Some(("*", rest)) => (0..=label.len()).any(|skipped| by_trial(rest, &label[skipped..])),
                Some((letter, rest)) => label.strip_prefix(letter).is_some_and(|label| by_trial(rest, label)),
            }
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters: &[char]| {
            (0..random.usize(..7)).map(|_| letters[random.usize(..letters.len())]).collect::<String>()
        };
        for _ in 0..5000 {
            let (pattern, label) = (word(&['a', 'b', '*']), word(&['a', 'b']));
            assert_eq!(matches(&pattern, &label), by_trial(&pattern, &label), "{pattern} and {label}");
        }
    }
}
