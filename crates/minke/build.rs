//! How the binary is linked. It is here and not in a cargo configuration, which `cargo install` would not read.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Functions in the order of their first calls, in groups. `scripts/order-code` writes it.
const CALL_ORDER: &str = "call-order.txt";
/// Before all that is listed come the linker's stubs, assembly, and the code that depends on which keys a cluster has and
/// on how an image was compressed.
const SCRIPT_HEAD: &str = "\
SECTIONS { .init : { KEEP(*(.init)) } .plt : { *(.plt) } } INSERT BEFORE .text;
OVERWRITE_SECTIONS { .text : {
*(.text .text.*_ZN4ring* .text.*$LT$ring..* .text.ring_core_* .text.*rustls..crypto..ring..* .text._ZN7zlib_rs7inflate*)
";

type Fallible<T> = Result<T, Box<dyn Error>>;

fn main() -> Fallible<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "gnu") && library("libgcc_eh.a").is_some() {
        // The standard library's unwinder is otherwise libgcc_s.so, which is no part of glibc. The whole archive is
        // taken because it is linked before the standard library, when nothing has asked for it yet.
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
    }
    if env::var("PROFILE")? == "release" {
        println!("cargo::rerun-if-changed={CALL_ORDER}");
        let out = PathBuf::from(env::var("OUT_DIR")?);
        lay_out_code(&out)?;
        pack_relocations(&out)?;
    }
    Ok(())
}

/// As the C compiler that links the binary finds it.
fn library(name: &str) -> Option<PathBuf> {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    let answer = Command::new(linker).arg(format!("-print-file-name={name}")).output().ok()?;
    Some(PathBuf::from(String::from_utf8_lossy(&answer.stdout).trim())).filter(|path| path.is_absolute())
}

/// Keeps one copy of identical functions, and puts those that run together side by side. The kernel reads and maps code
/// in large pieces, so otherwise a daemon that runs a quarter of the binary holds nearly all of it.
fn lay_out_code(out: &Path) -> Fallible<()> {
    let order = fs::read_to_string(CALL_ORDER)?;
    let is_entry = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let groups = Vec::from_iter(order.split("\n\n").map(|group| Vec::from_iter(group.lines().filter(is_entry))));
    let listed = groups.concat();
    let rule = |names: BTreeSet<String>| String::from_iter(names.iter().map(|name| format!(".text.{name}\n")));

    let mut script = format!("{SCRIPT_HEAD}*({})\n", rule(listed.iter().map(ToString::to_string).collect()));
    // A symbol's hash holds only for one compiler and one set of dependencies. By its name alone a function is still
    // put in its group, along with the other instances of the same generic.
    for group in groups.iter().filter(|group| !group.is_empty()) {
        script += &format!("*({})\n", rule(group.iter().map(|section| without_hash(section)).collect()));
    }
    script += "*(.text.*) } }\n";
    let symbols = Vec::from_iter(listed.iter().map(|section| section.trim_start_matches("unlikely.")));

    let (script_file, symbols_file) = (out.join("groups.ld"), out.join("symbols.txt"));
    fs::write(&script_file, script)?;
    fs::write(&symbols_file, symbols.join("\n"))?;
    let script = format!("--script={}", script_file.display());
    let symbols = format!("--symbol-ordering-file={}", symbols_file.display());
    let options = ["--icf=all", &script, &symbols, "--no-warn-symbol-ordering"];
    match link_empty_program(&options, out)? {
        Some(_) => pass_to_linker(&options),
        None => {
            println!("cargo::warning=minke is smaller and takes less memory with RUSTFLAGS=-Clink-arg=-fuse-ld=lld")
        }
    }
    Ok(())
}

fn without_hash(section: &str) -> String {
    match section.rsplit_once("17h").filter(|(_, hash)| hash.as_bytes().get(16) == Some(&b'E')) {
        Some((name, _)) => format!("{name}17h*"),
        None => section.into(),
    }
}

/// It saves 1 MB, which every start would read. It needs glibc 2.36: both the one that is linked, and this
/// machine's, which running a program shows.
fn pack_relocations(out: &Path) -> Fallible<()> {
    let options = ["-zpack-relative-relocs", "--fatal-warnings"];
    let runs = |program| Command::new(program).output().is_ok_and(|output| output.status.success());
    let libc = library("libc.so.6").and_then(|path| fs::read(path).ok()).unwrap_or_default();
    let is_known_to_libc = String::from_utf8_lossy(&libc).contains("GLIBC_ABI_DT_RELR");
    if is_known_to_libc && link_empty_program(&options, out)?.is_some_and(runs) {
        pass_to_linker(&options[..1]);
    }
    Ok(())
}

fn pass_to_linker(options: &[&str]) {
    for option in options {
        println!("cargo::rustc-link-arg-bins=-Xlinker\ncargo::rustc-link-arg-bins={option}");
    }
}

/// It is built as minke will be. `None` if the linker refuses the options.
fn link_empty_program(options: &[&str], out: &Path) -> Fallible<Option<PathBuf>> {
    let (source, program) = (out.join("empty.rs"), out.join("empty"));
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.arg(source).arg("-o").arg(&program).args(["--target", &env::var("TARGET")?]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(options.iter().flat_map(|option| ["-Clink-arg=-Xlinker".into(), format!("-Clink-arg={option}")]));
    Ok(rustc.output()?.status.success().then_some(program))
}
