//! Files with holes, in the four forms that GNU tar has had for them.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use tar::{GnuExtSparseHeader, GnuSparseHeader, Header};

use super::pax::{Records, decimal};
use super::{Archive, BLOCK, check_extension_size};
use crate::error::malformed;

pub(crate) struct Sparse {
    size: u64,
    /// The offset and the length of each run of data, in turn. The entry's content is the runs, end to end.
    map: Vec<u64>,
}

impl Sparse {
    /// Reads the map of the entry that `header` starts, if it has one.
    pub(super) fn read(
        archive: &mut Archive<impl Read>,
        header: &Header,
        records: &Records,
    ) -> io::Result<Option<Self>> {
        let pax_size = records.number("GNU.sparse.realsize")?.or(records.number("GNU.sparse.size")?);
        let (size, map) = match (header.as_gnu().filter(|_| header.entry_type().is_gnu_sparse()), pax_size) {
            (Some(gnu), _) => (gnu.real_size()?, map_in_headers(archive, &gnu.sparse, gnu.is_extended())?),
            (None, Some(size)) if records.get("GNU.sparse.major") == Some(b"1") => (size, map_in_content(archive)?),
            (None, Some(size)) => (size, map_in_records(records)?),
            (None, None) if header.entry_type().is_gnu_sparse() => return Err(invalid()),
            (None, None) => return Ok(None),
        };
        let (runs, []) = map.as_chunks() else { return Err(invalid()) };
        let (mut end, mut data) = (0, 0);
        for &[offset, length] in runs {
            end = offset.checked_add(length).filter(|&next| offset >= end && next <= size).ok_or_else(invalid)?;
            data += length;
        }
        if data == archive.unread { Ok(Some(Self { size, map })) } else { Err(invalid()) }
    }

    pub(crate) fn write(&self, archive: &mut Archive<impl Read>, file: &mut File) -> io::Result<()> {
        for &[offset, length] in self.map.as_chunks().0 {
            file.seek(SeekFrom::Start(offset))?;
            archive.copy_to(file, length)?;
        }
        file.set_len(self.size)
    }
}

fn map_in_headers(archive: &mut Archive<impl Read>, first: &[GnuSparseHeader], mut more: bool) -> io::Result<Vec<u64>> {
    let numbers = |runs: &[GnuSparseHeader]| {
        let used = runs.iter().filter(|run| !run.is_empty());
        used.flat_map(|run| [run.offset(), run.length()]).collect::<io::Result<Vec<_>>>()
    };
    let (mut map, mut size) = (numbers(first)?, 0);
    while more {
        size += BLOCK;
        check_extension_size(size)?;
        let mut extension = GnuExtSparseHeader::new();
        archive.block(extension.as_mut_bytes())?;
        map.extend(numbers(extension.sparse())?);
        more = extension.is_extended();
    }
    Ok(map)
}

fn map_in_records(records: &Records) -> io::Result<Vec<u64>> {
    if let Some(map) = records.get("GNU.sparse.map") {
        return map.split(|&byte| byte == b',').map(decimal).collect();
    }
    let runs = records.all("GNU.sparse.offset").zip(records.all("GNU.sparse.numbytes"));
    runs.flat_map(|(offset, length)| [offset, length]).map(decimal).collect()
}

/// The content starts with the count of runs and then the map, a number to a line, padded to whole blocks.
fn map_in_content(archive: &mut Archive<impl Read>) -> io::Result<Vec<u64>> {
    let mut size = 0;
    let mut line = || {
        let (mut digits, mut byte) = (Vec::new(), [0]);
        loop {
            size += 1;
            check_extension_size(size)?;
            archive.copy_to(&mut &mut byte[..], 1)?;
            match byte {
                [b'\n'] => return decimal(&digits),
                [digit] => digits.push(digit),
            }
        }
    };
    let map = (0..line()?.saturating_mul(2)).map(|_| line()).collect::<io::Result<_>>()?;
    archive.copy_to(&mut io::sink(), size.wrapping_neg() % BLOCK)?;
    Ok(map)
}

fn invalid() -> io::Error {
    malformed("corrupt: the map of a sparse file is invalid")
}
