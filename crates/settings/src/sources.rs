//! Lays the sources of settings over each other: the file, then each drop-in, then the flags.

mod command_line;
mod file;

use std::path::Path;

pub(crate) use command_line::CommandLine;
use file::Role;

use crate::values::{Values, problem};

pub(crate) fn gather(command_line: CommandLine, values: &mut Values) {
    if let Some(path) = command_line.text("config") {
        file::read(Path::new(path), Role::Main, values);
    }
    if let Some(directory) = command_line.text("config-dir") {
        read_drop_ins(Path::new(directory), values);
    }
    command_line.apply(values);
}

/// In order of name, with the files of a subdirectory where its name falls. Links to directories are not followed.
fn read_drop_ins(directory: &Path, values: &mut Values) {
    let mut entries = match directory.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(entries) => entries,
        Err(error) => return values.problems.push(problem(directory.display(), format!("cannot read it: {error}"))),
    };
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let path = entry.path();
        let extension = path.extension().and_then(|extension| extension.to_str());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            read_drop_ins(&path, values);
        } else if extension == Some("conf") {
            file::read(&path, Role::DropIn, values);
        } else if matches!(extension, Some("yaml" | "yml" | "json")) {
            values.warnings.push(problem(path.display(), "not read: a drop-in's name ends in .conf").to_string());
        }
    }
}
