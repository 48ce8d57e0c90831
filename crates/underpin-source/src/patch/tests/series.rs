//! Quilt series files.

use crate::patch::series::{SeriesEntry, series};

#[test]
fn names_levels_and_comments() {
    let entry = |name: &str, strip| SeriesEntry { name: name.to_owned(), strip };
    assert_eq!(
        series("\u{feff}a.patch\r\n\r\n# off.patch\r\n  d/b#1.patch\t-p0 # why\r\n").unwrap(),
        [entry("a.patch", None), entry("d/b#1.patch", Some(0))]
    );
}

#[test]
fn other_options_name_their_line() {
    for (options, word) in [("-R", "-R"), ("-pab", "-pab"), ("-p1 -p2", "-p2")] {
        let error = series(&format!("a\nb {options}\n")).unwrap_err();
        assert_eq!(error.headline(), format!("line 2: `{word}` after b is not supported"));
    }
}
