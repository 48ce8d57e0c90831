//! Settings that no format accepts.

use crate::harness::Project;

#[test]
fn settings_that_no_package_could_have_are_refused() {
    let project = Project::new();
    project.write("data", "x");
    for (settings, complaint) in [
        (
            "[package]\nname = \"../x\"",
            r#"
            error: third_party.toml:4: `../x` is not a usable name: names become paths, so they start with a letter or digit and hold at most 64 letters, digits, `_`, `-`, `+` and `.`
              4 | name = "../x""#,
        ),
        (
            "[package]\narchive = \"a/b\"",
            r#"
            error: third_party.toml:4: `archive` is a file name of letters, digits, `.`, `_`, `+`, `~` and `-`
              4 | archive = "a/b""#,
        ),
        (
            "[package]\nrevision = \"1-2\"",
            r#"
            error: third_party.toml:4: a revision holds only letters, digits, `.`, `+` and `~`
              4 | revision = "1-2""#,
        ),
        (
            "[package]\ninstall-dir = \"/usr/\"",
            r#"
            error: third_party.toml:4: `install-dir` must be an absolute path to a folder of the package's own, such as /opt/NAME
              4 | install-dir = "/usr/""#,
        ),
        (
            "[package]\nmaintainer = \"a\\nDepends: b\"",
            r#"
            error: third_party.toml:4: `maintainer` must be one line of text
              4 | maintainer = "a\nDepends: b""#,
        ),
        (
            "[package]\nurl = \"example.org\"",
            r#"
            error: third_party.toml:4: `url` must be one URL, such as https://example.org
              4 | url = "example.org""#,
        ),
        (
            "[package]\nrequires.deb = [\"python3 >= 3.9\"]",
            r#"
            error: third_party.toml:4: a deb's requirement is written as in "python3", "python3 (>= 3.9)" or "a | b"
              4 | requires.deb = ["python3 >= 3.9"]"#,
        ),
        (
            "[package]\nrequires.rpm = [\"python3 (>= 3.9)\"]",
            r#"
            error: third_party.toml:4: an rpm's requirement is written as in "python3", "python3 >= 3.9" or "(a or b)"
              4 | requires.rpm = ["python3 (>= 3.9)"]"#,
        ),
        (
            "[package]\nsplit = [\"devel\"]",
            r#"
            error: third_party.toml:4: unknown name `devel`
              4 | split = ["devel"]
              valid: lib, dev, bin, debug
            hint: did you mean `dev`?"#,
        ),
        (
            "[project]\nversion = \"1/2\"",
            r#"
            error: "1/2" cannot be a package's version
            hint: a version is one line of letters, digits, `.`, `_`, `+`, `~` and `-`"#,
        ),
        (
            "[project]\nversion = \"main\"",
            "error: a deb's version must start with a digit, and the project's is `main`",
        ),
    ] {
        project.manifest(&format!("[bundle.b]\nfiles = [{{ from = \"data\" }}]\n{settings}\n"));
        project.run("package --format deb").fails().error(complaint);
    }
    project.run("package --format zip").exits(2).error(
        "
        error: invalid value 'zip' for '--format <FORMAT>...'
          [possible values: tar, tar.gz, tar.xz, rpm, deb, wheel, src]

        For more information, try '--help'.",
    );
    project.run("package --dist data").exits(2).error("error: data is not a folder");
    project.run("package --prefix p --dist p/dist").exits(2).error(
        "
        error: p/dist is in the prefix, which is replaced as a whole
        hint: give --dist another folder",
    );
    project.manifest("").run("package").fails().error(
        "
        error: platform all has nothing to package
        hint: give it `deps`, `crates` or `bundles`",
    );
}
