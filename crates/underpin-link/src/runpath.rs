//! The RUNPATH that leads to the prefix from every place where Cargo puts a binary.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::cargo;
use crate::location::Location;

pub(crate) fn emit(location: &Location) {
    let list = location.prefix.join(".underpin/runpath");
    cargo::watch(&list);
    let others = fs::read_to_string(list).unwrap_or_default();
    let entries = |start: &Path| {
        let folders = ["lib"].into_iter().chain(others.lines());
        Vec::from_iter(folders.map(|folder| start.join(folder).display().to_string())).join(":")
    };
    let from = |folder: &Path| entries(&Path::new("$ORIGIN").join(way(folder, &location.prefix)));
    let Location { profile, out, prefix, .. } = location;
    // A test or an example lies one level down. In the newer layout, a test lies as deep as OUT_DIR.
    let mut places = vec![profile.join("deps"), fs::canonicalize(out).unwrap_or(out.clone())];
    places.extend(
        location.final_profile.iter().flat_map(|folder| [folder.clone(), folder.join("examples")]),
    );
    let mut all = vec![from(profile), "$ORIGIN/../lib".to_owned()];
    for entry in places.iter().map(|place| from(place)) {
        if !all.contains(&entry) {
            all.push(entry);
        }
    }
    println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags");
    pass("rustc-link-arg", all.join(":"), 1024);
    if cargo::has_binary(&location.package) {
        // `cargo install` copies a program away, and may not even run this script again.
        let is_usable = !prefix.to_string_lossy().contains([':', '$']);
        pass(
            "rustc-link-arg-bins",
            if is_usable { entries(prefix) } else { "$ORIGIN/../lib".to_owned() },
            512,
        );
    }
    if cargo::is_installing() {
        let (prefix, way_out) =
            (prefix.display(), "`cargo xtask package` makes one that stands alone");
        cargo::warn(&match cargo::has_binary(&location.package) {
            true => format!(
                "the installed program loads its libraries from {prefix}, and the system's once that is gone: {way_out}"
            ),
            false => format!(
                "the installed program does not find the libraries in {prefix} unless its own build.rs calls `underpin_link::rpath()`: {way_out}"
            ),
        });
    }
}

/// Pads the entries to a multiple of `step` bytes. `build` and `package` replace them, and then
/// nothing in the binary depends on the length of this machine's paths.
fn pass(instruction: &str, mut entries: String, step: usize) {
    entries += ":$ORIGIN/underpin-padding";
    while !entries.len().is_multiple_of(step) {
        entries.push(if entries.len() % 128 == 64 { '/' } else { '-' });
    }
    // As an argument of its own, so that a comma in a path splits nothing.
    println!("cargo::{instruction}=-Xlinker\ncargo::{instruction}=-rpath={entries}");
}

fn way(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}
