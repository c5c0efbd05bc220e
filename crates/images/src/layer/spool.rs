//! Reads a layer in one pass: decompresses it, digests it, writes out its files and lists the rest.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Advice, FileType};
use tar::EntryType;
use tokio_util::sync::CancellationToken;

use super::{Change, Spool};
use crate::archive::{Archive, Compression, Entry, confine};
use crate::digest::{Algorithm, Hashing};
use crate::error::{Doing, malformed};
use crate::view::create_file;
use crate::{Error, Result};

/// The memory that a layer's list of entries may take: room for about two million.
const MAX_LISTING_BYTES: usize = 384 << 20;
/// As in the kernel.
const MAX_PATH_BYTES: usize = 4095;
/// A smaller file is cheaper to leave for the one flush of all.
const MIN_EARLY_FLUSH_BYTES: u64 = 1 << 20;

impl Spool {
    /// Fills the new `directory`. The two algorithms are those of the digests that the caller will check.
    pub(crate) fn read(
        input: impl Read,
        directory: PathBuf,
        [for_digest, for_diff_id]: [Algorithm; 2],
        stop: &CancellationToken,
    ) -> Result<Self> {
        let files = fs::create_dir(&directory).and_then(|()| File::open(&directory)).doing("create", &directory)?;
        let (compression, mut input) = Compression::sniff(input)?;
        let unpack = |input: &mut dyn Read| {
            let mut tar = Hashing::new(for_diff_id, Stoppable { input: compression.decode(input)?, stop });
            Ok::<_, Error>((list(Archive::new(&mut tar), &files)?, tar.finish()))
        };
        if compression == Compression::None && for_digest == for_diff_id {
            let (changes, diff_id) = unpack(&mut input)?;
            return Ok(Self { directory, changes, digest: diff_id.clone(), diff_id });
        }
        let mut input = Hashing::new(for_digest, input);
        let (changes, diff_id) = unpack(&mut input)?;
        Ok(Self { directory, changes, digest: input.finish(), diff_id })
    }
}

fn list(mut archive: Archive<impl Read>, files: &File) -> Result<Vec<(PathBuf, Change)>> {
    let (mut changes, mut weight) = (Vec::new(), 0);
    while let Some(entry) = archive.next_entry()? {
        if entry.path.as_os_str().len().max(entry.link.as_os_str().len()) > MAX_PATH_BYTES {
            return Err(Error::Refused(format!("an entry has a path of more than {MAX_PATH_BYTES} bytes")));
        }
        let within_entry = |error| Error::from(error).within(format_args!("entry {:?}", entry.path));
        let Some((path, change)) = interpret(&entry).map_err(within_entry)? else { continue };
        weight += size_of::<(PathBuf, Change)>() + entry.path.as_os_str().len() + entry.link.as_os_str().len();
        if matches!(change, Change::File) {
            write(&mut archive, &entry, files, changes.len().to_string().as_ref()).map_err(within_entry)?;
        } else {
            let xattrs = entry.attributes.xattrs.iter();
            weight += xattrs.map(|xattr| size_of_val(xattr) + xattr.0.len() + xattr.1.len()).sum::<usize>();
        }
        if weight > MAX_LISTING_BYTES {
            return Err(Error::Refused(format!("its entries' headers exceed {} MiB", MAX_LISTING_BYTES >> 20)));
        }
        changes.push((path, change));
    }
    Ok(changes)
}

/// `None` for an entry that changes nothing.
fn interpret(entry: &Entry) -> io::Result<Option<(PathBuf, Change)>> {
    let confined = |path: &Path| confine(path).ok_or_else(|| malformed(format!("{path:?} escapes the image's root")));
    let path = confined(&entry.path)?;
    let Some(name) = path.file_name() else {
        // As in containerd, a layer has no say in the root's own attributes.
        return if entry.kind.is_dir() { Ok(None) } else { Err(malformed("the image's root must be a directory")) };
    };
    let attributes = || entry.attributes.clone();
    let change = match (name.as_bytes().strip_prefix(b".wh."), entry.kind) {
        (Some(b".wh..opq"), _) => Change::Opaque,
        (Some(b"" | b"." | b".."), _) => return Err(malformed("the whiteout escapes its directory")),
        (Some(hidden), _) => return Ok(Some((path.with_file_name(OsStr::from_bytes(hidden)), Change::Whiteout))),
        (None, EntryType::Regular) => Change::File,
        (None, EntryType::Directory) => Change::Directory(attributes()),
        (None, EntryType::Symlink) => Change::Symlink(entry.link.clone(), attributes()),
        (None, EntryType::Link) => Change::HardLink(confined(&entry.link)?),
        (None, EntryType::Char) => Change::Special(FileType::CharacterDevice, entry.device, attributes()),
        (None, EntryType::Block) => Change::Special(FileType::BlockDevice, entry.device, attributes()),
        (None, EntryType::Fifo) => Change::Special(FileType::Fifo, 0, attributes()),
        (None, kind) => return Err(malformed(format!("its type, {:?}, is unknown", char::from(kind.as_byte())))),
    };
    Ok(Some((path, change)))
}

fn write(archive: &mut Archive<impl Read>, entry: &Entry, files: &File, name: &OsStr) -> io::Result<()> {
    let mut file = create_file(files, name)?;
    match &entry.sparse {
        Some(sparse) => sparse.write(archive, &mut file)?,
        None => archive.copy_to(&mut file, entry.size)?,
    }
    if entry.size >= MIN_EARLY_FLUSH_BYTES {
        // This starts writing its pages and, as they are dirty, keeps them. So the disk works while the rest is unpacked.
        let _ = rustix::fs::fadvise(&file, 0, None, Advice::DontNeed);
    }
    entry.attributes.apply(files, name, FileType::RegularFile)
}

/// Sits after the decoder, where a few bytes from the network can become gigabytes.
struct Stoppable<'a, R> {
    input: R,
    stop: &'a CancellationToken,
}

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.stop.is_cancelled() { Err(io::Error::other(Error::cancelled())) } else { self.input.read(buffer) }
    }
}
