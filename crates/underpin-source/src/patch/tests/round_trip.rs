//! What `diff` writes must turn the old tree into the new one, here and in git.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use fastrand::Rng;

use super::tree::Tree;
use crate::patch::diff;

fn random_tree(seed: u64) -> Tree {
    const NAMES: [&[u8]; 5] = [b"f", b"a b ", b"\xc3\xa9\xff", b"q\"\\\t\n", b"x.orig"];
    const LINES: [&[u8]; 8] =
        [b"a\n", b"b\n", b"\n", b"c\r\n", b"\xe9\n", b"- \n", b"--\n", b"end"];
    let mut rng = Rng::with_seed(seed);
    let tree = Tree::new(&[]);
    for name in NAMES {
        let mut path = PathBuf::from(OsStr::from_bytes(name));
        if rng.u8(..5) == 0 {
            path.push("inner");
        }
        match rng.u8(..9) {
            0 => continue,
            1 => {
                tree.link(&path, format!("target {}", rng.u8(..2)));
                continue;
            }
            2 => tree.write(&path, ""),
            3 => tree.write(
                &path,
                (0..rng.usize(1..200)).map(|n| n as u8 & rng.u8(..)).collect::<Vec<_>>(),
            ),
            _ => tree.write(
                &path,
                (0..rng.usize(..30))
                    .flat_map(|_| LINES[rng.usize(..8)])
                    .copied()
                    .collect::<Vec<_>>(),
            ),
        }
        if rng.u8(..4) == 0 {
            tree.chmod(&path, 0o755);
        }
    }
    tree
}

#[test]
#[ignore = "needs git"]
fn random_trees() {
    for seed in 0..100 {
        let (ours, gits, new) = (random_tree(seed), random_tree(seed), random_tree(!seed));
        let patch = diff(ours.root(), new.root()).unwrap();
        let story = format!("seed {seed}\n{}", String::from_utf8_lossy(&patch));
        assert_eq!(ours.apply(&patch), [""; 0], "{story}");
        assert_eq!(ours.snapshot(), new.snapshot(), "{story}");
        let output = gits.run("git apply", &patch);
        assert!(output.status.success(), "{story}{output:?}");
        assert_eq!(gits.snapshot(), new.snapshot(), "{story}");
    }
}

#[test]
fn equal_trees_give_nothing_whatever_is_in_git() {
    let (old, new) = (random_tree(1), random_tree(1));
    new.write(".git/HEAD", "x");
    new.write("module/.git", "x");
    assert_eq!(diff(old.root(), new.root()).unwrap(), b"");
}

#[test]
#[ignore = "needs git"]
fn text_is_what_git_writes() {
    let old: String = (0..40).map(|n| format!("{n}\n")).collect();
    let (repo, before) = (Tree::new(&[("f", &old)]), Tree::new(&[("f", &old)]));
    repo.git("init -q");
    repo.commit();
    repo.write("f", old.replace("\n5\n", "\nfive\n").replace("\n30\n", "\n"));
    let patch = diff(before.root(), repo.root()).unwrap();
    assert_eq!(String::from_utf8(patch), String::from_utf8(repo.git("diff")));
}
