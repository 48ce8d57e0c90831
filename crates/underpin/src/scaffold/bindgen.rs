//! Makes a new -sys crate generate its declarations with bindgen.

use std::path::Path;

use underpin_base::{Changes, Name, Result, files};

use super::toml_file;

const VERSION: &str = "0.72";

const BUILD_SCRIPT: &str = r#"use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let library = underpin_link::link("NAME");
    // A regular expression for the prefix's files, so that the system's declarations stay out.
    let prefix = library.prefix().to_string_lossy();
    let in_prefix = prefix.replace(|c: char| !c.is_alphanumeric(), ".") + "/.*";
    bindgen::Builder::default()
        // Name the headers yourself if you need others.
        .headers(library.headers().iter().map(|path| path.to_string_lossy()))
        .clang_args(library.header_flags())
        .allowlist_file(in_prefix)
        // Cargo would run what looks like an example in a C comment.
        .generate_comments(false)
        .generate()?
        .write_to_file(Path::new(&std::env::var("OUT_DIR")?).join("bindings.rs"))?;
    Ok(())
}
"#;

const LIBRARY: &str = r#"#![allow(nonstandard_style, unsafe_op_in_unsafe_fn, clippy::all)]

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
"#;

/// `library` is the crate's `src/lib.rs`, which `changes` has just made.
pub(crate) fn add(changes: &mut Changes, library: &Path, dep: &Name) -> Result<()> {
    let folder = files::folder_of(files::folder_of(library));
    toml_file::edit(changes, &folder.join("Cargo.toml"), |package| {
        package["build-dependencies"]["bindgen"] = toml_edit::value(VERSION);
        Ok(())
    })?;
    changes.edit(&folder.join("build.rs"), |_| Ok(BUILD_SCRIPT.replace("NAME", dep.as_str())))?;
    changes.edit(library, |heading| Ok(heading.to_owned() + LIBRARY))
}
