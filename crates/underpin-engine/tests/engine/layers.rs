//! Cargo keeps the crates in order. These tests do the same for the modules inside each crate.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::imports::{Imports, Modules, Segments};

const CRATES: [&str; 4] = ["underpin-base", "underpin-source", "underpin-engine", "underpin"];

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn assert_none(check: impl Fn(&str, &Modules) -> Vec<String>) {
    let mut report = String::new();
    for name in CRATES {
        let modules = Modules::read(&repository().join("crates").join(name).join("src"));
        for problem in check(name, &modules) {
            report += &format!("\ncrates/{name}/src: {problem}");
        }
    }
    assert!(report.is_empty(), "{report}");
}

/// The shortest way from a module back to itself.
fn cycle_through<'a>(start: &'a Segments, imports: &'a Imports) -> Option<Vec<&'a Segments>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for (next, _) in imports.get(way[way.len() - 1]).into_iter().flatten() {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            ways.extend(seen.insert(next).then_some(longer));
        }
    }
    None
}

fn cycles(modules: &Modules) -> Vec<String> {
    let (imports, mut told) = (modules.imports(), BTreeSet::new());
    let found = imports.keys().filter_map(|start| cycle_through(start, &imports));
    let distinct = found.filter(|cycle| told.insert(BTreeSet::from_iter(cycle.clone())));
    let described = distinct.map(|cycle| {
        let names = Vec::from_iter(cycle.iter().map(|module| module.join("::")));
        let examples = cycle.windows(2).map(|pair| format!("\n  {}", imports[pair[0]][pair[1]]));
        format!("import cycle {}{}", names.join(" -> "), String::from_iter(examples))
    });
    described.collect()
}

/// The first column of the table under the heading that names the crate.
fn code_map<'a>(page: &'a str, name: &str) -> Vec<&'a str> {
    let heading = format!("### `{name}`");
    let section = page.lines().skip_while(|line| *line != heading).skip(1);
    let rows = section.take_while(|line| !line.starts_with('#'));
    rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect()
}

fn against_the_map(modules: &Modules, map: &[&str]) -> Vec<String> {
    let (existing, mut problems) = (modules.top_level(), Vec::new());
    for name in BTreeSet::from_iter(existing.iter().chain(map)) {
        match (existing.contains(name), map.iter().filter(|row| *row == name).count()) {
            (true, 1) => {}
            (true, rows) => problems.push(format!("the code map has {rows} rows for `{name}`")),
            (false, _) => problems.push(format!("the code map lists `{name}`, which is no module")),
        }
    }
    let row = |module: &Segments| map.iter().position(|name| *module == [*name]);
    for (from, siblings) in &modules.imports() {
        for (to, example) in siblings {
            if row(from).zip(row(to)).is_some_and(|(from, to)| from < to) {
                let (from, to) = (&from[0], &to[0]);
                problems.push(format!("`{from}` imports `{to}`, a later row: {example}"));
            }
        }
    }
    problems
}

#[test]
fn no_sibling_modules_import_each_other() {
    assert_none(|_, modules| cycles(modules));
}

#[test]
fn modules_import_only_earlier_rows_of_the_code_map() {
    let page = fs_err::read_to_string(repository().join("docs/architecture.md")).unwrap();
    assert_none(|name, modules| against_the_map(modules, &code_map(&page, name)));
}

fn crate_of(files: &[(&str, &str)]) -> Modules {
    let src = tempfile::tempdir().unwrap();
    for (name, text) in files {
        underpin_base::files::replace(&src.path().join(name), text.as_bytes()).unwrap();
    }
    Modules::read(src.path())
}

/// A crate in which `top::a` imports `top::b`, and `top::b` has this text.
fn nested(b: &str) -> Modules {
    crate_of(&[
        ("lib.rs", "mod top; pub use self::top::Public as Root;"),
        ("top/mod.rs", "mod a; mod b; pub use self::a::Public; use a::{self as first, Private};"),
        ("top/a.rs", "use super::b::B;"),
        ("top/b.rs", b),
    ])
}

#[test]
fn a_cycle_is_named_with_its_files_however_the_import_is_written() {
    for (text, path) in [
        ("use super::a::Public;", "super::a::Public"),
        ("use crate::{top::{Own, a::{self}}};", "crate::top::a"),
        ("use super::Public;", "super::Public"),
        ("use super::Private as Other;", "super::Private"),
        ("use crate::Root;", "crate::Root"),
        ("use crate::top; fn f() { top::first::f() }", "top::first::f"),
        ("fn f() { println!(\"{}\", self::super::a::f()) }", "self::super::a::f"),
        ("mod inner { fn f(_: super::super::Public) {} }", "super::super::Public"),
        ("#[cfg(test)] mod tests; use super::a;", "super::a"),
    ] {
        let expected = format!(
            "import cycle top::a -> top::b -> top::a\n  top/a.rs names super::b::B\n  top/b.rs names {path}"
        );
        assert_eq!(cycles(&nested(text)), [expected], "{text}");
    }
}

#[test]
fn tests_comments_other_crates_and_the_parents_own_items_make_no_cycle() {
    for text in [
        "#[cfg(test)] mod tests { use crate::top::a::Public; }",
        "/// [`super::a`]\nconst TEXT: &str = \"super::a\"; // super::a",
        "use other::a; pub(super) fn f() { a::f() }",
        "use super::Own;",
    ] {
        assert_eq!(cycles(&nested(text)), [""; 0], "{text}");
    }
}

#[test]
fn a_wrong_code_map_is_refused() {
    let modules = crate_of(&[("lib.rs", "mod low {} mod high { use crate::low::Item; }")]);
    let check = |map: &[&str]| against_the_map(&modules, map).join("\n");
    assert_eq!(check(&["low", "high"]), "");
    assert_eq!(
        check(&["high", "low"]),
        "`high` imports `low`, a later row: lib.rs names crate::low::Item"
    );
    assert_eq!(check(&["low"]), "the code map has 0 rows for `high`");
    assert_eq!(check(&["low", "high", "gone"]), "the code map lists `gone`, which is no module");
}
