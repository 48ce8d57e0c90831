//! Reads the lists of files that compilers and linkers print.

/// The prerequisites in a dependency file, which is written for make.
pub(super) fn prerequisites(text: &str) -> Vec<String> {
    let text = text.replace("\\\n", " ").replace("\\ ", "\0");
    let lists = text.lines().filter_map(|rule| Some(rule.split_once(": ")?.1));
    let words = lists.flat_map(str::split_whitespace);
    words.map(|word| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$")).collect()
}

/// The file that a line of the linker's trace may name, and whether the line is about a member of it.
pub(super) fn linker_input(line: &str) -> (&str, bool) {
    let line = line.strip_prefix("trace: ").unwrap_or(line);
    match (
        line.strip_prefix('(').and_then(|rest| rest.rsplit_once(')')),
        line.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')),
    ) {
        (Some((archive, _)), _) => (archive, true),
        (_, Some((option, library))) if option.ends_with(' ') => (library, false),
        (_, Some((archive, _))) => (archive, true),
        _ => (line, false),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_dependency_file_may_escape_its_names() {
        let text = "a.o b.o: a.c /my\\ sdk/x\\#1.h \\\n /p$$q.h\n/p$$q.h:\n";
        assert_eq!(super::prerequisites(text), ["a.c", "/my sdk/x#1.h", "/p$q.h"]);
    }

    #[test]
    fn each_linker_has_its_own_way_to_name_a_member() {
        for (line, expected) in [
            ("/lib/libc.so.6", ("/lib/libc.so.6", false)),
            ("-lm (/lib/libm.so)", ("/lib/libm.so", false)),
            ("(/lib (old)/libz.a)crc.o", ("/lib (old)/libz.a", true)),
            ("/lib/libz.a(crc.o)", ("/lib/libz.a", true)),
            ("trace: /lib/libz.a(crc.o)", ("/lib/libz.a", true)),
        ] {
            assert_eq!(super::linker_input(line), expected);
        }
    }
}
