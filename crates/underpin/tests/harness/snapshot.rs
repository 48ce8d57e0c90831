//! Compares a text with a snapshot of it.

/// Whether `snapshot` describes the whole of `text`.
///
/// `[..]` stands for any text within a line, and a line of `...` for any number of lines that are indented as far.
pub fn matches(snapshot: &str, text: &str) -> bool {
    lines_match(&snapshot.lines().collect::<Vec<_>>(), &text.lines().collect::<Vec<_>>())
}

/// A snapshot that opens with a line break is indented with the code around it. This takes that indentation off.
pub fn unindented(snapshot: &str) -> String {
    let Some(body) = snapshot.strip_prefix('\n') else { return snapshot.to_owned() };
    let margin = &body[..body.len() - body.trim_start_matches(' ').len()];
    let lines = body.lines().map(|line| line.strip_prefix(margin).unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}

fn lines_match(patterns: &[&str], lines: &[&str]) -> bool {
    let Some((pattern, rest)) = patterns.split_first() else { return lines.is_empty() };
    if let Some(margin) = pattern.strip_suffix("...").filter(|margin| margin.trim().is_empty()) {
        let most = lines.iter().take_while(|line| line.starts_with(margin)).count();
        return (0..=most).any(|skipped| lines_match(rest, &lines[skipped..]));
    }
    lines.first().is_some_and(|line| line_matches(pattern, line)) && lines_match(rest, &lines[1..])
}

fn line_matches(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("[..]") else { return pattern == line };
    line.strip_prefix(start).is_some_and(|line| {
        (0..=line.len()).filter_map(|at| line.get(at..)).any(|end| line_matches(rest, end))
    })
}

#[test]
fn a_snapshot_leaves_open_only_what_it_marks() {
    let snapshot = unindented(
        "
        error: [..] failed
          ...
        hint: again",
    );
    for (text, expected) in [
        ("error: größe failed\nhint: again\n", true),
        ("error: a failed\n  one\n    two\nhint: again\n", true),
        ("error: a failed twice\nhint: again\n", false),
        ("error: a\n  b failed\nhint: again\n", false),
        ("error: a failed\nhint: other\nhint: again\n", false),
        ("error: a failed\nhint: again\nhint: other\n", false),
        ("error: a failed\n", false),
    ] {
        assert_eq!(matches(&snapshot, text), expected, "{text}");
    }
}
