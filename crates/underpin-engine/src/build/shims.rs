//! Puts the compiler wrapper on a build's `PATH`, under each name that a project may call a compiler by.

use std::collections::BTreeMap;
use std::path::Path;

use underpin_base::{Error, Host, Result, files, process};

use crate::builder::{BUILD_CC, Work};
use crate::toolchain::{Programs, Toolchain};
use crate::wrapper::{Role, WrapperSettings};

/// The names under which the C and the C++ compiler are given to a build.
pub(super) fn compiler_names(toolchain: &Toolchain) -> [Option<String>; 2] {
    let Programs { cc, cxx, .. } = &toolchain.programs;
    let [c_name, cxx_name] = [Some(cc), cxx.as_ref()]
        .map(|compiler| compiler.map(|compiler| files::name_of(&compiler.program)));
    // The compiler's own name tells a project what it is. A wrapper such as `env` or a script for both tells nothing.
    let is_telling = |name: &String| {
        process::is_plain(name)
            && c_name != cxx_name
            && ["cc", "++", "clang"].iter().any(|part| name.contains(part))
    };
    let choose = |name: &Option<String>, plain: &str| {
        name.as_ref().map(|name| {
            if is_telling(name) {
                name.clone()
            } else {
                format!("{}-{plain}", toolchain.target.gnu_triple())
            }
        })
    };
    [choose(&c_name, "cc"), choose(&cxx_name, "c++")]
}

/// The C and the C++ compiler's program, where the watcher can catch it by its path.
pub(super) fn known_by_path(toolchain: &Toolchain) -> [Option<&Path>; 2] {
    let (Programs { cc, cxx, .. }, [c_name, cxx_name]) =
        (&toolchain.programs, compiler_names(toolchain));
    [Some(cc).zip(c_name), cxx.as_ref().zip(cxx_name)].map(|named| {
        let (compiler, name) = named?;
        compiler.is_known_by_path(&name).then_some(compiler.program.as_path())
    })
}

/// A project that is `configurable` knows a cross build, in which it means this machine's compiler by `gcc`.
pub(super) fn roles(
    host: &Host,
    toolchain: &Toolchain,
    configurable: bool,
    epoch: u64,
) -> BTreeMap<String, Role> {
    let Programs { cc, cxx, .. } = &toolchain.programs;
    let (c, cxx) = (Some(Role::C(cc.clone())), cxx.clone().map(Role::Cxx));
    let [c_name, cxx_name] = compiler_names(toolchain);
    let mut roles = BTreeMap::from_iter(
        [c_name.zip(c.clone()), cxx_name.zip(cxx.clone())].into_iter().flatten(),
    );
    let mut named =
        vec![("cc", c.clone()), ("gcc", c.clone()), ("c++", cxx.clone()), ("g++", cxx.clone())];
    named.extend([("clang", c), ("clang++", cxx)].into_iter().filter(|_| toolchain.is_clang()));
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
