//! SDKs as vendors publish them: wheels and conda packages.

use std::process::Command;

use crate::harness::{Project, sha256, tool};

/// Its library lies in `folder` and has only its SONAME. `way` leads from there to the top, for a neighbour.
fn wheel(project: &Project, folder: &str, way: &str) -> &'static str {
    let script = r#"mkdir -p "w/$0" w/demo.libs w/acme/include/demo w/demo-2.0.dist-info/licenses; cd w
        echo 'int demo_value(void);' >acme/include/demo/demo.h
        printf 'Name: demo\nVersion: 2.0\nLicense: MIT\n' >demo-2.0.dist-info/METADATA
        echo 'Keep this.' >demo-2.0.dist-info/licenses/LICENSE
        echo 'int help(void) { return 42; }' | cc -shared -fPIC -xc - -Wl,-soname,libhelp-1a.so.1 -o demo.libs/libhelp-1a.so.1
        echo 'int help(void); int demo_value(void) { return help(); }' >../d.c
        cc -shared -fPIC ../d.c demo.libs/libhelp-1a.so.1 -Wl,-soname,libdemo.so.2 "-Wl,-rpath,\$ORIGIN/$1/demo.libs" -o "$0/libdemo.so.2"
        zip -qr ../demo-2.0-py3-none-any.whl ."#;
    tool(project.program("sh").args(["-ec", script, folder, way]));
    project.manifest("schema = 2\n");
    "demo-2.0-py3-none-any.whl"
}

#[test]
fn a_wheel_is_added_and_links_with_its_neighbours_and_its_licence() {
    for (folder, way) in [(".demo.mesonpy.libs", ".."), ("acme/fast/lib", "../../..")] {
        let project = Project::new();
        project
            .run(&format!("add --offline {}", wheel(&project, folder, way)))
            .ok()
            .says("it is a wheel");
        assert!(project.read("third_party.toml").contains("version = \"2.0\""));
        project.run("deps --offline").ok().never_says("warning");
        assert_eq!(project.evaluate("demo", "demo_value()"), "42");
        assert!(
            project
                .prefix()
                .join("share/licenses/demo/demo-2.0.dist-info/licenses/LICENSE")
                .is_file()
        );
        let copy = sha256(&project.prefix().join("lib/libdemo.so.2"));
        assert_eq!(
            copy == sha256(&project.path("w").join(folder).join("libdemo.so.2")),
            way == ".."
        );
    }
}

#[test]
fn an_archive_that_is_not_copied_links_and_stays_out_of_packages_and_remote_caches() {
    let project = Project::new();
    let file = wheel(&project, "acme/lib", "../..");
    let hash = sha256(&project.path(file));
    project.append(&format!(
        "[project]\nname = \"acme\"\nversion = \"1.0.0\"\n[deps.demo]\nversion = \"2.0\"\nurl = \"{file}\"\nsha256 = \"{hash}\"\n\
         prebuilt = {{ libs = [\"demo\"], copy = false }}\n"
    ));
    project.with_crates().run("deps --offline --remote-cache ../remote --push").ok();
    project.cargo("run --quiet --package app").ok().prints("42 ");
    project.run("package --offline --format tar --dist out --platform train").ok();
    let listing =
        tool(Command::new("sh").args(["-c", "tar tf out/*.tar"]).current_dir(&project.root));
    assert!(listing.contains("bin/app") && !listing.contains("libdemo"), "{listing}");
    project.run("sbom --offline").ok().prints("underpin:ship");

    let pushed = project.top.join("remote/cas").join(hash);
    assert!(!pushed.exists());
    project.replace("third_party.toml", "copy = false", "copy = false, push = true");
    project.run("deps --offline --remote-cache ../remote --push").ok();
    assert!(pushed.exists());
}

#[test]
fn a_conda_package_is_added_and_links() {
    let project = Project::new();
    let script = r#"mkdir -p lib include/demo info/licenses
        echo '{"name": "libdemo", "version": "1.5", "license": "MIT"}' >info/index.json; echo 'Keep this.' >info/licenses/terms.txt
        echo 'int demo_value(void);' >include/demo/demo.h
        echo 'int demo_value(void) { return 7; }' | cc -shared -fPIC -xc - -Wl,-soname,libdemo.so.1 -o lib/libdemo.so.1.5
        tar -c lib include | zstd -q >pkg-demo.tar.zst; tar -c info | zstd -q >info-demo.tar.zst; echo '{}' >metadata.json
        zip -q0 libdemo-1.5-h1_0.conda metadata.json *.zst"#;
    tool(project.program("sh").args(["-ec", script]));
    project
        .manifest("schema = 2\n")
        .run("add --offline libdemo-1.5-h1_0.conda")
        .ok()
        .says("it is a conda package");
    project.run("deps --offline").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "7");
    assert!(project.prefix().join("share/licenses/libdemo/info/licenses/terms.txt").is_file());
}
