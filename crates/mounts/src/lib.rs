//! Reads the kernel's table of this process's mounts. It waits for no filesystem's server.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

const TABLE: &str = "/proc/self/mountinfo";

#[derive(Debug, PartialEq, Eq)]
pub struct Mount {
    id: u64,
    pub point: PathBuf,
    /// Mounts beneath it pass to its peers, and theirs to it.
    pub is_shared: bool,
    /// It gets the mounts of another.
    pub is_slave: bool,
    /// The filesystem itself is, and not only this mount of it.
    pub is_read_only_for_all: bool,
}

pub fn all() -> io::Result<Vec<Mount>> {
    Ok(rows(&fs::read(TABLE)?).collect())
}

/// The mount that a path is on. `None` if that is outside this process's root.
pub fn of(path: &Path) -> io::Result<Option<Mount>> {
    let id = statx(CWD, path, AtFlags::STATX_DONT_SYNC, StatxFlags::MNT_ID)?.stx_mnt_id;
    Ok(rows(&fs::read(TABLE)?).find(|mount| mount.id == id))
}

fn rows(table: &[u8]) -> impl Iterator<Item = Mount> {
    table.split(|byte| *byte == b'\n').filter_map(|row| {
        let mut fields = row.split(|byte| *byte == b' ');
        let (id, point) = (str::from_utf8(fields.next()?).ok()?.parse().ok()?, unescaped(fields.nth(3)?));
        let tags = fields.clone().skip(1).take_while(|field| *field != b"-");
        let has = |tag: &[u8]| tags.clone().any(|field| field.starts_with(tag));
        let is_read_only_for_all = fields.next_back()?.split(|byte| *byte == b',').next() == Some(b"ro");
        Some(Mount { id, point, is_shared: has(b"shared:"), is_slave: has(b"master:"), is_read_only_for_all })
    })
}

/// The table has a space, a tab, a newline or a backslash as a backslash and three octal digits.
fn unescaped(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.extend(str::from_utf8(digits).ok().and_then(|digits| u8::from_str_radix(digits, 8).ok()));
        path.extend(rest);
    }
    OsStr::from_bytes(&path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] = b"7 1 8:1 / /a\\040b\\134 ro shared:1 master:2 - ext4 /dev/sda rw,errors=remount-ro\n\
        8 7 0:9 / /c rw - tmpfs shared:3 ro,size=1k\n";

    #[test]
    fn a_row_gives_its_point_its_propagation_and_its_filesystems_state() {
        let expected = [
            Mount { id: 7, point: "/a b\\".into(), is_shared: true, is_slave: true, is_read_only_for_all: false },
            Mount { id: 8, point: "/c".into(), is_shared: false, is_slave: false, is_read_only_for_all: true },
        ];
        assert_eq!(Vec::from_iter(rows(SAMPLE)), expected);
    }

    #[test]
    fn a_table_that_is_cut_anywhere_gives_no_more_than_its_rows() {
        assert!(
            (0..SAMPLE.len()).map(|at| SAMPLE.split_at(at)).all(|(a, b)| rows(a).count().max(rows(b).count()) <= 2)
        );
    }

    #[test]
    fn a_path_is_found_on_its_mount() {
        assert_eq!(of(Path::new("/proc/self/status")).unwrap().unwrap().point, Path::new("/proc"));
    }
}
