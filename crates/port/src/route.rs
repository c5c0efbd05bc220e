//! What a path asks for, and which right that takes.

use crate::Report;
use crate::target::Target;

/// How much of the API a port serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Health,
    /// All but the debugging handlers.
    ReadOnly,
    All,
}

pub(crate) struct Route<'a> {
    pub page: Page<'a>,
    /// Of `nodes`. Access to any one of them will do.
    pub subresources: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub(crate) enum Page<'a> {
    /// With the name of one check, or for all.
    Health(Option<&'a str>),
    HealthMetrics,
    Pods,
    RunningPods,
    Config,
    Report(Report),
    Logs(PodName<'a>, &'a str),
    Exec(PodName<'a>, &'a str),
    Attach(PodName<'a>, &'a str),
    Run(PodName<'a>, &'a str),
    PortForward(PodName<'a>),
    Disabled,
    /// What the kubelet has, and minke has not.
    Absent(&'static str),
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) struct PodName<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub uid: Option<&'a str>,
}

impl<'a> Route<'a> {
    /// `None` is outside all parts of the API, where there is nothing to guard.
    pub(crate) fn of(target: &'a Target, scope: Scope) -> Option<Self> {
        let segments = target.segments();
        let (&part, rest) = segments.split_first()?;
        let (subresources, least_scope): (&[_], _) = match part {
            "healthz" => (&["healthz", "proxy"], Scope::Health),
            "pods" => (&["pods", "proxy"], Scope::ReadOnly),
            "stats" => (&["stats"], Scope::ReadOnly),
            "metrics" => (&["metrics"], Scope::ReadOnly),
            "runningpods" => (&["pods", "proxy"], Scope::All),
            "configz" => (&["configz", "proxy"], Scope::All),
            "logs" => (&["log"], Scope::All),
            "checkpoint" => (&["checkpoint"], Scope::All),
            "containerLogs" | "exec" | "attach" | "portForward" | "run" | "debug" => (&["proxy"], Scope::All),
            _ => return None,
        };
        let page = match (scope, least_scope) {
            (Scope::Health, Scope::ReadOnly | Scope::All) => return None,
            (Scope::ReadOnly, Scope::All) if matches!(part, "configz" | "checkpoint") => return None,
            (Scope::ReadOnly, Scope::All) => Page::Disabled,
            _ => Page::of(part, rest).unwrap_or(Page::Unknown),
        };
        Some(Self { page, subresources })
    }
}

impl<'a> Page<'a> {
    fn of(part: &str, rest: &[&'a str]) -> Option<Self> {
        Some(match (part, rest) {
            ("healthz", [] | [_]) => Self::Health(rest.first().copied()),
            ("pods", []) => Self::Pods,
            ("runningpods", []) => Self::RunningPods,
            ("configz", []) => Self::Config,
            ("stats", ["summary"]) => Self::Report(Report::Summary { only_cpu_and_memory: false }),
            ("metrics", []) => Self::Report(Report::Metrics),
            ("metrics", ["resource"]) => Self::Report(Report::Resource),
            ("metrics", ["probes"]) => Self::Report(Report::Probes),
            ("metrics", ["cadvisor"]) => Self::Report(Report::Cadvisor),
            ("metrics", ["slis"]) => Self::HealthMetrics,
            ("containerLogs", [namespace, name, container]) => Self::Logs(PodName::of(&[namespace, name])?, container),
            ("exec", [pod @ .., container]) => Self::Exec(PodName::of(pod)?, container),
            ("attach", [pod @ .., container]) => Self::Attach(PodName::of(pod)?, container),
            ("run", [pod @ .., container]) => Self::Run(PodName::of(pod)?, container),
            ("portForward", pod) => Self::PortForward(PodName::of(pod)?),
            ("logs", _) => Self::Absent("serve the machine's own log files"),
            ("checkpoint", _) => Self::Absent("checkpoint containers"),
            ("debug", ["pprof", ..]) => Self::Absent("serve profiles"),
            ("debug", ["flags", ..]) => Self::Absent("change its verbosity while it runs"),
            _ => return None,
        })
    }

    /// As the `Allow` header lists them. With `None` the method makes no difference.
    pub(crate) fn methods(self) -> Option<&'static str> {
        match self {
            Self::Pods | Self::RunningPods | Self::Logs(..) => Some("GET"),
            Self::Run(..) => Some("POST"),
            Self::Exec(..) | Self::Attach(..) | Self::PortForward(_) | Self::Report(Report::Summary { .. }) => {
                Some("GET, POST")
            }
            _ => None,
        }
    }

    /// Whether it gives a way into a pod.
    pub(crate) fn is_stream(self) -> bool {
        matches!(self, Self::Exec(..) | Self::Attach(..) | Self::PortForward(_))
    }
}

impl<'a> PodName<'a> {
    fn of(segments: &[&'a str]) -> Option<Self> {
        match *segments {
            [namespace, name] => Some(Self { namespace, name, uid: None }),
            [namespace, name, uid] => Some(Self { namespace, name, uid: Some(uid) }),
            _ => None,
        }
    }
}
