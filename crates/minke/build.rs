//! How the binary is linked. It is here and not in a cargo configuration, which `cargo install` would not read.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// Functions in the order of their first calls, in groups. `scripts/order-code` writes it.
const CALL_ORDER: &str = "call-order.txt";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "gnu") && has_library("libgcc_eh.a") {
        // The standard library's unwinder is otherwise libgcc_s.so, which is no part of glibc. The whole archive is
        // taken because it is linked before the standard library, when nothing has asked for it yet.
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
    }
    if env::var("PROFILE")? == "release" {
        println!("cargo::rerun-if-changed={CALL_ORDER}");
        lay_out_code(&PathBuf::from(env::var("OUT_DIR")?))?;
    }
    Ok(())
}

/// Whether the C compiler that links the binary can find it.
fn has_library(name: &str) -> bool {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    let answer = Command::new(linker).arg(format!("-print-file-name={name}")).output();
    answer.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_absolute())
}

/// Keeps one copy of identical functions, and puts those that run together side by side. The kernel reads and maps code
/// 64 KiB at a time, so otherwise a daemon that runs a quarter of the binary holds nearly all of it.
fn lay_out_code(out: &Path) -> Result<(), Box<dyn Error>> {
    let order = fs::read_to_string(CALL_ORDER)?;
    let groups = Vec::from_iter(
        order
            .split("\n\n")
            .map(|group| Vec::from_iter(group.lines().filter(|line| !line.starts_with('#') && !line.is_empty()))),
    );
    // A symbol's hash holds only for one compiler and one set of dependencies. By its name alone a function is still
    // put in its group, along with the other instances of the same generic.
    let mut script = String::from("OVERWRITE_SECTIONS { .text : {\n");
    for group in groups.iter().filter(|group| !group.is_empty()) {
        let mut patterns = Vec::from_iter(group.iter().map(|section| without_hash(section)));
        patterns.sort_unstable();
        patterns.dedup();
        script += &format!("*(.text.{})\n", patterns.join("\n.text."));
    }
    script += "*(.text .text.*) } }\n";
    let symbols = Vec::from_iter(groups.iter().flatten().map(|section| section.trim_start_matches("unlikely.")));

    let (script_file, symbols_file) = (out.join("groups.ld"), out.join("symbols.txt"));
    fs::write(&script_file, script)?;
    fs::write(&symbols_file, symbols.join("\n"))?;
    let options = [
        "--icf=all".into(),
        format!("--script={}", script_file.display()),
        format!("--symbol-ordering-file={}", symbols_file.display()),
        "--no-warn-symbol-ordering".into(),
    ];
    let arguments = Vec::from_iter(options.iter().flat_map(|option| ["-Xlinker", option]));
    if links_with(&arguments, out)? {
        arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    } else {
        println!("cargo::warning=minke is smaller and takes less memory with RUSTFLAGS=-Clink-arg=-fuse-ld=lld");
    }
    Ok(())
}

fn without_hash(section: &str) -> String {
    match section.rsplit_once("17h").filter(|(_, hash)| hash.as_bytes().get(16) == Some(&b'E')) {
        Some((name, _)) => format!("{name}17h*"),
        None => section.into(),
    }
}

/// Whether an empty program links with these, when it is built as minke will be.
fn links_with(arguments: &[&str], out: &Path) -> Result<bool, Box<dyn Error>> {
    let source = out.join("empty.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.arg(source).arg("--out-dir").arg(out).args(["--target", &env::var("TARGET")?]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    Ok(rustc.stderr(Stdio::null()).status()?.success())
}
