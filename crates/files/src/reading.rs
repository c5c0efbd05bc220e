//! A whole file, if it is of a sane size. A path can lead to something endless, such as /dev/zero.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub fn read_within(path: impl AsRef<Path>, max_mib: u64) -> io::Result<Vec<u8>> {
    read_open_within(File::open(path)?, max_mib)
}

pub fn read_open_within(file: File, max_mib: u64) -> io::Result<Vec<u8>> {
    let (limit, mut bytes) = (max_mib << 20, Vec::new());
    if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the limit of {max_mib} MiB")));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_be_as_large_as_the_limit_and_no_larger() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(1 << 20).unwrap();
        assert_eq!(read_within(file.path(), 1).unwrap().len(), 1 << 20);
        file.as_file().set_len((1 << 20) + 1).unwrap();
        assert_eq!(read_within(file.path(), 1).unwrap_err().to_string(), "it is over the limit of 1 MiB");
    }
}
