//! Compiles the watcher's hook, which the engine carries inside itself.

use std::error::Error;
use std::path::{Path, PathBuf};

const SOURCES: &str = "state forward paths reads listings writes programs loader network";

/// Without the C library at the link, no symbol gets a version, and the result loads on any glibc.
fn link(inputs: &[PathBuf], options: &[&str], output: &Path) -> Result<(), Box<dyn Error>> {
    let compiler = cc::Build::new().inherit_rustflags(false).try_get_compiler()?;
    let mut command = compiler.to_command();
    command.args(["-shared", "-nostdlib", "-s", "-std=gnu11", "-fvisibility=hidden"]);
    // The hook for `dlopen` rests on these, whatever CFLAGS has.
    command.args(["-O2", "-foptimize-sibling-calls"]);
    command.args([
        "-fno-lto",
        "-fno-sanitize=all",
        "-Wl,-z,relro,-z,noexecstack,--no-as-needed,-Bsymbolic",
    ]);
    if !command.args(options).args(inputs).arg("-o").arg(output).status()?.success() {
        return Err(format!("{command:?} has failed").into());
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=hook");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    // A program need not load the C library. A stand-in makes the hook ask for it by name.
    let (empty, libc) = (out.join("empty.c"), out.join("libc.so"));
    std::fs::write(&empty, "typedef int empty;\n")?;
    link(&[empty], &["-Wl,-soname,libc.so.6"], &libc)?;
    let sources = SOURCES.split(' ').map(|name| PathBuf::from(format!("hook/{name}.c")));
    link(&Vec::from_iter(sources.chain([libc])), &[], &out.join("hook.so"))
}
