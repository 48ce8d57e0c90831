//! `refresh` changes the line numbers and nothing else.

use super::tree::{STRICT, Tree};
use crate::patch::refresh;

#[test]
fn only_line_numbers_change() {
    let patch = |first: &str, second: &str| {
        format!(
            "\u{feff}From: A\nSubject: x\n\n--- a/f\t2024-01-01\n+++ b/f\n@@ {first} @@ main()\n-a\n+A\n+A\n\n\
             @@ {second} @@\n-c\n-- \n2.47.3\n"
        )
        .replace('\n', "\r\n")
    };
    let tree = Tree::new(&[("f", &format!("{}a\nb\nb\nc\n", "new\n".repeat(9)))]);
    let refreshed =
        refresh(tree.root(), "p", patch("-1 +1,2", "-3,1 +3,0").as_bytes(), STRICT).unwrap();
    assert_eq!(String::from_utf8(refreshed).unwrap(), patch("-10 +10,2", "-13,1 +13,0"));
    assert!(tree.read("f").ends_with("A\nA\nb\nb\n"));
}
