//! The user who ran `sudo`, or else root.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use rustix::thread::{Gid, Uid, set_thread_groups, set_thread_res_gid, set_thread_res_uid};

/// Does the work on a thread that has that user's rights and no others, so no link of theirs can lead root astray.
pub(super) fn as_caller<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let work = || {
        if let Some(uid) = id_in("SUDO_UID").filter(|uid| *uid != 0).map(Uid::from_raw) {
            let gid = Gid::from_raw(id_in("SUDO_GID").context("SUDO_UID is set, and SUDO_GID is not")?);
            let dropped = set_thread_groups(&groups()).and_then(|()| set_thread_res_gid(gid, gid, gid));
            dropped.and_then(|()| set_thread_res_uid(uid, uid, uid)).context("taking on the rights of sudo's user")?;
        }
        work()
    };
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|_| Err(anyhow!("its thread has failed")))
}

/// The one that their kubectl would change.
pub(super) fn usual_kubeconfig() -> Result<PathBuf> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    if let Some(first) = env::split_paths(&listed).find(|path| !path.as_os_str().is_empty()) {
        return Ok(first);
    }
    let home = match id_in("SUDO_UID") {
        None | Some(0) => env::home_dir(),
        Some(_) => {
            let threads = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            threads.block_on(minke_images::User::behind_sudo()).map(|user| user.home)
        }
    };
    Ok(home.context("cannot find your home directory: name the file")?.join(".kube/config"))
}

/// The largest number stands for no id at all.
fn id_in(variable: &str) -> Option<u32> {
    env::var(variable).ok()?.parse().ok().filter(|id| *id != u32::MAX)
}

/// Those of a directory service are left out, which can only refuse a write.
fn groups() -> Vec<Gid> {
    let (name, table) = (env::var("SUDO_USER").ok(), std::fs::read_to_string("/etc/group").unwrap_or_default());
    let own = |line: &str| match line.split(':').collect::<Vec<_>>()[..] {
        [_, _, id, members] if members.split(',').any(|member| Some(member) == name.as_deref()) => id.parse().ok(),
        _ => None,
    };
    table.lines().filter_map(own).filter(|id| *id != u32::MAX).map(Gid::from_raw).collect()
}
