//! Compiles the watcher's hook, which the engine carries inside itself.

use std::error::Error;
use std::path::{Path, PathBuf};

const SOURCES: [&str; 6] = ["state", "paths", "reads", "writes", "programs", "network"];

/// Without the C library at the link, no symbol gets a version, and the result loads on any glibc.
fn link(inputs: &[PathBuf], options: &[&str], output: &Path) -> Result<(), Box<dyn Error>> {
    let compiler = cc::Build::new().opt_level(2).inherit_rustflags(false).try_get_compiler()?;
    let mut command = compiler.to_command();
    command.args(["-shared", "-nostdlib", "-s", "-std=gnu11", "-fvisibility=hidden"]);
    command.args(["-fno-lto", "-fno-sanitize=all", "-Wl,-z,relro,-z,noexecstack,--no-as-needed"]);
    if !command.args(options).args(inputs).arg("-o").arg(output).status()?.success() {
        return Err(format!("{command:?} has failed").into());
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=hook");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    // Before glibc 2.34, `dlsym` is in this library. A stand-in makes the hook ask for it by name.
    let (empty, libdl) = (out.join("empty.c"), out.join("libdl.so"));
    std::fs::write(&empty, "typedef int empty;\n")?;
    link(&[empty], &["-Wl,-soname,libdl.so.2"], &libdl)?;
    let mut inputs = SOURCES.map(|name| PathBuf::from(format!("hook/{name}.c"))).to_vec();
    inputs.push(libdl);
    link(&inputs, &[], &out.join("hook.so"))
}
