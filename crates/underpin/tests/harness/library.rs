//! A small CMake library to build: `NAME_value()` returns 1.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Project, sha256, tool};

pub struct Library {
    name: String,
    files: BTreeMap<String, String>,
}

impl Library {
    pub fn new(name: &str) -> Self {
        let cmake = format!(
            "cmake_minimum_required(VERSION 3.10)\n\
             project({name} VERSION 1.2.3 LANGUAGES C)\n\
             add_library({name} {name}.c)\n\
             target_include_directories({name} PUBLIC $<BUILD_INTERFACE:${{CMAKE_SOURCE_DIR}}/include> $<INSTALL_INTERFACE:include>)\n\
             set_target_properties({name} PROPERTIES VERSION 1.2.3 SOVERSION 1)\n\
             install(TARGETS {name} EXPORT {name})\n\
             install(DIRECTORY include/ DESTINATION include)\n"
        );
        let code =
            format!("#include <{name}/{name}.h>\n\nint {name}_value(void)\n{{\n\treturn 1;\n}}\n");
        let library = Self { name: name.to_owned(), files: BTreeMap::new() };
        library
            .file("CMakeLists.txt", &cmake)
            .file(&format!("{name}.c"), &code)
            .file(&format!("include/{name}/{name}.h"), &format!("int {name}_value(void);\n"))
            .file("LICENSE", "Do as you like.\n")
    }

    /// A patch for `demo` that changes what it returns.
    pub fn patch(from: &str, to: &str) -> String {
        format!(
            "--- a/demo.c\n+++ b/demo.c\n@@ -4,3 +4,3 @@\n {{\n-\treturn {from};\n+\treturn {to};\n }}\n"
        )
    }

    pub fn file(mut self, path: &str, content: &str) -> Self {
        self.files.insert(path.to_owned(), content.to_owned());
        self
    }

    pub fn without(mut self, path: &str) -> Self {
        self.files.remove(path).unwrap();
        self
    }

    pub fn edit(mut self, path: &str, old: &str, new: &str) -> Self {
        let text = self.files.get_mut(path).unwrap();
        assert!(text.contains(old), "no `{old}` in:\n{text}");
        *text = text.replace(old, new);
        self
    }

    /// Adds to the end of CMakeLists.txt.
    pub fn cmake(mut self, lines: &str) -> Self {
        *self.files.get_mut("CMakeLists.txt").unwrap() += &format!("{lines}\n");
        self
    }

    /// Makes the function return `expression`, with `declarations` above it.
    pub fn returning(self, declarations: &str, expression: &str) -> Self {
        let file = format!("{}.c", self.name);
        self.edit(&file, "return 1;", &format!("return {expression};")).edit(
            &file,
            "\n\nint",
            &format!("\n{declarations}\nint"),
        )
    }

    /// Writes the files into `folder`, which is relative to the checkout.
    pub fn write(&self, project: &Project, folder: impl AsRef<Path>) {
        for (path, content) in &self.files {
            project.write(folder.as_ref().join(path), content);
        }
    }

    /// Writes `vendor/NAME-1.2.3.tar.gz`. The same files give the same archive.
    pub fn archive(&self, project: &Project) -> PathBuf {
        let folder = format!("{}-1.2.3", self.name);
        let upstream = tempfile::tempdir_in(&project.top).unwrap();
        self.write(project, upstream.path().join(&folder));
        let archive = project.path(format!("vendor/{folder}.tar.gz"));
        std::fs::create_dir_all(project.path("vendor")).unwrap();
        let mut tar = Command::new("tar");
        tool(
            tar.args(["--sort=name", "--mtime=@1000000000", "-czf"])
                .arg(&archive)
                .arg("-C")
                .arg(upstream.path())
                .arg(folder),
        );
        archive
    }

    /// Writes the archive, and returns the four lines of manifest that pin it.
    pub fn pinned(&self, project: &Project) -> String {
        let (name, hash) = (&self.name, sha256(&self.archive(project)));
        format!(
            "[deps.{name}]\nversion = \"1.2.3\"\nurl = \"vendor/{name}-{{version}}.tar.gz\"\nsha256 = \"{hash}\"\n"
        )
    }
}
