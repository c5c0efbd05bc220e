//! The folders that minke makes for claims.
//!
//! ```text
//! PARENT/VOLUME/          0700: it keeps the host's other users out, and no pod sees it
//!     minke-volume        the deed: who made it, and for which claim
//!     data/               0777: the volume
//! ```

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use crate::removal::remove_unless_mounted;
use crate::{failed, is_mount};

const DATA: &str = "data";
const DEED: &str = "minke-volume";
const FORMAT: &str = "minke volume 1";
const PREFIX: &str = "pvc-";

fn invalid(message: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message)
}

fn is_volume_name(name: &str) -> bool {
    name.strip_prefix(PREFIX)
        .is_some_and(|uid| uid.len() == 36 && uid.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
}

fn is_plain(path: &Path) -> bool {
    path.is_absolute() && path.components().all(|part| part != Component::ParentDir)
}

/// Not a link, nor another user's.
fn is_own_directory(found: &fs::Metadata) -> bool {
    found.is_dir() && found.uid() == rustix::process::geteuid().as_raw()
}

/// Makes whatever is missing of a volume's folder, and returns its path once that would outlast a power cut. `cluster`
/// is the data directory of the one cluster that may remove it.
pub fn provision(parent: &Path, volume: &str, claim: &str, cluster: &Path) -> io::Result<PathBuf> {
    let home = parent.join(volume);
    if !is_volume_name(volume) || !is_plain(parent) {
        return Err(invalid(format!("{parent:?} is no place for {volume}: it must be an absolute path without '..'")));
    }
    // A directory's entry is in its parent, so the first of them that exists changes too.
    let new = parent.ancestors().take_while(|each| !each.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(&home).map_err(failed("create", &home))?;
    if !is_own_directory(&home.symlink_metadata()?) {
        return Err(io::Error::other(format!("{} is there, and is not minke's", home.display())));
    }
    let (data, deed) = (home.join(DATA), home.join(DEED));
    if data.read_dir().map_or(true, |mut entries| entries.next().is_none()) {
        let made = fs::create_dir_all(&data).and_then(|()| fs::set_permissions(&data, Permissions::from_mode(0o777)));
        made.map_err(failed("create", &data))?;
    }
    let text = [format!("{FORMAT}\n{claim}\n").as_bytes(), cluster.as_os_str().as_bytes(), b"\n"].concat();
    File::create(&deed).and_then(|mut file| file.write_all(&text)).map_err(failed("write", &deed))?;
    // At least the parent counts as new, since another call may have made it just now.
    for path in [&*deed].into_iter().chain(data.ancestors().take(new.max(1) + 3)) {
        match File::open(path).and_then(|file| file.sync_all()) {
            // A filesystem that cannot be written has nothing to sync.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {}
            synced => synced.map_err(failed("sync", path))?,
        }
    }
    Ok(data)
}

/// Removes a volume's folder, which need not exist. It fails with `InvalidInput` unless [`provision`] made just that
/// path for that volume and cluster, and with `ResourceBusy` if `is_in_use`.
pub fn remove_provisioned(
    data: &Path,
    volume: &str,
    cluster: &Path,
    is_in_use: &dyn Fn(&Path) -> bool,
) -> io::Result<()> {
    let foreign = || invalid(format!("{data:?} is not a folder that this cluster provisioned, so it is left alone"));
    let is_shaped = is_plain(data) && is_volume_name(volume) && data.ends_with(Path::new(volume).join(DATA));
    let home = data.parent().filter(|_| is_shaped).ok_or_else(foreign)?;
    match home.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(failed("open", home)(error)),
        Ok(found) if !is_own_directory(&found) => return Err(foreign()),
        Ok(_) => {}
    }
    let deed = home.join(DEED);
    match deed.symlink_metadata() {
        Ok(found) if found.is_file() && is_deed_of(&fs::read(&deed)?, cluster) => {}
        // The deed goes last but for this.
        Err(_) if fs::remove_dir(home).is_ok() => return Ok(()),
        _ => return Err(foreign()),
    }
    if is_in_use(data) {
        return Err(io::Error::new(ErrorKind::ResourceBusy, format!("a pod still has {}", data.display())));
    }
    if is_mount(home) {
        return Err(io::Error::other(format!("cannot remove {}: something is mounted there", home.display())));
    }
    remove_unless_mounted(data)?;
    if fs::read_dir(home)?.count() > 1 {
        return Err(io::Error::other(format!("cannot remove {}: it holds files that are not minke's", home.display())));
    }
    fs::remove_file(&deed).and_then(|()| fs::remove_dir(home)).map_err(failed("remove", home))
}

fn is_deed_of(text: &[u8], cluster: &Path) -> bool {
    let mut lines = text.strip_suffix(b"\n").unwrap_or_default().splitn(3, |byte| *byte == b'\n');
    let (format, maker) = (lines.next(), lines.nth(1).map(|path| Path::new(OsStr::from_bytes(path))));
    let is_same =
        |maker: &Path| maker.canonicalize().is_ok_and(|maker| cluster.canonicalize().is_ok_and(|own| own == maker));
    format == Some(FORMAT.as_bytes()) && maker.is_some_and(is_same)
}
