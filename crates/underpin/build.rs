//! Lists the files of `recipes/`, so that they are built into the program.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn list(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { list(&path, found)? } else { found.push(path) }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=recipes");
    let (root, mut files) =
        (Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("recipes"), Vec::new());
    list(&root, &mut files)?;
    files.sort();
    let mut code = "&[".to_owned();
    for file in &files {
        let name = file.strip_prefix(&root)?;
        code += &format!(
            "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/recipes/\", {name:?}))),"
        );
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("recipes.rs"), code + "]")?)
}
