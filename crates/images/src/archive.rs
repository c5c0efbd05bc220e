//! Reads a tar stream, for layers and for archives of images alike.
//!
//! The `tar` crate decodes single headers. Its iterator is not used: it reads extension headers of any size into
//! memory, splits PAX records at newlines (which file capabilities can contain), and lacks PAX's sparse files.

mod compression;
mod pax;
mod sparse;

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Dev, Timespec};
use tar::{EntryType, Header};

use crate::attributes::Attributes;
use crate::error::malformed;
use pax::Records;

pub(crate) use compression::Compression;
pub(crate) use sparse::Sparse;

const BLOCK: u64 = 512;
const BUFFER: usize = 128 << 10;
/// The most that one long name, set of PAX records or map of a sparse file may take.
const MAX_EXTENSION_BYTES: u64 = 1 << 20;

pub(crate) struct Entry {
    pub(crate) kind: EntryType,
    /// As written, so not yet safe to use.
    pub(crate) path: PathBuf,
    pub(crate) link: PathBuf,
    pub(crate) attributes: Attributes,
    pub(crate) device: Dev,
    /// Bytes of content in the stream.
    pub(crate) size: u64,
    pub(crate) sparse: Option<Sparse>,
}

/// Yields entries, and reads as the content of the latest one.
pub(crate) struct Archive<R> {
    input: BufReader<R>,
    unread: u64,
    padding: u64,
}

impl<R: Read> Archive<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input: BufReader::with_capacity(BUFFER, input), unread: 0, padding: 0 }
    }

    /// At the end, the stream is read to its last byte, so that digests and checksums cover all of it.
    pub(crate) fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        let (mut records, mut long_path, mut long_link) = (Records::default(), None, None);
        while let Some(header) = self.next_header()? {
            self.expect_content(number(&header.as_old().size, header.entry_size())?);
            match header.entry_type() {
                EntryType::XHeader => records = Records::parse(&self.extension()?)?,
                EntryType::GNULongName => long_path = Some(self.extension()?),
                EntryType::GNULongLink => long_link = Some(self.extension()?),
                EntryType::XGlobalHeader => {}
                _ => return self.entry(&header, &records, long_path, long_link).map(Some),
            }
        }
        io::copy(&mut self.input, &mut io::sink())?;
        Ok(None)
    }

    /// Writes the next `count` bytes of content.
    pub(crate) fn copy_to(&mut self, output: &mut impl Write, mut count: u64) -> io::Result<()> {
        while count > 0 {
            let wanted = usize::try_from(count.min(self.unread)).unwrap_or(usize::MAX);
            let buffered = self.input.fill_buf()?;
            let length = buffered.len().min(wanted);
            if length == 0 {
                return Err(truncated());
            }
            output.write_all(&buffered[..length])?;
            self.input.consume(length);
            self.unread -= length as u64;
            count -= length as u64;
        }
        Ok(())
    }

    fn entry(
        &mut self,
        header: &Header,
        records: &Records,
        long_path: Option<Vec<u8>>,
        long_link: Option<Vec<u8>>,
    ) -> io::Result<Entry> {
        let path = records.get("GNU.sparse.name").or(records.get("path")).map(Vec::from).or(long_path);
        let path = path.unwrap_or_else(|| header.path_bytes().into());
        let link = records.get("linkpath").map(Vec::from).or(long_link);
        let link = link.or_else(|| header.link_name_bytes().map(Vec::from)).unwrap_or_default();
        let kind = match header.entry_type() {
            EntryType::Regular if path.ends_with(b"/") => EntryType::Directory,
            EntryType::Continuous | EntryType::GNUSparse => EntryType::Regular,
            kind => kind,
        };
        let size = records.number("size")?.unwrap_or(self.unread);
        self.expect_content(if kind == EntryType::Regular { size } else { 0 });
        let device = match kind {
            EntryType::Char | EntryType::Block => {
                rustix::fs::makedev(header.device_major()?.unwrap_or(0), header.device_minor()?.unwrap_or(0))
            }
            _ => 0,
        };
        let sparse = if kind == EntryType::Regular { Sparse::read(self, header, records)? } else { None };
        let attributes = attributes(header, records)?;
        Ok(Entry { kind, path: to_path(path), link: to_path(link), attributes, device, size: self.unread, sparse })
    }

    fn next_header(&mut self) -> io::Result<Option<Header>> {
        self.copy_to(&mut io::sink(), self.unread)?;
        // Some builders stop right after the last file's content, and other runtimes accept that.
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.unread = std::mem::take(&mut self.padding);
        self.copy_to(&mut io::sink(), self.unread)?;
        let mut ended = false;
        while !self.input.fill_buf()?.is_empty() {
            let mut header = Header::new_old();
            self.block(header.as_mut_bytes())?;
            match (header.as_bytes().iter().all(|&byte| byte == 0), ended) {
                (true, false) => ended = true,
                (true, true) => break,
                (false, false) if has_valid_checksum(&header) => return Ok(Some(header)),
                (false, _) => return Err(malformed("corrupt, or not a tar archive: a header is invalid")),
            }
        }
        Ok(None)
    }

    /// Reads a block that is no part of any content.
    fn block(&mut self, block: &mut [u8; BLOCK as usize]) -> io::Result<()> {
        let read = self.input.read_exact(block);
        read.map_err(|error| if error.kind() == io::ErrorKind::UnexpectedEof { truncated() } else { error })
    }

    fn expect_content(&mut self, size: u64) {
        (self.unread, self.padding) = (size, size.wrapping_neg() % BLOCK);
    }

    fn extension(&mut self) -> io::Result<Vec<u8>> {
        check_extension_size(self.unread)?;
        let mut bytes = Vec::new();
        self.copy_to(&mut bytes, self.unread)?;
        Ok(bytes)
    }
}

