//! Gives Cargo the linker, the sysroot and the C compilers that the dependencies are built with.

use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::{Result, Sha256, error, files, process};
use underpin_engine::runner::pins_prefix_map;
use underpin_engine::toolchain::{Compiler, Language, Toolchain};

use crate::workspace::{UsersSetting, Workspace, target_variable};

/// Where the scripts lie, in Cargo's target folder.
pub(crate) const SCRIPTS: &str = "third_party/compilers";

/// The variables for Cargo. There are none when its own defaults are right, so that it shares its work with plain Cargo.
pub(crate) fn variables(
    workspace: &Workspace<'_>,
    toolchain: &Toolchain,
) -> Result<Vec<(String, PathBuf)>> {
    let (Workspace { host, cargo, target, .. }, Toolchain { programs, setup, pins, .. }) =
        (workspace, toolchain);
    let is_default = programs.cc().arguments.is_empty()
        && host
            .find("cc")
            .is_some_and(|cc| cc.canonicalize().ok() == programs.cc().program.canonicalize().ok());
    if is_default && setup.toolchain_file.is_none() {
        return Ok(Vec::new());
    }
    check_standard_library(workspace)?;
    pins.iter().try_for_each(|pins| pins.install(&workspace.fetcher()))?;
    let file = setup.toolchain_file.clone().unwrap_or_default();
    let compile_flags = |language| file.compile_flags.get(&language).cloned().unwrap_or_default();
    let with = |compiler: &Compiler, flags: &[String]| {
        script(workspace, "", &compiler.program, &[&compiler.arguments[..], flags].concat())
    };
    // A pinned linker does not see what the libraries need from elsewhere: an SDK of the host, or a sanitizer's runtime.
    // The crates share each runtime that the prefix has. Any other copy of the C++ runtime stays private.
    let mut lenient = Vec::new();
    if let Some(pins) = pins {
        lenient
            .push("-Wl,--build-id,--allow-shlib-undefined,--exclude-libs,libstdc++.a".to_owned());
        lenient.extend(
            pins.runtimes().link_flags(|file| workspace.prefix.join("lib").join(file).exists()),
        );
    }
    let runpath = super::linker::runpath_lines(workspace)?;
    let linker = match cargo.setting(host, *target, "linker") {
        UsersSetting::Nothing => {
            let Compiler { program, arguments } = programs.cc();
            let arguments =
                [&arguments[..], &compile_flags(Language::C), &file.ldflags, &lenient].concat();
            Some(script(workspace, &runpath, program, &arguments)?)
        }
        UsersSetting::Program(own) if setup.sysroot.is_some() => {
            Some(script(workspace, &runpath, &own, &setup.sysroot_flags(*target))?)
        }
        _ => {
            if toolchain.sysroot().is_some() {
                workspace.reporter.warn(format!("Cargo's settings name a linker for {target}, so the crates are not linked against the toolchain's glibc"));
            }
            None
        }
    };
    let mut variables =
        Vec::from_iter(linker.map(|linker| (target_variable(*target, "linker"), linker)));

    let mut tools = vec![("AR", toolchain.archiver().to_owned())];
    for (language, compiler) in &programs.compilers {
        let mut flags = compile_flags(*language);
        flags.extend(pins.as_deref().map(pins_prefix_map));
        tools.push((language.row().variable, with(compiler, &flags)?));
    }
    for (name, program) in tools {
        // The `cc` crate reads these. Without pins, the compiler that the user has set is the toolchain's.
        let specific = format!("{name}_{target}");
        if pins.is_none()
            || host.variable(&specific).or(host.variable(&specific.replace('-', "_"))).is_none()
        {
            variables.push((specific, program));
        }
    }
    Ok(variables)
}

/// Cargo takes a linker without arguments, and links again only if its path changes.
fn script(
    workspace: &Workspace<'_>,
    first_lines: &str,
    program: &Path,
    arguments: &[String],
) -> Result<PathBuf> {
    if arguments.is_empty() && first_lines.is_empty() {
        return Ok(program.to_owned());
    }
    let words = [&program.display().to_string()]
        .into_iter()
        .chain(arguments)
        .map(|word| process::quote(word))
        .collect::<Vec<String>>();
    let text = format!("#!/bin/sh\n{first_lines}exec {} \"$@\"\n", words.join(" "));
    let file = workspace
        .cargo
        .target_dir
        .join(SCRIPTS)
        .join(Sha256::of(&text).short())
        .join(files::name_of(program));
    if !fs_err::metadata(&file).is_ok_and(|found| files::is_executable(&found)) {
        files::replace(&file, text.as_bytes())?;
        files::set_mode(&file, true)?;
    }
    Ok(file)
}

fn rustc(workspace: &Workspace<'_>) -> Command {
    let mut rustc = Command::new(workspace.host.variable("RUSTC").unwrap_or("rustc".as_ref()));
    rustc.current_dir(&workspace.cargo.root);
    rustc
}

pub(crate) fn rustc_version(workspace: &Workspace<'_>) -> Result<String> {
    process::text(rustc(workspace).arg("--version"))
}

fn check_standard_library(workspace: &Workspace<'_>) -> Result<()> {
    let target = workspace.target;
    let mut rustc = rustc(workspace);
    rustc.arg("--print=target-libdir").arg(format!("--target={target}"));
    if !target.is_cross() || Path::new(&process::text(&mut rustc)?).is_dir() {
        return Ok(());
    }
    Err(error!("Rust's standard library for {target} is not installed")
        .hint(format!("run `rustup target add {target}`")))
}
