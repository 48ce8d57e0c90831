//! What changes a key, what does not, and how a change is named.

use underpin_engine::plan::Plan;
use underpin_engine::store::input::changes;

use crate::fixture::{Project, archive};

fn demo(keys: &str) -> String {
    format!("[deps.demo]\n{}{keys}\n", archive('a'))
}

/// The inputs of the last unit that differ. There are some exactly when its key differs.
fn changed(old: &Plan, new: &Plan) -> Vec<String> {
    let [old, new] = [old, new].map(|plan| plan.units.last().unwrap());
    let changes = changes(&old.inputs, &new.inputs);
    assert_eq!(old.key == new.key, changes.is_empty());
    let name = |change| serde_json::to_value(change).unwrap()["input"].as_str().unwrap().to_owned();
    changes.iter().map(name).collect()
}

#[test]
fn each_setting_of_the_manifest_changes_the_key_and_is_named() {
    let project = Project::new();
    project.write("fix.patch", "one");
    for (old, new, inputs) in [
        ("", "subdir = 'lib'", &["subdir"][..]),
        ("", "patches = ['fix.patch']", &["patch fix.patch"]),
        (
            "patches = 'fix.patch'",
            "patches = [{ path = 'fix.patch', fuzz = 1 }]",
            &["patch fix.patch"],
        ),
        (
            "patches = 'fix.patch'",
            "patches = [{ path = 'fix.patch', strip = 0 }]",
            &["patch fix.patch"],
        ),
        ("builder = 'cmake'", "cmake.defines.FAST = true", &["define FAST"]),
        ("builder = 'cmake'", "cmake.targets = ['demo']", &["targets"]),
        ("cflags = ['-DA -DB']", "cflags = ['-DA', '-DB']", &["cflags"]),
        ("", "cxxflags = ['-DA']", &["cxxflags"]),
        ("", "ldflags = ['-lm']", &["ldflags"]),
        ("", "env.MODE = ''", &["env MODE"]),
        ("", "options-header = 'options.h'", &["options-header"]),
        ("install.libs = ['a']", "install = { from = 'build', libs = ['a'] }", &["install.from"]),
        ("", "install.libs = ['a']", &["install.libs"]),
        ("", "install.plugins = ['a']", &["install.plugins"]),
        ("", "install.bins = ['a']", &["install.bins"]),
        ("", "install.headers = ['*.h']", &["install.headers"]),
        ("", "install.files = ['share/*']", &["install.files"]),
        ("", "install.aliases.a = 'b'", &["install.aliases"]),
        ("", "license-files = []", &["license-files"]),
        ("", "runpath = false", &["runpath"]),
        ("", "waive.stripped = 'why'", &["strip"]),
        ("", "waive.relro = 'why'", &["hardening"]),
    ] {
        assert_eq!(changed(&project.plan(&demo(old)), &project.plan(&demo(new))), inputs, "{new}");
    }
    let base = project.plan(&demo(""));
    for (manifest, input) in [
        (format!("[deps.demo]\n{}", archive('b')), "source"),
        (format!("[deps.other]\n{}", archive('a')), "name"),
    ] {
        assert_eq!(changed(&base, &project.plan(&manifest)), [input]);
    }
}

#[test]
fn the_content_of_folders_patches_and_sdks_changes_the_key() {
    let project = Project::new();
    for (manifest, file, input) in [
        ("deps.demo.path = 'src'", "src/demo.c", "source"),
        (&demo("patches = 'fix.patch'"), "fix.patch", "patch fix.patch"),
        ("deps.sdk.prebuilt = { root = 'sdk', headers = ['a.h'] }", "sdk/include/a.h", "source"),
    ] {
        let [old, new] = ["old", "newer"].map(|text| {
            project.write(file, text);
            project.plan(manifest)
        });
        assert_eq!(changed(&old, &new), [input], "{file}");
    }
}

#[test]
fn the_order_of_patches_changes_the_key() {
    let project = Project::new();
    project.write("a.patch", "a");
    project.write("b.patch", "b");
    let plans = ["patches = ['a.patch', 'b.patch']", "patches = ['b.patch', 'a.patch']"]
        .map(|patches| project.plan(&demo(patches)));
    assert_eq!(changed(&plans[0], &plans[1]), ["patch order"]);
}

#[test]
fn a_need_counts_by_its_name_and_a_tool_by_its_key() {
    let project = Project::new();
    let plan =
        |line: &str, digit| project.plan(&format!("{}[deps.zlib]\n{}", demo(line), archive(digit)));
    let (need, tool) = ("needs = ['zlib']", "tools = ['zlib']");
    assert!(changed(&plan("", 'b'), &plan(need, 'b')).contains(&"needs zlib".into()));
    assert!(changed(&plan(need, 'b'), &plan(need, 'c')).is_empty());
    assert_eq!(changed(&plan(tool, 'b'), &plan(tool, 'c')), ["tool zlib"]);
}

#[test]
fn the_epoch_and_the_compiler_change_the_key() {
    let mut project = Project::new();
    let first = project.plan(&demo(""));
    project.epoch += 1;
    let second = project.plan(&demo(""));
    assert_eq!(changed(&first, &second), ["SOURCE_DATE_EPOCH"]);
    project.set("CC", "cc -funsigned-char -DOTHER");
    assert_eq!(changed(&second, &project.plan(&demo("")))[0], "C compiler");
}

#[test]
fn a_change_is_told_with_its_old_and_new_value() {
    let project = Project::new();
    let plans = ["cflags = ['-DA']\nldflags = ['-lm']", "cflags = ['-DB']\nenv.MODE = '1'"]
        .map(|keys| project.plan(&demo(keys)));
    let changes = changes(&plans[0].units[0].inputs, &plans[1].units[0].inputs);
    assert_eq!(
        Vec::from_iter(changes.iter().map(ToString::to_string)),
        ["env MODE added: 1", "cflags changed: -DA -> -DB", "ldflags removed: was -lm"]
    );
}

#[test]
fn urls_file_names_labels_and_the_compiler_launcher_change_no_key() {
    let mut project = Project::new();
    project.write("fix.patch", "same");
    project.write("elsewhere/renamed.patch", "same");
    project.set("CC", "cc");
    let manifest = demo("patches = 'fix.patch'");
    let base = project.plan(&manifest);
    for other in [
        manifest.replace("demo-{version}.tar.gz", "https://example.invalid/other.zip"),
        manifest.replace("1.2.3", "9.9"),
        manifest.replace("fix.patch", "elsewhere/renamed.patch"),
        format!("{manifest}license = 'MIT'\npurl = 'pkg:generic/demo'"),
    ] {
        assert_eq!(changed(&base, &project.plan(&other)), [""; 0], "{other}");
    }
    project.set("CC", "ccache cc");
    assert_eq!(changed(&base, &project.plan(&manifest)), [""; 0]);
}

#[test]
fn the_places_of_the_checkout_the_cache_and_the_source_change_no_key() {
    let plans = ["src", "vendor/deeper"].map(|folder| {
        let project = Project::new();
        project.write(&format!("{folder}/demo.c"), "same");
        project.plan(&format!("deps.demo.path = '{folder}'"))
    });
    assert_eq!(changed(&plans[0], &plans[1]), [""; 0]);
}
