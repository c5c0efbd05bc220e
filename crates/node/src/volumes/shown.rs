//! What a volume shows that an earlier process wrote. Containers can only read such a volume.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use minke_volumes::Files;

/// The link to the newest version, and that version.
const HIDDEN_ENTRIES: usize = 2;

/// Whether it has these files and no other, and no write of it was cut short. It blocks.
pub(super) fn has_exactly(volume: &Path, files: &Files) -> bool {
    let top_level: BTreeSet<_> = files.keys().filter_map(|path| Path::new(path).components().next()).collect();
    fs::read_dir(volume).is_ok_and(|entries| entries.count() == top_level.len() + HIDDEN_ENTRIES)
        && count_files(&volume.join("..data")) == files.len()
        && files.iter().all(|(path, file)| fs::read(volume.join(path)).is_ok_and(|content| content == file.content))
}

fn count_files(directory: &Path) -> usize {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .map(|entry| if entry.file_type().is_ok_and(|it| it.is_dir()) { count_files(&entry.path()) } else { 1 })
        .sum()
}
