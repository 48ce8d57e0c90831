//! From a manifest and a selection to evaluated dependencies.

use underpin_engine::fetch::Source;
use underpin_engine::plan::Dep;

use crate::fixture::{Project, archive};

fn names(deps: &[Dep]) -> Vec<&str> {
    deps.iter().map(|dep| dep.name.as_str()).collect()
}

fn cflags(project: &Project, manifest: &str) -> Vec<String> {
    project.deps(manifest).unwrap().last().unwrap().compile().unwrap().cflags.clone()
}

fn refusal(project: &Project, manifest: &str) -> String {
    project.deps(manifest).unwrap_err().to_string()
}

const DIAMOND: &str = "
[deps]
app = { path = 'app', needs = ['right', 'left'] }
left = { path = 'left', needs = ['zlib'] }
right = { path = 'right', needs = ['zlib'] }
zlib = { path = 'zlib' }
";

#[test]
fn each_dependency_comes_once_and_after_its_needs() {
    assert_eq!(names(&Project::new().deps(DIAMOND).unwrap()), ["zlib", "left", "right", "app"]);
}

#[test]
fn a_named_dependency_brings_only_its_needs() {
    let mut project = Project::new();
    project.request.deps = vec!["right".into()];
    assert_eq!(names(&project.deps(DIAMOND).unwrap()), ["zlib", "right"]);
}

#[test]
fn a_cycle_is_named_without_what_leads_to_it() {
    let manifest = "[deps]
a = { path = 'a', needs = ['b'] }
b = { path = 'b', needs = ['c'] }
c = { path = 'c', needs = ['b'] }";
    assert_eq!(
        refusal(&Project::new(), manifest),
        "third_party.toml:3: the dependencies form a cycle: b -> c -> b\n  3 | b = { path = 'b', needs = ['c'] }"
    );
}

#[test]
fn overrides_apply_in_order_when_their_conditions_hold() {
    let manifest = "
project.products = ['small', 'large']
options.fast.default = false
[deps.demo]
path = 'demo'
cflags = ['-DBASE']
overrides = [
    { when.product = 'large', cflags = ['-DLARGE'] },
    { when = { product = 'large', option = 'fast' }, cflags = ['-DBOTH'] },
]";
    for (product, option, expected) in
        [("small", "fast", "-DBASE"), ("large", "fast=off", "-DLARGE"), ("large", "fast", "-DBOTH")]
    {
        let mut project = Project::new();
        project.request.product = Some(product.into());
        project.request.options = vec![option.into()];
        assert_eq!(cflags(&project, manifest), [expected]);
    }
}

#[test]
fn an_override_with_another_kind_of_source_drops_the_first() {
    let manifest =
        format!("[deps.demo]\n{}overrides = [{{ when = {{}}, path = 'own' }}]", archive('a'));
    let project = Project::new();
    let deps = project.deps(&manifest).unwrap();
    let source = &deps[0].source().unwrap().source;
    assert!(matches!(source, Source::Folder(path) if *path == project.path("own")));
}

fn two_platforms(one: &str, two: &str, more: &str) -> String {
    format!(
        "platform = {{ one.deps = ['demo'], two.deps = ['demo'] }}
[deps.demo]
path = 'demo'
cflags = ['-DBASE']
overrides = [
{{ when.platform = 'one', {one} }},
{{ when.platform = 'two', {two} }},
{more}]"
    )
}

#[test]
fn all_is_the_union_of_the_platforms() {
    let manifest = two_platforms(
        "cflags = ['-DBASE', '-DONE'], install.libs = ['a', 'b']",
        "cflags = ['-DBASE', '-DTWO'], install.libs = ['b', 'c']",
        "",
    );
    let mut project = Project::new();
    assert_eq!(cflags(&project, &manifest), ["-DBASE", "-DONE", "-DTWO"]);
    let deps = project.deps(&manifest).unwrap();
    assert_eq!(deps[0].compile().unwrap().install.libs, ["a", "b", "c"]);
    project.request.platform = Some("two".into());
    assert_eq!(cflags(&project, &manifest), ["-DBASE", "-DTWO"]);
}

