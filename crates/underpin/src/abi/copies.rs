//! Finds the C++ symbols that a library exports only because its own code uses a template or an inline function.
//! Each user compiles its own copy of those, and the optimiser decides which are left.

use std::collections::BTreeSet;
use std::path::Path;

use underpin_base::files;

/// What may come before a name: the marks of a vtable, type information, a guard, a local, a scope and `const`.
const MARKS: [&str; 10] = ["TV", "TI", "TS", "TT", "GV", "Z", "N", "K", "P", "R"];
/// With the operators `new` and `delete`.
const STANDARD_LIBRARY: [&str; 12] =
    ["nw", "na", "dl", "da", "St", "Sa", "Sb", "Sd", "Si", "So", "Ss", "9__gnu_cxx"];

/// A mangled name from its first scope on.
fn unmarked(symbol: &str) -> Option<&str> {
    let mut rest = symbol.strip_prefix("_Z")?;
    while let Some(shorter) = MARKS.iter().find_map(|mark| rest.strip_prefix(mark)) {
        rest = shorter;
    }
    Some(rest)
}

pub(super) fn is_standard(symbol: &str) -> bool {
    unmarked(symbol)
        .is_some_and(|rest| STANDARD_LIBRARY.iter().any(|start| rest.starts_with(start)))
}

/// The name of a template, or else of a function. Other data, such as a class's vtable, has none.
pub(super) fn subject(symbol: &str, is_function: bool) -> Option<&str> {
    let (mut rest, mut name) = (unmarked(symbol)?, None);
    // An operator has no name, so that of its first operand's class stands for it.
    if is_function {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    }
    while let Some(digits @ 1..) = rest.find(|c: char| !c.is_ascii_digit()) {
        let (last, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
        (name, rest) = (Some(last), after);
    }
    name.filter(|_| is_function || rest.starts_with('I'))
}

/// Those of `names` that no header below `root` has. Nobody can have been promised such a one.
pub(super) fn private<'a>(mut names: BTreeSet<&'a str>, root: &Path) -> BTreeSet<&'a str> {
    let folder = root.join("include");
    for path in files::list(&folder, |_| names.is_empty()).unwrap_or_default() {
        let text =
            files::read_limited(&folder.join(path), files::MAX_TEXT_BYTES).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let code = text.split("*/").flat_map(|part| part.split("/*").next()).flat_map(str::lines);
        let code = Vec::from_iter(code.flat_map(|line| line.split("//").next())).join(" ");
        for word in code.split(|c: char| !c.is_alphanumeric() && c != '_') {
            names.remove(word);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mangled_name_tells_its_template() {
        assert!(super::is_standard("_ZTVSt23_Sp_counted_ptr_inplaceIiE"));
        assert!(!super::is_standard("_Z4takeSt6vectorIiE"));
        assert_eq!(super::subject("_ZNK2ns3BoxIiE3getEv", true), Some("Box"));
        assert_eq!(super::subject("_ZTV3BoxIiE", false), Some("Box"));
        assert_eq!(super::subject("_ZTV5Shape", false), None);
        assert_eq!(super::subject("plain", true), None);
    }
}
