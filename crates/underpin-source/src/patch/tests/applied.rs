//! One test for each form of patch that applies.

use super::tree::{STRICT, Tree};
use crate::patch::{PatchOptions, apply};

const HUNK: &str = "@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n";

#[track_caller]
fn check(before: &[(&str, &str)], patch: &str, after: &[(&str, &str)]) -> Vec<String> {
    let tree = Tree::new(before);
    let notes = tree.apply(patch);
    assert_eq!(tree.snapshot(), Tree::new(after).snapshot());
    notes
}

#[track_caller]
fn check_hunks(before: &str, hunks: &str, after: &str) -> Vec<String> {
    check(&[("f", before)], &format!("--- a/f\n+++ b/f\n{hunks}"), &[("f", after)])
}

#[track_caller]
fn check_header(name: &str, header: &str) {
    check(&[(name, "a\nb\nc\n")], &format!("{header}{HUNK}"), &[(name, "a\nB\nc\n")]);
}

#[test]
fn plain_quilt_and_git_diffs_in_one_file() {
    let patch = format!(
        "diff -u a/f b/f\n--- a/f\n+++ b/f\n{HUNK}\
         diff --git a/x b/y\nsimilarity index 100%\nrename from x\nrename to y\n\
         --- a/g\n+++ b/g\n{HUNK}\
         Index: p/h\n==========\n--- p.orig/h\n+++ p/h\n{HUNK}\
         diff --git a/i b/i\nindex 1111111..2222222 100644\n--- a/i\n+++ b/i\n{HUNK}"
    );
    let (old, new) = ("a\nb\nc\n", "a\nB\nc\n");
    let notes = check(
        &[("f", old), ("g", old), ("h", old), ("i", old), ("x", old)],
        &patch,
        &[("f", new), ("g", new), ("h", new), ("i", new), ("y", old)],
    );
    assert!(notes.is_empty());
}

#[test]
fn backup_names_and_timestamps() {
    check_header(
        "f",
        "--- a/f.orig\t2024-01-01 10:00:00.0 +0100\n+++ b/f\t2024-01-02 10:00:00.0 +0100\n",
    );
    check_header("f", "--- a/f  Mon Jan  1 10:00:00 2024\n+++ b/f.new  2024-01-02 10:00:00\n");
    check_header("f", "--- /backup/f\n+++ ./f\n");
    check_header("f", "--- a/f\t1970-01-01 00:00:00 +0000\n+++ b/f\t1970-01-01 00:00:00 +0000\n");
    let old = "a\nb\nc\n";
    let patch = format!("--- a/f.orig\n+++ b/f\n{HUNK}");
    check(&[("f", old), ("f.orig", old)], &patch, &[("f", "a\nB\nc\n"), ("f.orig", old)]);
}

#[test]
fn quoted_names_and_spaces() {
    check_header("é\t\"", "--- \"a/\\303\\251\\t\\\"\"\n+++ \"b/\\303\\251\\t\\\"\"\n");
    check_header("my dir/a b", "--- a/my dir/a b\t\n+++ b/my dir/a b\t\n");
    check_header("a b", "--- a/a b\n+++ b/a b\n");
    check(&[], "diff --git a/x b/y b/x b/y\nnew file mode 100644\n", &[("x b/y", "")]);
}

#[test]
fn byte_order_mark() {
    check_header("f", "\u{feff}--- a/f\n+++ b/f\n");
}

#[test]
fn description_with_diff_like_lines() {
    check_header(
        "f",
        "Description: x\n- one\n+ two\n--- was\n+++ is\ndiff --git is used\n---\n--- a/f\n+++ b/f\n",
    );
}

#[test]
fn diff_quoted_in_a_commit_message() {
    let patch = format!(
        "Subject: [PATCH] x\n\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+no\n---\n f | 2 +-\n \
         1 file changed\n\n--- a/f\n+++ b/f\n{HUNK}-- \n2.47.3\n"
    );
    assert_eq!(
        check(&[("f", "a\nb\nc\n")], &patch, &[("f", "a\nB\nc\n")]),
        ["fix.patch: the diff at line 5 is part of a commit message and was not applied"]
    );
}

#[test]
#[ignore = "needs git"]
fn mails_with_renames_copies_modes_and_binary_deltas() {
    let text: String = (0..30).map(|n| format!("line {n}\n")).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut blob: Vec<u8> = (0..200_000).map(|_| rng.u8(..)).collect();
    let [repo, tree, crlf] = [(); 3].map(|()| {
        let tree = Tree::new(&[("a", &text), ("gone/empty", ""), ("list", "- \n")]);
        tree.write("blob", &blob);
        tree
    });
    repo.git("init -q");
    repo.commit();
    repo.write("a", text.replace("line 3\n", "three\n"));
    repo.write("z copy", text.replace("line 20\n", "twenty\n"));
    repo.write("list", "");
    repo.commit();
    repo.git("mv a é");
    repo.git("rm -q gone/empty");
    repo.chmod("z copy", 0o755);
    blob[150_000] ^= 1;
    repo.write("blob", &blob);
    repo.write("new blob", b"\0\x01");
    repo.link("link", "é");
    repo.commit();

    let patch = String::from_utf8(repo.git("format-patch -C --stdout -2")).unwrap();
    for form in ["copy from", "rename from", "\ndelta ", "\nliteral ", "new mode"] {
        assert!(patch.contains(form), "{form}");
    }
    tree.apply(&patch);
    crlf.apply(patch.replace('\n', "\r\n"));
    assert!(tree.snapshot() == repo.snapshot() && crlf.snapshot() == repo.snapshot());
}