#[test]
fn platforms_that_disagree_need_an_override_for_all() {
    let manifest = |more| two_platforms("env.MODE = '1'", "env.MODE = '2'", more);
    let project = Project::new();
    assert_eq!(
        refusal(&project, &manifest("")),
        "third_party.toml:7: demo: platform `two` and another set this differently, so `all` cannot have both
  7 | { when.platform = 'two', env.MODE = '2' },
hint: decide it in an override with `when = { platform = \"all\" }`"
    );
    let deps = project.deps(&manifest("{ when.platform = 'all', env.MODE = '3' }")).unwrap();
    assert_eq!(deps[0].compile().unwrap().env["MODE"], "3");
}

#[test]
fn placeholders_take_the_version_the_selection_and_the_needs() {
    let manifest = "
project.products = ['small']
options.fast.default = true
deps.zlib = { path = 'zlib', version = '1.3' }
[deps.demo]
path = 'demo'
version = '4.5-rc1'
needs = ['zlib']
cflags = [
    '{version} {version.numeric} {version.major}.{version.minor}.{version.patch}',
    '{product} {platform} {option.fast} {{kept}}',
    '{deps.zlib.version} {deps.zlib.found}',
]";
    assert_eq!(
        cflags(&Project::new(), manifest),
        ["4.5-rc1 4.5 4.5.0", "small all ON {kept}", "1.3 ON"]
    );
}

#[test]
fn a_placeholder_cannot_name_a_dependency_that_is_not_needed() {
    let manifest =
        "deps.zlib.path = 'z'\ndeps.demo = { path = 'd', cflags = ['{deps.zlib.root}'] }";
    let error = Project::new().deps(manifest).unwrap_err();
    assert_eq!(error.headline(), "third_party.toml:2: unknown placeholder `deps.zlib.root`");
}

#[test]
fn an_absent_sdk_drops_what_only_it_needs() {
    let manifest = "
[deps]
app = { path = 'app', needs = ['sdk', 'shared'], cflags = ['{deps.sdk.found}'] }
only-for-sdk.path = 'only'
shared.path = 'shared'
[deps.sdk]
prebuilt = { root = 'sdk', headers = ['sdk.h'] }
optional = true
needs = ['only-for-sdk', 'shared']";
    let project = Project::new();
    let deps = project.deps(manifest).unwrap();
    assert_eq!(names(&deps), ["shared", "sdk", "app"]);
    assert!(deps[1].is_absent() && deps[1].needs.is_empty());
    assert_eq!(cflags(&project, manifest), ["OFF"]);
    let required = project.deps(&manifest.replace("optional = true", "")).unwrap_err();
    assert_eq!(required.headline(), "sdk: the SDK was not found");

    project.write("sdk/include/sdk.h", "");
    let deps = project.deps(manifest).unwrap();
    assert_eq!(names(&deps), ["only-for-sdk", "shared", "sdk", "app"]);
    assert!(deps[2].policy.report_only && !deps[3].policy.report_only);
    assert_eq!(cflags(&project, manifest), ["ON"]);
}

#[test]
fn a_local_override_replaces_the_source_and_keeps_the_patches_unless_it_holds_them() {
    let manifest = format!("[deps.demo]\n{}patches = ['fix.patch']", archive('a'));
    let project = Project::new();
    assert!(project.deps(&manifest).unwrap()[0].local_override().is_none());
    for (patched, patches) in [(false, 1), (true, 0)] {
        let local = format!("deps.demo = {{ path = 'mine', patched = {patched} }}");
        project.write("third_party.local.toml", &local);
        let deps = project.deps(&manifest).unwrap();
        let source = deps[0].source().unwrap();
        assert!(matches!(&source.source, Source::Folder(path) if *path == project.path("mine")));
        assert_eq!(source.patches.len(), patches);
        assert!(deps[0].local_override().is_some());
    }
}
