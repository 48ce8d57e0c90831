//! Very large patches and files give the right result.

use super::tree::Tree;
use crate::patch::diff;

#[test]
fn long_hunk_in_a_file_of_equal_lines() {
    let context = " x\n".repeat(20_000);
    let patch = format!("--- a/f\n+++ b/f\n@@ -2,40001 +2,40001 @@\n{context}-y\n+z\n{context}");
    let filler = "x\n".repeat(150_000);
    let tree = Tree::new(&[("f", &filler)]);
    assert!(tree.refuse(&patch).contains("is `x`, the patch expects `y`"));
    tree.write("f", format!("{filler}y\n{filler}"));
    assert_eq!(tree.apply(&patch).len(), 1);
}

#[test]
fn many_hunks_each_at_a_new_offset() {
    let tree = Tree::new(&[("f", &(0..30_000).map(|n| format!("new\n{n}\n")).collect::<String>())]);
    let hunks: String =
        (0..30_000).map(|n| format!("@@ -{0} +{0} @@\n-{n}\n+x\n", n + 1)).collect();
    assert_eq!(tree.apply(format!("--- a/f\n+++ b/f\n{hunks}")).len(), 30_000);
}

#[test]
fn diff_of_a_rewritten_file() {
    let lines = |word| (0..60_000).map(|n| format!("{word} {n}\n")).collect::<String>();
    let frame = |text: String| format!("{0}{text}{0}", "same\n".repeat(5));
    let old = Tree::new(&[("f", &frame(lines("old")))]);
    let new = Tree::new(&[("f", &frame(lines("new"))), ("g", &lines("added"))]);
    assert_eq!(old.apply(diff(old.root(), new.root()).unwrap()), [""; 0]);
    assert!(old.snapshot() == new.snapshot());
}