impl<R: Read> Read for Archive<R> {
    fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.unread.min(buffer.len() as u64);
        self.copy_to(&mut buffer, count)?;
        Ok(count as usize)
    }
}

/// Makes a path in an archive relative to the archive's root, with no `.` or `..` left. `None` if it leaves the root.
pub(crate) fn confine(path: &Path) -> Option<PathBuf> {
    let mut confined = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => confined.push(name),
            Component::ParentDir if !confined.pop() => return None,
            _ => {}
        }
    }
    Some(confined)
}

fn attributes(header: &Header, records: &Records) -> io::Result<Attributes> {
    let fields = header.as_old();
    let id = |key, field, value| {
        let id = records.number(key)?.map_or_else(|| number(field, value), Ok)?;
        u32::try_from(id).ok().filter(|&id| id != u32::MAX).ok_or_else(|| malformed(format!("{id} is not a {key}")))
    };
    let seconds = header.mtime().ok().and_then(|seconds| seconds.try_into().ok()).unwrap_or(0);
    Ok(Attributes {
        uid: id("uid", &fields.uid, header.uid())?,
        gid: id("gid", &fields.gid, header.gid())?,
        mode: number(&fields.mode, header.mode())?,
        modified: records.time("mtime").unwrap_or(Timespec { tv_sec: seconds, tv_nsec: 0 }),
        xattrs: records.xattrs(),
    })
}

/// A blank field is zero.
fn number<T: Default>(field: &[u8], parsed: io::Result<T>) -> io::Result<T> {
    if field.iter().all(|byte| matches!(byte, 0 | b' ')) { Ok(T::default()) } else { parsed }
}

fn has_valid_checksum(header: &Header) -> bool {
    let mut recomputed = header.clone();
    recomputed.set_cksum();
    header.cksum().ok() == recomputed.cksum().ok()
}

fn to_path(mut bytes: Vec<u8>) -> PathBuf {
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    OsString::from_vec(bytes).into()
}

fn check_extension_size(size: u64) -> io::Result<()> {
    if size > MAX_EXTENSION_BYTES {
        return Err(malformed(format!("an entry's headers are larger than {MAX_EXTENSION_BYTES} bytes")));
    }
    Ok(())
}

fn truncated() -> io::Error {
    malformed("truncated, or not a tar archive: it ends in the middle of an entry")
}
