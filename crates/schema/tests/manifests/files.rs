//! Files, directories and pipes.

use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use minke_schema::read;

use crate::pod;

fn named(name: &str) -> String {
    pod("", "").replace("name: p", &format!("name: {name}"))
}

fn names(paths: &[PathBuf]) -> Vec<String> {
    read(paths).unwrap().pods.into_iter().flat_map(|pod| pod.object.metadata.name).collect()
}

#[test]
fn a_directory_gives_its_own_manifests_in_order() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("sub.yaml")).unwrap();
    for (file, name) in
        [("c.json", "c"), ("a.yaml", "a"), ("b.yml", "b"), ("d.txt", "d"), ("._a.yaml", "e"), ("sub.yaml/f.yaml", "f")]
    {
        fs::write(directory.path().join(file), named(name)).unwrap();
    }
    assert_eq!(names(&[directory.path().join("d.txt"), directory.path().into()]), ["d", "a", "b", "c"]);
}

#[test]
fn a_pipe_is_read_to_its_end() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(named("piped").as_bytes()).unwrap();
    drop(writer);
    assert_eq!(names(&[format!("/dev/fd/{}", reader.as_raw_fd()).into()]), ["piped"]);
}

#[test]
fn problems_in_several_files_are_reported_together() {
    let directory = tempfile::tempdir().unwrap();
    let paths = ["a.yaml", "b.yaml", "missing", "empty", "/dev/zero"].map(|name| directory.path().join(name));
    fs::write(&paths[0], named("same")).unwrap();
    fs::write(&paths[1], format!("{}---\n{}", named("same, namespace: other"), named("same"))).unwrap();
    fs::create_dir(&paths[3]).unwrap();
    let message = read(&paths).unwrap_err().to_string().replace(&format!("{}/", directory.path().display()), "");
    let expected = [
        "b.yaml:10:12: metadata.name: duplicate name: Pod \"same\" is already defined at a.yaml:1",
        "missing: cannot read it: No such file or directory (os error 2)",
        "empty: this directory has no .yaml, .yml or .json file (subdirectories are not searched)",
        "/dev/zero: too large: the input is over the limit of 16 MiB in all",
    ];
    assert_eq!(message.lines().collect::<Vec<_>>(), expected);
}
