//! From a finished build to the tree that the store keeps: picked, linked, stripped and relocatable.

mod binaries;
mod libraries;
mod linkage;
mod links;
mod pick;
mod reach;
mod runtimes;
mod screen;
mod strip;
mod thin;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use underpin_base::elf::is_shared_library;
use underpin_base::symbols::{Symbols, copied_variable};
use underpin_base::{Elf, Error, Name, Result, Task, dynamic, files, listing, runpath};

use self::binaries::Binary;
pub use self::pick::licences;
pub use self::screen::screen;
pub use self::strip::{debug_path, strip};
use crate::audit::{Makeup, Objects};
use crate::builder::{Work, relocate};
use crate::manifest::Rule;
use crate::manifest::builders::LibraryKind;
use crate::plan::{Compile, Unit};
use crate::runner::Built;
use crate::store::{Artifact, Compiled, EntryFolder, METADATA, Output};
use crate::wrapper::Link;

/// Makes the entry's tree, and puts the debug information beside it.
pub fn stage(
    unit: &Unit,
    recipe: &Compile,
    built: &Built,
    needs: &[(&Name, &Artifact)],
    entry: &EntryFolder,
    task: &Task<'_>,
) -> Result<Artifact> {
    let (Unit { dep, toolchain, .. }, work, tree) = (unit, &built.work, &entry.tree());
    fs_err::create_dir_all(tree)?;
    let plugins = pick::into(tree, dep, &recipe.install, built, task)?;
    if let Some((path, text)) = &recipe.options_header {
        files::replace(&tree.join("include").join(path), text.as_bytes())?;
    }
    thin::make_whole(tree, work, toolchain)?;
    screen(tree, Some(&work.source()))?;
    let mut binaries = binaries::read(tree)?;
    binaries.retain(|path, binary| !binary.elf.is_data(path, toolchain.target));
    links::restore(tree, &work.installed(), &mut binaries)?;
    links::derive(tree, &plugins, &mut binaries)?;
    if let Some(wanted) = built.linkage {
        linkage::remove_twins(tree, wanted, &mut binaries)?;
    }
    links::expose_multiarch(tree, &toolchain.target.gnu_triple())?;
    links::alias(tree, &recipe.install.aliases)?;

    let objects = Objects::read(work, &built.seen.links)?;
    let listing = files::list(tree, |_| false)?;
    // The libraries that this dependency and its needs offer, wherever they lie.
    let mut offered = listing.clone();
    for (_, need) in needs {
        offered.extend(need.output.files.keys().cloned());
        if let Some(sdk) = &need.output.sdk {
            let places = sdk
                .lib_dirs
                .iter()
                .flat_map(|folder| sdk.names.iter().map(move |name| folder.join(name)));
            offered.extend(places.filter(|place| work.needs().join(place).exists()));
        }
    }
    let of_needs = needs.iter().flat_map(|(_, need)| need.output.files.keys());
    let of_needs = of_needs.filter(|path| path.extension() == Some("a".as_ref()));
    let of_needs = Vec::from_iter(of_needs.map(|path| work.needs().join(path)));
    let (mut compiled, mut interfaces) = (BTreeMap::new(), BTreeMap::new());
    for path in &listing {
        let file = tree.join(path);
        if path.to_str().is_none() || path.starts_with(METADATA) {
            return Err(Error::new(format!(
                "{} cannot be installed under that name",
                path.display()
            )));
        }
        if file.is_symlink() {
            continue;
        }
        // The target's tools cannot read another machine's code. The audit reports it.
        let for_target = |binary: &&mut Binary| binary.elf.machine == toolchain.target.arch.machine;
        let Some(Binary { elf, symbols }) = binaries.get_mut(path).filter(for_target) else {
            relocate::file(tree, path, work)?;
            relocate::forget_needs(&file)?;
            continue;
        };
        refuse_stub(path, elf, work, needs)?;
        let links = Vec::from_iter(
            built.seen.links.iter().filter(|link| elf.is_linked() && link.has_made(&file, elf)),
        );
        let makeup = Makeup::new(&file, elf, symbols, &links, work)?;
        let inputs = links.iter().flat_map(|link| &link.inputs);
        let archives =
            inputs.filter_map(|input| built.seen.host_code.get(input).cloned()).collect();
        if let Some((source, compiler)) =
            objects.by_stranger(&makeup).filter(|_| toolchain.pins.is_some())
        {
            return Err(Error::new(format!(
                "{} has code from the host's {}, and the toolchain is pinned",
                path.display(),
                compiler.display()
            ))
            .detail(format!("that compiler was run on {}", source.display()))
            .hint("make the project use `$CC` and `$CXX`, with one of its options or a patch"));
        }
        let state = copied_state(&file, symbols, &links, work)?;
        compiled.insert(
            path.clone(),
            Compiled { archives, state, ..objects.within(&makeup, &of_needs)? },
        );
        let wanted = reach::Reach { dep, built, tree, offered: &offered }.runpath(path, elf);
        if !dep.policy.waives(Rule::Stripped) {
            strip(toolchain, &file, elf, &entry.debug())?;
        }
        if elf.is_linked() {
            runpath::set(&file, elf, &wanted)?;
        }
        relocate::forget_needs(&file)?;
        files::set_mode(&file, elf.is_linked())?;
        if elf.is_linked() && is_shared_library(path) {
            interfaces.insert(path.clone(), dynamic::interface(&file, &fs_err::read(&file)?, elf)?);
        }
    }
    let mut files = listing::scan(tree)?;
    let (libraries, mut runtime) = libraries::of(tree, unit, recipe, &files, &binaries)?;
    let usage =
        usage::Package { unit, tree, files: &files, libraries: &libraries }.usage(recipe, work)?;
    let mut compiler_runtimes = BTreeMap::new();
    if let Some(pins) = &toolchain.pins {
        compiler_runtimes = runtimes::add(tree, pins, &binaries, &mut runtime)?;
    }
    if !compiler_runtimes.is_empty() {
        let before = std::mem::replace(&mut files, listing::scan(tree)?);
        let added =
            files.keys().filter(|path| path.starts_with("lib") && !before.contains_key(*path));
        compiled.extend(
            added.map(|path| (path.clone(), Compiled { prebuilt: true, ..Compiled::default() })),
        );
    }
    // A manifest that picks its libraries by name, or sets the project's own switch, knows their kind.
    let unchosen = recipe.install.libs.is_empty() && !recipe.builders[0].sets_linkage();
    if let Some(wanted) = recipe.linkage.or(unchosen.then_some(LibraryKind::Shared)) {
        linkage::report(&libraries, wanted, recipe.linkage.is_some(), task);
    }
    Ok(entry.artifact(Output {
        files,
        libraries,
        runtime,
        usage,
        compiler_runtimes,
        sdk: None,
        compiled,
        builder: Some(built.builder.clone()),
        options: built.options.clone(),
        hidden: built.seen.hidden.clone(),
        unwatched: built.seen.unwatched.clone(),
        interfaces,
        reads: Some(built.seen.reads.clone()),
    }))
}

