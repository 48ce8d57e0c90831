//! A patch changes nothing outside its tree.

use super::refused::{HUNK, LABELS, check, create, sample};
use super::tree::Tree;

#[test]
fn path_that_leaves_the_tree() {
    let (tree, outside) = (sample(), Tree::new(&[]));
    let absolute = format!("{}/x", outside.root().display());
    let relative = format!("b/../{}/x", outside.root().file_name().unwrap().display());
    check(
        &tree,
        create(&absolute),
        &format!("{absolute} is an absolute path, which leaves the source tree"),
    );
    check(&tree, create(&relative), &format!("{relative} leaves the source tree"));
    check(
        &tree,
        format!("diff --git a/f b/x\nrename from f\nrename to {relative}\n"),
        &format!("{relative} leaves the source tree"),
    );
    check(
        &tree,
        create("b/.Git/config"),
        "b/.Git/config is inside .git, which a patch may not change",
    );
    assert!(outside.snapshot().is_empty());
}

#[test]
fn path_through_a_link() {
    let (tree, outside) = (Tree::new(&[]), sample());
    let before = outside.snapshot();
    let reason = |link| {
        format!(
            "{link}/x goes through the symbolic link {link}, which could lead outside the source tree"
        )
    };
    tree.link("old", outside.root());
    tree.link("f", outside.root().join("f"));
    let link = format!(
        "diff --git a/new b/new\nnew file mode 120000\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+{}\n\\\n",
        outside.root().display()
    );
    let rename = "diff --git a/old b/new\nrename from old\nrename to new\n";
    check(&tree, create("b/old/x"), &reason("old"));
    check(&tree, format!("{link}{}", create("b/new/x")), &reason("new"));
    check(&tree, format!("{}{link}", create("b/new/x")), &reason("new"));
    check(&tree, format!("{rename}{}", create("b/new/x")), &reason("new"));
    check(
        &tree,
        format!("{LABELS}{HUNK}"),
        "f is a symbolic link, the patch expects a regular file",
    );
    assert_eq!(outside.snapshot(), before);
}
