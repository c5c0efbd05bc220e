//! How the binary is linked. It is here and not in a cargo configuration, which `cargo install` would not read.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "gnu") && has_library("libgcc_eh.a") {
        // The standard library's unwinder is otherwise libgcc_s.so, which is no part of glibc. The whole archive is
        // taken because it is linked before the standard library, when nothing has asked for it yet.
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
    }
}

/// Whether the C compiler that links the binary can find it.
fn has_library(name: &str) -> bool {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    let answer = Command::new(linker).arg(format!("-print-file-name={name}")).output();
    answer.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_absolute())
}