/// Such a copy would be loaded in the place of the target system's driver.
fn refuse_stub(path: &Path, elf: &Elf, work: &Work, needs: &[(&Name, &Artifact)]) -> Result<()> {
    for (name, need) in needs {
        let stub = need
            .output
            .sdk
            .as_ref()
            .zip(elf.soname.as_ref())
            .and_then(|(sdk, soname)| sdk.stubs.get(soname));
        if let Some(stub) = stub
            && Elf::open(&work.needs().join(stub))?
                .is_some_and(|stub| stub.build_id == elf.build_id)
        {
            return Err(Error::new(format!(
                "{} is the stub that {name} has for a driver's library",
                path.display()
            ))
            .hint("patch the project not to install it, or name the wanted files in `install`"));
        }
    }
    Ok(())
}

/// The static libraries of the needs whose variables a shared library has its own copy of, each with one of them.
fn copied_state(
    file: &Path,
    symbols: &Symbols,
    links: &[&Link],
    work: &Work,
) -> Result<BTreeMap<String, String>> {
    let mut state = BTreeMap::new();
    if !is_shared_library(file) {
        return Ok(state);
    }
    for input in BTreeSet::from_iter(links.iter().flat_map(|link| &link.inputs)) {
        let input = files::normalise(input);
        // A vendor's static runtime is made to be linked into each library.
        let is_built =
            input.starts_with(work.needs()) && !input.starts_with(work.needs().join(METADATA));
        if is_built
            && input.extension() == Some("a".as_ref())
            && let Some(variable) = copied_variable(&input, symbols)?
        {
            state.insert(files::name_of(&input), variable);
        }
    }
    Ok(state)
}
