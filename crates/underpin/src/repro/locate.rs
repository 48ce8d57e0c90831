//! Says where two versions of a file differ: in which archive member, ELF section or line, and in what.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, SectionKind};
use serde::Serialize;
use underpin_base::report;

/// How many bytes are shown before the first that differs, and in all.
const LEAD: usize = 40;
const WIDTH: usize = 120;
const SHORTEST_STRING: usize = 4;
const STRINGS_SHOWN: usize = 3;
const BUILD_ID: &str = ".note.gnu.build-id";

type Pair<'a> = [&'a [u8]; 2];

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    pub(super) place: String,
    pub(super) first: String,
    pub(super) second: String,
}

impl Finding {
    pub(super) fn new(place: impl ToString, [first, second]: [String; 2]) -> Self {
        Self { place: place.to_string(), first, second }
    }
}

/// At least one finding for two files that differ, the most telling first.
pub(super) fn differences(files: Pair<'_>) -> Vec<Finding> {
    let structured = in_archives(files).or_else(|| in_sections(files)).or_else(|| in_lines(files));
    structured.filter(|found| !found.is_empty()).unwrap_or_else(|| in_data("content", files))
}

/// The named parts of a file. Archives and object files can both repeat a name.
#[derive(Default)]
struct Parts<'a>(BTreeMap<String, Vec<&'a [u8]>>);

impl<'a> Parts<'a> {
    fn add(&mut self, name: &[u8], data: &'a [u8]) {
        self.0.entry(String::from_utf8_lossy(name).into_owned()).or_default().push(data);
    }

    /// A part that one side lacks counts as empty there.
    fn unequal(&self, other: &Self) -> Vec<(String, Pair<'a>)> {
        let mut found = Vec::new();
        for name in self.0.keys().chain(other.0.keys()).collect::<BTreeSet<_>>() {
            let lists = [self, other].map(|parts| parts.0.get(name).map_or(&[][..], Vec::as_slice));
            let pairs = (0..lists[0].len().max(lists[1].len()))
                .map(|index| lists.map(|list| list.get(index).copied().unwrap_or_default()));
            found.extend(pairs.filter(|[a, b]| a != b).map(|pair| (name.clone(), pair)));
        }
        found
    }
}

fn in_archives(files: Pair<'_>) -> Option<Vec<Finding>> {
    let [first, second] = files.map(|bytes| {
        let mut parts = Parts::default();
        for member in ArchiveFile::parse(bytes).ok()?.members() {
            let member = member.ok()?;
            parts.add(member.name(), member.data(bytes).ok()?);
        }
        Some(parts)
    });
    let mut found = Vec::new();
    for (name, pair) in first?.unequal(&second?) {
        for inner in differences(pair) {
            found.push(Finding { place: format!("member {name}, {}", inner.place), ..inner });
        }
    }
    Some(found)
}

fn in_sections(files: Pair<'_>) -> Option<Vec<Finding>> {
    // Bytes that look like text in any other section are chance.
    let mut with_strings = HashSet::new();
    let [first, second] = files.map(|bytes| {
        let mut parts = Parts::default();
        for section in object::File::parse(bytes).ok()?.sections() {
            let name = section.name().ok()?;
            parts.add(name.as_bytes(), section.data().ok()?);
            let is_data = matches!(
                section.kind(),
                SectionKind::Data
                    | SectionKind::ReadOnlyData
                    | SectionKind::ReadOnlyString
                    | SectionKind::OtherString
            );
            if (is_data && !name.starts_with(".eh_frame")) || [".dynstr", ".strtab"].contains(&name)
            {
                with_strings.insert(name);
            }
        }
        Some(parts)
    });
    let mut unequal = first?.unequal(&second?);
    // It is a hash of the rest, so it is news only when nothing else differs.
    if unequal.len() > 1 {
        unequal.retain(|(name, _)| name != BUILD_ID);
    }
    let (mut telling, mut others) = (Vec::new(), Vec::new());
    for (name, pair) in unequal {
        let place = format!("section {name}");
        let is_text = with_strings.contains(name.as_str());
        let strings = if is_text { in_strings(&place, pair) } else { Vec::new() };
        if strings.is_empty() {
            others.push(in_bytes(&place, pair));
        }
        telling.extend(strings);
    }
    // A string of another length moves all that follows it, in many sections.
    if !telling.is_empty() && others.len() > 1 {
        let more = report::count(others.len() - 1, "other section", "other sections");
        others.truncate(1);
        others[0].place += &format!(", and {more}");
    }
    telling.extend(others);
    Some(telling)
}

fn in_lines(files: Pair<'_>) -> Option<Vec<Finding>> {
    if files.iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    let before = &files[0][..first_unequal(files)];
    let number = memchr::memchr_iter(b'\n', before).count();
    let lines = files
        .map(|bytes| bytes.split_inclusive(|byte| *byte == b'\n').nth(number).unwrap_or_default());
    Some(vec![Finding::new(format!("line {}", number + 1), excerpts(lines))])
}

fn in_data(place: &str, pair: Pair<'_>) -> Vec<Finding> {
    let mut found = in_strings(place, pair);
    found.push(in_bytes(place, pair));
    found
}

/// Pairs, in their order, the strings that only one side has.
fn in_strings(place: &str, pair: Pair<'_>) -> Vec<Finding> {
    let [first, second] = pair.map(|bytes| {
        let runs = bytes.split(|byte| !byte.is_ascii_graphic() && *byte != b' ');
        runs.filter(|run| run.len() >= SHORTEST_STRING).collect::<Vec<_>>()
    });
    let [mut first, mut second] = [(&first, &second), (&second, &first)].map(|(own, other)| {
        let other: HashSet<&&[u8]> = other.iter().collect();
        own.iter().filter(move |run| !other.contains(run)).copied()
    });
    let pairs = std::iter::from_fn(|| {
        let pair = [first.next(), second.next()];
        (pair != [None, None]).then(|| pair.map(Option::unwrap_or_default))
    });
    pairs.take(STRINGS_SHOWN).map(|pair| Finding::new(place, excerpts(pair))).collect()
}

fn in_bytes(place: &str, pair: Pair<'_>) -> Finding {
    let offset = first_unequal(pair);
    let shown = pair.map(|bytes| match &bytes[offset..bytes.len().min(offset + 8)] {
        [] => "(ends here)".to_owned(),
        bytes => hex::encode(bytes),
    });
    Finding::new(format!("{place}, at byte {offset}"), shown)
}

fn first_unequal([first, second]: Pair<'_>) -> usize {
    first.iter().zip(second).take_while(|(a, b)| a == b).count()
}

/// Rust's strings have no terminator, so one run of text can be many pages long.
fn excerpts(pair: Pair<'_>) -> [String; 2] {
    let fits = pair.iter().all(|text| text.len() <= WIDTH);
    let start = if fits { 0 } else { first_unequal(pair).saturating_sub(LEAD) };
    pair.map(|text| {
        let end = text.len().min(start + WIDTH);
        let dots = |cut: bool| if cut { "…" } else { "" };
        let shown = String::from_utf8_lossy(&text[start..end]);
        let shown = shown.trim_end_matches('\n').replace(char::is_control, "\u{fffd}");
        match text {
            [] => "(nothing)".to_owned(),
            _ => format!("{}{shown}{}", dots(start > 0), dots(end < text.len())),
        }
    })
}
