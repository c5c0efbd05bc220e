//! Takes the fields' descriptions from k8s-openapi's source, which cargo has unpacked, and compresses them.
//!
//! Having that crate give them would mean compiling it a second time, with its `schemars` feature.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use flate2::Compression;
use flate2::write::DeflateEncoder;

const TABLE: &str = "../fields/table.txt";
const OVERRIDE: &str = "MINKE_K8S_OPENAPI_SOURCE";

fn find_source() -> Option<PathBuf> {
    if let Some(given) = env::var_os(OVERRIDE) {
        return Some(given.into());
    }
    let version = env::vars_os().find_map(|(name, _)| {
        Some(name.to_str()?.strip_prefix("DEP_K8S_OPENAPI_")?.strip_suffix("_VERSION")?.to_owned())
    })?;
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")))?;
    let registries = fs::read_dir(home.join("registry/src")).ok()?.flatten();
    registries.map(|registry| registry.path().join(format!("k8s-openapi-{version}"))).find(|path| path.is_dir())
}

fn find_files(path: &Path, files: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        files.insert(path.into());
        return Ok(());
    }
    fs::read_dir(path)?.try_for_each(|entry| find_files(&entry?.path(), files))
}

/// The rest of a Rust string literal whose opening quote has been read.
fn literal(source: &str) -> String {
    let (mut text, mut rest) = (String::new(), source.chars());
    while let Some(next) = rest.next().filter(|next| *next != '"') {
        text.extend(match if next == '\\' { rest.next() } else { None } {
            None => Some(next),
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('t') => Some('\t'),
            Some('u') => {
                let digits: String = rest.by_ref().skip(1).take_while(|digit| *digit != '}').collect();
                u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
            }
            itself => itself,
        });
    }
    text
}

/// Adds the type that a file defines, if the table has its package, in the form that `src/descriptions.rs` reads.
fn add_type(source: &str, table: &str, packed: &mut String) {
    let Some((_, schema)) = source.split_once("fn schema_name()") else { return };
    let name = literal(schema.split_once('"').unwrap_or_default().1);
    if !table.contains(&format!("package {} ", name.rsplit_once('.').unwrap_or_default().0)) {
        return;
    }
    let mut field = String::new();
    packed.push_str(&name);
    for line in schema.lines() {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim_start());
        let description = line
            .strip_prefix("\"description\": \"")
            .or_else(|| line.strip_prefix("schema_obj.ensure_object().insert(\"description\".into(), \""));
        match (indent, description) {
            (12 | 20, Some(text)) => packed.extend(["\0", &field, "\0", &literal(text)]),
            (16, None) if line.starts_with('"') => field = literal(&line[1..]),
            _ => {}
        }
    }
    packed.push('\u{1}');
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={TABLE}\ncargo::rerun-if-changed=src\ncargo::rerun-if-env-changed={OVERRIDE}");
    let table = fs::read_to_string(TABLE)?;
    let (mut theirs, mut ours, mut packed) = (BTreeSet::new(), BTreeSet::new(), String::new());
    match find_source() {
        Some(source) => find_files(&source.join("src/v1_34"), &mut theirs)?,
        None => println!(
            "cargo::warning=`kubectl explain` will have no descriptions; set {OVERRIDE} to k8s-openapi's folder"
        ),
    }
    for file in theirs {
        add_type(&fs::read_to_string(file)?, &table, &mut packed);
    }
    let target = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("descriptions.deflate");
    let mut encoder = DeflateEncoder::new(fs::File::create(target)?, Compression::best());
    encoder.write_all(packed.as_bytes())?;
    encoder.finish()?;

    // Clients keep a document for as long as its hash stays the same, so that has to cover all that goes into it.
    let mut digest = DefaultHasher::new();
    (table, packed).hash(&mut digest);
    find_files(Path::new("src"), &mut ours)?;
    for file in ours {
        fs::read(file)?.hash(&mut digest);
    }
    println!("cargo::rustc-env=SOURCE_DIGEST={:x}", digest.finish());
    Ok(())
}
