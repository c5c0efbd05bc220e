//! Takes in an archive's files as they come, before it is known what any of them is for.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use tar::EntryType;
use tokio_util::sync::CancellationToken;

use crate::archive::{Archive, Compression, confine};
use crate::digest::Algorithm;
use crate::layer::Spool;
use crate::manifest::MAX_DOCUMENT_BYTES;
use crate::store::Transaction;
use crate::{Error, Progress, Result};

const MAX_MEMBERS: usize = 50_000;
/// The memory that all of an archive's JSON documents and names may take together.
const MAX_KEPT_BYTES: usize = 256 << 20;
const MAX_LINKS: usize = 8;

/// An archive's files, by path.
pub(super) struct Members(HashMap<PathBuf, Member>);

enum Member {
    Document(Vec<u8>),
    /// Anything that is not JSON. Its failure to be a layer matters only if an image says that it is one.
    Layer {
        size: u64,
        spool: Result<Spool>,
    },
    Link(PathBuf),
}

pub(super) struct Layer<'a> {
    pub(super) path: PathBuf,
    pub(super) size: u64,
    pub(super) spool: &'a Spool,
}

impl Members {
    pub(super) fn read(input: impl Read, transaction: &Transaction, progress: &dyn Progress) -> Result<Self> {
        let (compression, input) = Compression::sniff(input)?;
        let mut archive = Archive::new(compression.decode(input)?);
        let (mut members, mut count, mut kept) = (HashMap::new(), 0, 0);
        while let Some(entry) = archive.next_entry()? {
            let confined = |path: &Path| {
                confine(path).ok_or_else(|| Error::Refused(format!("entry {:?} escapes the archive", entry.path)))
            };
            let path = confined(&entry.path)?;
            let member = match entry.kind {
                EntryType::Symlink => Member::Link(confined(&path.with_file_name("").join(&entry.link))?),
                EntryType::Link => Member::Link(confined(&entry.link)?),
                EntryType::Regular => {
                    let mut head = Vec::new();
                    archive.by_ref().take(512).read_to_end(&mut head)?;
                    if is_json(&head) && entry.size <= MAX_DOCUMENT_BYTES {
                        archive.read_to_end(&mut head)?;
                        kept += head.len();
                        Member::Document(head)
                    } else {
                        let content = Cursor::new(head).chain(&mut archive);
                        let content = Reporting { content, progress, number: count, position: 0 };
                        Member::Layer { size: entry.size, spool: content.spool(&path, entry.size, transaction) }
                    }
                }
                _ => continue,
            };
            count += 1;
            kept += entry.path.as_os_str().len() + entry.link.as_os_str().len();
            if count > MAX_MEMBERS || kept > MAX_KEPT_BYTES {
                let limit = MAX_KEPT_BYTES >> 20;
                return Err(Error::Refused(format!("it has more than {MAX_MEMBERS} files or {limit} MiB of JSON")));
            }
            members.insert(path, member);
        }
        Ok(Self(members))
    }

    pub(super) fn has(&self, path: impl AsRef<Path>) -> bool {
        self.get(path.as_ref()).is_ok()
    }

    pub(super) fn document(&self, path: impl AsRef<Path>) -> Result<&[u8]> {
        let (path, limit) = (path.as_ref(), MAX_DOCUMENT_BYTES >> 20);
        match self.get(path)? {
            Member::Document(bytes) => Ok(bytes),
            _ => Err(Error::Refused(format!("{path:?} is not JSON, or is larger than {limit} MiB"))),
        }
    }

    pub(super) fn layer(&self, path: PathBuf) -> Result<Layer<'_>> {
        match self.get(&path)? {
            Member::Layer { size, spool: Ok(spool) } => Ok(Layer { path, size: *size, spool }),
            Member::Layer { spool: Err(error), .. } => Err(error.clone().within(format_args!("layer {path:?}"))),
            _ => Err(Error::Refused(format!("layer {path:?} is not a tar archive"))),
        }
    }

    fn get(&self, path: &Path) -> Result<&Member> {
        let mut member = confine(path).and_then(|path| self.0.get(&path));
        for _ in 0..MAX_LINKS {
            match member {
                Some(Member::Link(target)) => member = self.0.get(target),
                Some(member) => return Ok(member),
                None => break,
            }
        }
        Err(Error::Refused(format!("it lacks {path:?}, so it is truncated or was saved incompletely")))
    }
}

/// A tar header always has a zero byte in it, whatever its first file is called.
fn is_json(head: &[u8]) -> bool {
    matches!(head.trim_ascii_start(), [b'{' | b'[', ..]) && !head.contains(&0)
}

struct Reporting<'a, R> {
    content: R,
    progress: &'a dyn Progress,
    number: usize,
    position: u64,
}

impl<R: Read> Reporting<'_, R> {
    fn spool(mut self, path: &Path, size: u64, transaction: &Transaction) -> Result<Spool> {
        let name = path.strip_prefix("blobs").ok().and(path.file_name()).unwrap_or(path.as_os_str());
        // Old archives have one of these beside each layer, and it deserves no progress bar.
        if path.ends_with("VERSION") {
            return Err(Error::Refused("it is not a tar archive".into()));
        }
        let name: String = name.to_string_lossy().escape_debug().take(12).collect();
        self.progress.started(self.number, &name, size);
        let algorithm = if path.starts_with("blobs/sha512") { Algorithm::Sha512 } else { Algorithm::Sha256 };
        let directory = transaction.spool_path(self.number);
        let spool = Spool::read(&mut self, directory, [algorithm, Algorithm::Sha256], &CancellationToken::new());
        self.progress.finished(self.number);
        spool
    }
}

impl<R: Read> Read for Reporting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.position += count as u64;
        self.progress.advanced(self.number, self.position);
        Ok(count)
    }
}
