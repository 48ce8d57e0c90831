//! Puts the compiler wrapper on a build's `PATH`, under each name that a project may call a compiler by.

use std::collections::BTreeMap;
use std::path::Path;

use underpin_base::{Error, Host, Result, files, process};

use crate::builder::{BUILD_CC, Work};
use crate::toolchain::{Compiler, KNOWN_LAUNCHERS, Language, Toolchain};
use crate::wrapper::{Role, WrapperSettings};

/// The name under which each compiler is given to a build.
pub(super) fn compiler_names(toolchain: &Toolchain) -> BTreeMap<Language, String> {
    let compilers = &toolchain.programs.compilers;
    let name_of = |compiler: &Compiler| files::name_of(&compiler.program);
    let mut names = BTreeMap::new();
    for (language, compiler) in compilers {
        // The compiler's own name tells a project what it is. A wrapper such as `env` or a script for both tells nothing.
        let name = name_of(compiler);
        let is_telling = process::is_plain(&name)
            && compilers.values().filter(|other| name_of(other) == name).count() == 1
            && ["cc", "++", "clang"].iter().any(|part| name.contains(part));
        let plain = format!("{}-{}", toolchain.target.gnu_triple(), language.row().programs[0]);
        names.insert(*language, if is_telling { name } else { plain });
    }
    names
}

/// The compilers that the watcher can catch by their path.
pub(super) fn known_by_path(toolchain: &Toolchain) -> impl Iterator<Item = &Path> {
    let named = toolchain.programs.compilers.values().zip(compiler_names(toolchain).into_values());
    let known = named.filter(|(compiler, name)| compiler.is_known_by_path(name));
    known.map(|(compiler, _)| compiler.program.as_path())
}

/// A project that is `configurable` knows a cross build, in which it means this machine's compiler by `gcc`.
pub(super) fn roles(
    host: &Host,
    toolchain: &Toolchain,
    configurable: bool,
    epoch: u64,
) -> BTreeMap<String, Role> {
    let (mut roles, mut named) = (BTreeMap::new(), Vec::new());
    for (language, name) in compiler_names(toolchain) {
        let role = Role::Compiler(language, toolchain.programs.compilers[&language].clone());
        let usual = language.row().programs.iter();
        let usual = usual.filter(|name| toolchain.is_clang() || !name.starts_with("clang"));
        named.extend(usual.map(|name| (*name, Some(role.clone()))));
        roles.insert(name, role);
    }
    named.extend([
        ("ld", toolchain.binutil("ld").map(Role::Linker)),
        ("as", toolchain.binutil("as").map(Role::Assembler)),
    ]);
    if !configurable {
        named.extend(
            ["ar", "ranlib", "nm", "objcopy", "objdump"]
                .map(|name| (name, toolchain.binutil(name).map(Role::Alias))),
        );
        named.push(("strip", toolchain.binutil("strip").map(Role::Strip)));
        roles.extend(
            host.find("install").map(|program| ("install".to_owned(), Role::Install(program))),
        );
        roles.extend(host.find("date").map(|date| ("date".to_owned(), Role::Date(date, epoch))));
        roles.extend(host.find("cc").map(|cc| (BUILD_CC.to_owned(), Role::Alias(cc))));
    }
    for name in KNOWN_LAUNCHERS {
        roles.extend(host.find(name).map(|program| (name.to_owned(), Role::NoLauncher(program))));
    }
    let for_root = ["chgrp", "chown", "ldconfig", "mknod", "setcap"];
    roles.extend(for_root.map(|name| (name.to_owned(), Role::Skip)));
    if !configurable || !toolchain.target.is_cross() {
        roles.extend(named.into_iter().filter_map(|(name, role)| Some((name.to_owned(), role?))));
    }
    roles
}

/// `refused` are the needed programs that cannot run, each with the reason.
pub(super) fn install(
    host: &Host,
    work: &Work,
    mut settings: WrapperSettings,
    refused: Vec<(String, String)>,
) -> Result<()> {
    files::remove(&work.bin())?;
    for name in settings.roles.keys().cloned().chain([files::name_of(&work.wrapper())]) {
        files::link(&host.program, &work.bin().join(name))?;
    }
    let (file, needed) = (work.bin().join(WrapperSettings::FILE), work.needs().join("bin"));
    let links = refused.iter().map(|(name, _)| (name.as_str(), &host.program));
    for (name, target) in
        links.chain((!refused.is_empty()).then_some((WrapperSettings::FILE, &file)))
    {
        files::remove(&needed.join(name))?;
        files::link(target, &needed.join(name))?;
    }
    for (name, why) in refused {
        settings.roles.entry(name).or_insert(Role::Refuse(why));
    }
    Ok(fs_err::write(file, serde_json::to_vec(&settings).map_err(Error::new)?)?)
}
