//! Writes a .pc file that finds the package from its own place.

use std::path::Path;

use underpin_base::files;

use super::description::Description;

/// For a file two folders below the package's root.
pub(super) fn describe(described: &Description<'_>) -> String {
    let (mut includes, mut folders, mut links) = (Vec::new(), Vec::new(), Vec::new());
    for library in described.linked() {
        includes.extend(library.includes.iter().map(|folder| flag("-I", folder)));
        folders.push(flag("-L", files::folder_of(&library.file)));
        links.push(if library.has_plain_name {
            format!("-l{}", escape(&library.name))
        } else {
            format!("-l:{}", escape(&files::name_of(&library.file)))
        });
    }
    // Not `Libs.private`: where a library is only static, every link needs these.
    for library in described.linked() {
        links.extend(library.then_files.iter().map(|file| flag("", file)));
        links.extend(library.then_system.iter().map(|name| format!("-l{name}")));
    }
    for flags in [&mut includes, &mut folders] {
        flags.sort();
        flags.dedup();
    }
    for flag in described.linked().flat_map(|library| &library.flags) {
        let flag = escape(flag).replace("${", "$${");
        includes.extend((!includes.contains(&flag)).then_some(flag));
    }
    format!(
        "prefix=${{pcfiledir}}/../..\n\nName: {name}\nDescription: The libraries of {name}\nVersion: {}\nCflags: {}\nLibs: {}\n",
        // A backslash would join the next line to this one, and `$` would start a variable.
        described.version.replace(['\\', '$'], "_").replace('#', r"\#"),
        includes.join(" "),
        [folders, links].concat().join(" "),
        name = described.name,
    )
}

fn flag(letter: &str, place: &Path) -> String {
    format!("{letter}${{prefix}}/{}", escape(&place.to_string_lossy()))
}

fn escape(text: &str) -> String {
    let special = |c: char| " \\\"'#".contains(c);
    text.chars().flat_map(|c| special(c).then_some('\\').into_iter().chain([c])).collect()
}
