//! Runs one pod with `minke run`, which tries all that a list of features would miss: veth, overlays, seccomp, eBPF,
//! security modules, and whatever confines minke itself.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use minke_runtime::HOST_IMAGE;
use rustix::process::{Pid, Signal};

use crate::aside::{hide, in_namespaces, scratch_for};
use crate::kernel::is_privileged;
use crate::{Finding, Plan, Verdict};

/// The pod's own deadline, so it ends even if nobody is left to stop it.
const SECONDS: u32 = 30;
const REMEDY: &str = "mend what that names. If this is a container, make it a privileged one. If a module of the \
                      kernel is missing (minke needs overlay and veth), load it, or reboot if the kernel has been \
                      upgraded";

pub(crate) fn put_off(_: &Plan) -> Vec<Finding> {
    vec![Finding::new(Verdict::Unchecked, "none is tried until the failures above are mended")]
}

pub(crate) fn run(plan: &Plan) -> Vec<Finding> {
    if !is_privileged() {
        return vec![Finding::needs_root("try a pod")];
    }
    if !["/usr/bin/true", "/bin/true"].iter().any(|path| Path::new(path).exists()) {
        return vec![Finding::new(Verdict::Unchecked, "a trial pod would run /usr/bin/true, which is not there")];
    }
    let trial = || {
        let scratch = scratch_for(&plan.containers).context("cannot make a directory for it")?;
        let (state, scratch) = (&plan.state, scratch.path());
        in_namespaces(|| {
            // Or the run would take the machine's dead runs for its own to sweep, from the wrong network.
            hide(state, scratch).context("cannot make mounts for it")?;
            run_pod(scratch)
        })
    };
    vec![match trial() {
        Ok(()) => Finding::fine("a trial pod ran, with its own namespaces, link, overlay, limits and seccomp filter"),
        Err(error) => Finding::failure(format!("a trial pod did not run: {error:#}"), REMEDY),
    }]
}

fn manifest() -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: doctor}}, spec: {{restartPolicy: Never, \
         activeDeadlineSeconds: {SECONDS}, terminationGracePeriodSeconds: 1, \
         securityContext: {{seccompProfile: {{type: RuntimeDefault}}}}, \
         containers: [{{name: trial, image: {HOST_IMAGE}, command: ['true'], \
         resources: {{limits: {{cpu: 1, memory: 128Mi}}}}}}]}}}}"
    )
}

fn run_pod(scratch: &Path) -> Result<()> {
    let path = scratch.join("pod.yaml");
    std::fs::write(&path, manifest()).context("cannot write its manifest")?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("run").arg("--data-dir").args([scratch, &path]);
    // Its own group keeps it out of the way of Ctrl-C, so it always tidies up.
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut run = command.spawn().context("cannot start `minke run`")?;
    let lines = run.stderr.take().into_iter().flat_map(|errors| BufReader::new(errors).lines().map_while(Result::ok));
    let mut first = None;
    for line in lines {
        if let (None, Some(cause)) = (&first, trouble(&line)) {
            first = Some(cause.to_owned());
            // It would go on trying until its deadline.
            let _ = rustix::process::kill_process(Pid::from_child(&run), Signal::TERM);
        }
    }
    match (run.wait()?, first) {
        (_, Some(cause)) => bail!("{cause}"),
        (status, None) if !status.success() => bail!("`minke run` ended with {status}"),
        _ => Ok(()),
    }
}

/// What a line of `minke run` tells of, if that is a failure. Kubernetes' reasons for those have these words in them.
fn trouble(line: &str) -> Option<&str> {
    line.strip_prefix("error: ").or_else(|| {
        let (_, news) = line.split_once(" * ")?;
        let reason = news.split([':', ' ']).next()?;
        let untimed = news.rsplit_once(" [").map_or(news, |(news, _)| news);
        ["Err", "Failed", "OOM"].iter().any(|word| reason.contains(word)).then_some(untimed)
    })
}
