//! Choosing a builder.

use crate::harness::Project;

#[test]
fn the_wrong_builder_is_answered_with_the_right_one() {
    let project = Project::new();
    project.write("native/sub/meson.build", "").manifest("[deps.demo]\npath = \"native\"\n");
    project.run("deps").fails().error(
        r#"
        error: demo: the source has no CMakeLists.txt
        hint: it has sub/meson.build: set `builder = "meson"` and `subdir = "sub"`"#,
    );
    project.append("autotools.args = [\"CFLAGS=-O0\"]\n").run("deps").fails().error(
        r#"
        error: third_party.toml:3: underpin sets CFLAGS itself
          3 | autotools.args = ["CFLAGS=-O0"]
        hint: the manifest has `cc`, `cxx`, `cflags`, `cxxflags` and `ldflags`"#,
    );
}
