//! One test for each form of patch that is refused, with its message.

use super::tree::{STRICT, Tree};
use crate::patch::{PatchOptions, apply, diff};

pub(super) const LABELS: &str = "--- a/f\n+++ b/f\n";
pub(super) const HUNK: &str = "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n";

#[track_caller]
pub(super) fn check(tree: &Tree, patch: impl AsRef<[u8]>, reason: &str) {
    assert_eq!(tree.refuse(patch).lines().next(), Some(reason));
}

#[track_caller]
fn check_hunks(content: &str, hunks: &str, reason: &str) {
    check(&Tree::new(&[("f", content)]), format!("{LABELS}{hunks}"), reason);
}

pub(super) fn sample() -> Tree {
    Tree::new(&[("f", "a\nb\nc\n")])
}

pub(super) fn create(name: &str) -> String {
    format!("--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n")
}

#[test]
fn context_that_differs() {
    check_hunks("a\nb\nx\n", HUNK, "hunk 1 of f: line 3 is `x`, the patch expects `c`");
    check_hunks(
        "1\n2\na\n\x1bx\nc\n",
        HUNK,
        "hunk 1 of f: line 4 is `\\u{1b}x`, the patch expects `b`",
    );
    check_hunks(
        "a\nb\n",
        HUNK,
        "hunk 1 of f: the file ends after line 2, the patch expects `c` at line 3",
    );
    check_hunks(
        "a\nb\nc",
        HUNK,
        "hunk 1 of f: line 3, `c`, ends with no newline, the patch expects LF",
    );
}

#[test]
fn late_failure_writes_nothing() {
    let patch = format!("{}{LABELS}@@ -1 +1 @@\n-a\n+A\n@@ -3 +3 @@\n-x\n+y\n", create("b/d/new"));
    check(&sample(), patch, "hunk 2 of f: line 3 is `c`, the patch expects `x`");
}

#[test]
fn line_endings_that_differ() {
    check_hunks(
        "a\r\nb\r\nc\r\n",
        HUNK,
        "hunk 1 of f: line 1, `a`, ends with CRLF, the patch expects LF",
    );
    check_hunks(
        "a\n",
        "@@ -1 +1 @@\n-a\r\n+b\r\n",
        "hunk 1 of f: line 1, `a`, ends with LF, the patch expects CRLF",
    );
}

#[test]
fn hunks_out_of_place() {
    check_hunks(
        "a\nz\n",
        "@@ -1 +1,2 @@\n a\n+b\n",
        "hunk 1 of f: line 2 is `z`, the patch expects the end of the file",
    );
    check_hunks(
        "z\na\n",
        "@@ -1 +1,2 @@\n+b\n a\n",
        "hunk 1 of f: it must match at the start of the file, but matches at line 2",
    );
    check_hunks(
        "a\n",
        "@@ -9,0 +10 @@\n+b\n",
        "hunk 1 of f: it adds lines after line 9, but the file has 1",
    );
    check_hunks(
        "a",
        "@@ -1,0 +2 @@\n+b\n",
        "hunk 1 of f: it adds lines after the last one, which has no newline",
    );
    check_hunks(
        "a\nb\n",
        "@@ -2 +2 @@\n-b\n+B\n@@ -1 +1 @@\n-a\n+A\n",
        "hunk 2 of f: it belongs at line 1, before the end of the previous hunk",
    );
}

#[test]
fn already_applied() {
    for (content, hunks) in [
        ("a\nb\nc\n", HUNK),
        ("a\nb\nc\na\nb\nc\n", HUNK),
        ("a\n", "@@ -1 +1,2 @@\n a\n+b\n"),
        ("}\n", "@@ -1 +1,3 @@\n }\n+{\n+}\n"),
        ("a\n", "@@ -1,0 +2 @@\n+b\n"),
        ("a\n", "@@ -1 +1 @@\n-a\n+b\n"),
        ("", "@@ -0,0 +1 @@\n+b\n"),
    ] {
        let tree = Tree::new(&[("f", content)]);
        let patch = format!("{LABELS}{hunks}");
        tree.apply(&patch);
        check(&tree, &patch, "hunk 1 of f: the change is already applied");
        let fuzzy = apply(tree.root(), "p", patch.as_bytes(), PatchOptions { fuzz: 2, ..STRICT });
        assert!(fuzzy.unwrap_err().to_string().contains("already applied"));
    }
    let rename = "diff --git a/e b/f\nrename from e\nrename to f\n";
    check(&sample(), rename, "e is gone and f exists: the change is already applied");
}

#[test]
fn counts_that_disagree_with_the_body() {
    for (hunks, counts, found) in [
        ("@@ -1 +1 @@\n-a\n+A\n-b\n", "1 old and 1", "longer: line 6 of the patch is `-b`"),
        ("@@ -1 +1 @@\n-a\n+A\n b\n", "1 old and 1", "longer: line 6 of the patch is ` b`"),
        ("@@ -1 +1 @@\n-a\n+A\n\n+b\n", "1 old and 1", "longer: line 7 of the patch is `+b`"),
        ("@@ -1 +1 @@\n-a\n-b\n+A\n", "1 old and 1", "different: line 5 of the patch is `-b`"),
        ("@@ -1,2 +1,2 @@\n-a\n+A\nend\n", "2 old and 2", "shorter: line 6 of the patch is `end`"),
        ("@@ -1,2 +1,2 @@\n-a\n+A\n", "2 old and 2", "shorter: the patch ends"),
        ("@@ -1,999999999 +1 @@\n-a\n+A\n", "999999999 old and 1", "shorter: the patch ends"),
    ] {
        let reason =
            format!("hunk 1 of f: the header counts {counts} new lines, but the body is {found}");
        check_hunks("a\nb\nc\n", hunks, &reason);
    }
}