#[test]
fn swapped_files() {
    let patch = "diff --git a/a b/b\nrename from a\nrename to b\n\
                 diff --git a/b b/a\nrename from b\nrename to a\n";
    check(&[("a", "1"), ("b", "2")], patch, &[("a", "2"), ("b", "1")]);
}

#[test]
fn one_file_changed_twice_then_renamed() {
    let patch = format!(
        "--- a/f\n+++ b/f\n{HUNK}--- a/f\n+++ b/f\n@@ -2 +2 @@\n-B\n+BB\n\
         diff --git a/f b/g\nrename from f\nrename to g\n"
    );
    check(&[("f", "a\nb\nc\n")], &patch, &[("g", "a\nBB\nc\n")]);
}

#[test]
fn new_and_deleted_files() {
    for absent in [
        "/dev/null",
        "a/d/f\t1970-01-01 00:00:00.000000000 +0000",
        "a/d/f\t1969-12-31 16:00:00.000000000 -0800",
        "a/d/f\tThu Jan  1 01:00:00 1970",
    ] {
        check(&[], &format!("--- {absent}\n+++ b/d/f\n@@ -0,0 +1 @@\n+x\n"), &[("d/f", "x\n")]);
        check(&[("d/f", "x\n")], &format!("--- b/d/f\n+++ {absent}\n@@ -1 +0,0 @@\n-x\n"), &[]);
    }
    check(&[], "--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+x\n", &[("f", "x\n")]);
    check_hunks("x\n", "@@ -1 +0,0 @@\n-x\n", "");
}

#[test]
fn zero_context_and_omitted_counts() {
    let hunks = "@@ -0,0 +1 @@\n+0\n@@ -2 +2,0 @@\n-b\n@@ -3,0 +4 @@\n+d\n";
    check_hunks("a\nb\nc\n", hunks, "0\na\nc\nd\n");
}

#[test]
fn no_newline_at_the_end() {
    check_hunks("a", "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n", "a\n");
    check_hunks("a\n", "@@ -1 +1 @@\n-a\n+a\n\\ Kein Zeilenumbruch\n", "a");
    check_hunks("a\nb\nc\n", HUNK.trim_end(), "a\nB\nc\n");
}

#[test]
fn trimmed_blank_context() {
    check_hunks("\nb\n\tc\n", "@@ -1,3 +1,3 @@\n\n-b\n+B\n\tc\n", "\nB\n\tc\n");
    check_hunks("a\nb\n\nd\n", "@@ -1,3 +1,3 @@\n a\n-b\n+B\n", "a\nB\n\nd\n");
}

#[test]
fn blank_line_between_hunks() {
    check_hunks("a\nb\n", "@@ -1 +1 @@\n-a\n+A\n\n@@ -2 +2 @@\n-b\n+B\n", "A\nB\n");
}

#[test]
fn bytes_that_are_not_utf8() {
    let tree = Tree::new(&[]);
    tree.write("f", b"\xe9\n");
    tree.apply(b"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-\xe9\n+\xff\n");
    assert_eq!(fs_err::read(tree.root().join("f")).unwrap(), b"\xff\n");
}

#[test]
fn patch_saved_with_crlf() {
    let patch = format!("--- a/f\n+++ b/f\n{HUNK}").replace('\n', "\r\n");
    check(&[("f", "a\nb\nc\n")], &patch, &[("f", "a\nB\nc\n")]);
    check(&[("f", "a\r\nb\r\nc\r\n")], &patch, &[("f", "a\r\nB\r\nc\r\n")]);
}

#[test]
fn offset_is_reported() {
    let notes = check_hunks("x\ny\na\nb\nc\n", HUNK, "x\ny\na\nB\nc\n");
    assert_eq!(notes, ["fix.patch: hunk 1 of f applied at line 3 (offset +2)"]);
}

#[test]
fn fuzz_on_request_keeps_the_files_context() {
    let tree = Tree::new(&[("f", "x\nb\nc\n")]);
    let patch = format!("--- a/f\n+++ b/f\n{HUNK}");
    let notes = apply(tree.root(), "p", patch.as_bytes(), PatchOptions { fuzz: 2, ..STRICT });
    assert_eq!(notes.unwrap(), ["p: hunk 1 of f applied at line 1 (fuzz 1)"]);
    assert_eq!(tree.read("f"), "x\nB\nc\n");
}

#[test]
fn other_strip_levels() {
    for (strip, name) in [(0, "d/f"), (2, "x//y/d/f"), (3, "/home/me/d/f")] {
        let tree = Tree::new(&[("d/f", "a\nb\nc\n")]);
        let patch = format!("--- {name}\n+++ {name}\n{HUNK}");
        apply(tree.root(), "p", patch.as_bytes(), PatchOptions { strip, ..STRICT }).unwrap();
        assert_eq!(tree.read("d/f"), "a\nB\nc\n");
    }
}

#[test]
fn files_are_replaced_and_keep_the_exec_bit() {
    let tree = Tree::new(&[("f", "a\nb\nc\n")]);
    tree.chmod("f", 0o500);
    fs_err::hard_link(tree.root().join("f"), tree.root().join("twin")).unwrap();
    tree.apply(format!("--- a/f\n+++ b/f\n{HUNK}--- /dev/null\n+++ b/g\n@@ -0,0 +1 @@\n+x\n"));
    assert_eq!((tree.mode("f"), tree.mode("g")), (0o755, 0o644));
    assert_eq!(tree.read("twin"), "a\nb\nc\n");
    let time = |name| fs_err::metadata(tree.root().join(name)).unwrap().modified().unwrap();
    assert_eq!(time("f"), time("g"));
}
