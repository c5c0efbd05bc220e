//! `nfs` volumes. The machine's `mount` makes them, since its helper finds the server and agrees on a version with it.

use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use minke_volumes::{Unmounting, is_mount};

use super::{FOR_ONE_POD, SLOW, programs, telling_if_slow};
use crate::PersistentVolume;
use crate::context::PodContext;
use crate::layout::{VOLUMES, entries};
use crate::pod::PodExt;

pub(super) const PLUGIN: &str = "nfs";

pub(super) async fn set_up(
    context: &PodContext,
    found: &PersistentVolume,
    (server, path): (&str, &str),
    is_read_only: bool,
) -> Result<PathBuf, String> {
    let (share, target) = (share(server, path)?, context.paths.volume(PLUGIN, &found.name));
    let (ledger, uid) = (&context.node.storage.ledger, context.pod.uid());
    let volume = match found.is_for_one_pod {
        true => ledger.join_alone(uid, format!("kubernetes.io/nfs/{}", found.name)).ok_or(FOR_ONE_POD)?,
        false => ledger.join(uid, format!("kubernetes.io/nfs/{uid}-{}", found.name)),
    };
    let mut options = found.mount_options.clone();
    options.extend(is_read_only.then(|| "ro".into()));
    let (source, ending) = (share.clone(), context.ending.clone());
    let mount = volume.in_turn(|turn| async move {
        let _turn = turn;
        if !is_mount(&target) {
            fs::create_dir_all(&target).map_err(|error| format!("cannot create {}: {error}", target.display()))?;
            programs::mount((PLUGIN, &options), (source.as_ref(), target.as_ref()), ending.cancelled()).await?;
        }
        if is_mount(&target) { Ok(target) } else { Err("mount has succeeded, and mounted nothing".into()) }
    });
    let tell = || context.warn(None, "FailedMount", format!("the NFS share {share} has not answered for {SLOW:?}"));
    telling_if_slow(mount, tell).await.map_err(|error| format!("cannot mount the NFS share {share}: {error}"))
}

fn share(server: &str, path: &str) -> Result<String, String> {
    match server.parse::<Ipv6Addr>() {
        Ok(_) => Ok(format!("[{server}]:{path}")),
        // `mount` would take it for an option, or for a label to look up.
        Err(_) if server.starts_with('-') || server.contains('=') => Err(format!("{server:?} is no server's name")),
        Err(_) => Ok(format!("{server}:{path}")),
    }
}

pub(super) fn folder(pod: &Path) -> PathBuf {
    pod.join(VOLUMES).join(format!("kubernetes.io~{PLUGIN}"))
}

/// Of one pod's directory. It blocks while the last writes go to the server.
pub(crate) fn unmount_shares(pod: &Path, how: Unmounting) -> io::Result<()> {
    entries(&folder(pod)).try_for_each(|share| minke_volumes::remove_mount_point(&share, how))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_one_word_and_never_an_option() {
        assert_eq!(share("fd00::1", "/a b").as_deref(), Ok("[fd00::1]:/a b"));
        assert_eq!(share("files", "/$(x);-o").as_deref(), Ok("files:/$(x);-o"));
        assert!(share("--bind", "/").is_err() && share("LABEL=a", "/").is_err());
    }
}