#[test]
fn damaged_structure() {
    let huge = "@@ -99999999999999999999999 +1 @@";
    check_hunks(
        "a\n",
        huge,
        &format!("hunk 1 of f: line 3 of the patch: `{huge}` is not a valid hunk header"),
    );
    check_hunks("a\n", "", "line 3 of the patch: no hunk follows the header of f");
    check_hunks(
        "a\n",
        "@@ -1 +1 @@\n-a\n+b",
        "hunk 1 of f: line 5 of the patch: the patch ends in the middle of an added line",
    );
    check_hunks(
        "a\n",
        "@@ -1 +1 @@\n-a\n+b\ntext\n@@ -5 +5 @@\n",
        "line 7 of the patch: `@@ -5 +5 @@` opens a hunk that has no `---` and `+++` lines above it",
    );
    check(
        &sample(),
        "diff --git a/g b/g\nnew file mode 100644\nindex 0000000..1234567\n",
        "line 1 of the patch: no hunk follows the header of g",
    );
    check(
        &sample(),
        "diff --git a/f\n b/f\nold mode 100644\n",
        "line 3 of the patch: `old mode 100644` is cut off from its `diff --git` line",
    );
}

#[test]
fn file_with_no_changes() {
    let utf16: Vec<u8> =
        format!("\u{feff}{LABELS}{HUNK}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (patch, what) in [
        (&b""[..], "the file is empty"),
        (b"\n<!DOCTYPE html>\n<title>Sign in</title>", "the file is an HTML page"),
        (&utf16, "the file is UTF-16 text"),
        (b"\x1f\x8b\x08", "the file is compressed"),
        (b"\x1b[1m--- a/f\x1b[m\n", "the file has terminal colour codes"),
        (b"Subject: nothing\n", "no line starts a unified diff"),
    ] {
        check(&sample(), patch, &format!("it holds no changes: {what}"));
    }
}

#[test]
fn other_diff_formats_even_after_a_good_diff() {
    for (text, what) in [
        ("*** a/g\n--- b/g\n***************\n*** 1 ****\n", "a context diff (`diff -c`)"),
        ("diff --cc g\n", "a combined diff of a merge"),
        ("diff a/g b/g\n1c1\n< a\n", "a diff without `-u`"),
        ("Binary files a/g and b/g differ\n", "content is not in the patch"),
        (
            "diff --git a/g b/g\nindex 1..2 100644\nBinary files a/g and b/g differ\n",
            "content is not in the patch",
        ),
        ("diff --git a/g b/g\nindex 1..2 160000\n", "cannot change a submodule"),
    ] {
        let message = sample().refuse(format!("{LABELS}{HUNK}{text}"));
        assert!(message.contains(what), "{message}");
    }
}

#[test]
fn creating_what_exists() {
    let tree = Tree::new(&[("f", "a\n"), ("d/x", "x\n")]);
    check(&tree, create("b/f"), "the patch creates f, which already exists");
    check(
        &tree,
        "diff --git a/d/x b/f\nrename from d/x\nrename to f\n",
        "the patch creates f, which already exists",
    );
    check(
        &tree,
        create("b/d/x"),
        "the patch creates d/x, which already exists with that content: the change is already applied",
    );
    check(&tree, create("b/d"), "d already exists as a folder");
    check(&tree, create("b/f/g"), "f/g cannot be created: f is a file");
}

#[test]
fn deleting_a_file_that_holds_more() {
    let patch = "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n";
    check(&sample(), patch, "the patch deletes f, which holds more than the patch removes");
}

#[test]
fn wrong_strip_level() {
    assert_eq!(
        sample().refuse(format!("--- a/src/f\n+++ b/src/f\n{HUNK}")),
        "the file src/f does not exist\nhint: `strip = 2` on this patch would find f"
    );
    assert_eq!(
        sample().refuse(format!("--- f.orig\n+++ f\n{HUNK}")),
        "`strip = 1` leaves nothing of the name f\nhint: `strip = 0` on this patch would find f"
    );
}

#[test]
fn binary_patch_that_does_not_fit() {
    let (old, new) = (Tree::new(&[("f", "\0old")]), Tree::new(&[("f", &"\0".repeat(100_000))]));
    let patch = String::from_utf8(diff(old.root(), new.root()).unwrap()).unwrap();
    check(&sample(), &patch, "f is not the binary file that the patch was made from");
    check(&new, &patch, "f: the change is already applied");

    let damaged = "the binary data for f is damaged, or yields more than 256 MiB";
    check(&old, patch.replace("literal 100000", "literal 10"), damaged);
    check(&old, patch.split_inclusive('\n').take(5).collect::<String>(), damaged);
    check(
        &old,
        patch.replace("literal 100000", "literal 99999999999"),
        "line 4 of the patch: the size of binary data must be a number within the limit of 256 MiB",
    );
}

#[test]
fn copies_past_the_size_limit() {
    let tree = Tree::new(&[("f", &"x".repeat(1 << 20))]);
    let patch: String =
        (0..1025).map(|n| format!("diff --git a/f b/{n}\ncopy from f\ncopy to {n}\n")).collect();
    check(&tree, patch, "the changed files exceed the limit of 1024 MiB");
}
