//! Reads what this machine's dpkg records about an installed library, and compares versions as dpkg does.

use std::cmp::Ordering;
use std::collections::BTreeSet;

const DATABASE: &str = "/var/lib/dpkg/info";

/// A line of `Depends` in which `#MINVER#` stands for the version, which may be empty.
pub(super) struct Minimum {
    pub(super) template: String,
    pub(super) version: String,
}

impl Minimum {
    pub(super) fn of(package: &str, version: &str) -> Self {
        Self { template: format!("{package} #MINVER#"), version: version.to_owned() }
    }

    pub(super) fn relations(&self) -> Vec<String> {
        let bound = match self.version.as_str() {
            "" | "0" => String::new(),
            version => format!(" (>= {version})"),
        };
        let line = self.template.replace(" #MINVER#", &bound);
        line.split(',').map(|relation| relation.trim().to_owned()).collect()
    }
}

/// What a binary with these imports, each a name and its version, needs for `soname`. `None` if no package has it.
pub(super) fn minimums(
    soname: &str,
    imports: &BTreeSet<&(String, Option<String>)>,
) -> Option<Vec<Minimum>> {
    let paths = std::fs::read_dir(DATABASE).ok()?.flatten().map(|entry| entry.path());
    // The packages of a cross compiler, and those for 32 bits, have libraries of the same names.
    let is_native = |name: &str| match name.split_once(':') {
        Some((_, arch)) => arch == debian_arch(std::env::consts::ARCH),
        None => {
            !name.ends_with("-cross") && !name.starts_with("lib32") && !name.starts_with("libx32")
        }
    };
    let paths = BTreeSet::from_iter(
        paths.filter(|path| path.file_stem().and_then(|stem| stem.to_str()).is_some_and(is_native)),
    );
    let texts = |kind: &'static str| {
        let own = paths.iter().filter(move |path| path.extension() == Some(kind.as_ref()));
        own.filter_map(|path| std::fs::read_to_string(path).ok())
    };
    let by_symbols = texts("symbols").find_map(|text| in_symbols(&text, soname, imports));
    by_symbols.or_else(|| texts("shlibs").find_map(|text| Some(vec![in_shlibs(&text, soname)?])))
}

pub(super) fn debian_arch(arch: &str) -> &str {
    match arch {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// A library's line is followed by its other templates, its fields, and `NAME@VERSION MINIMUM [TEMPLATE]` for each symbol.
fn in_symbols(
    text: &str,
    soname: &str,
    imports: &BTreeSet<&(String, Option<String>)>,
) -> Option<Vec<Minimum>> {
    let mut lines = text.lines();
    let mut templates = vec![lines.find_map(|line| line.strip_prefix(soname)?.strip_prefix(' '))?];
    let (mut used, mut all) = (Vec::new(), Vec::new());
    for line in lines.take_while(|line| line.starts_with([' ', '|', '*', '#'])) {
        templates.extend(line.strip_prefix('|').map(str::trim));
        let mut words = line.strip_prefix(' ').unwrap_or_default().split_whitespace();
        let Some(((name, version), minimum)) =
            words.next().and_then(|symbol| symbol.rsplit_once('@')).zip(words.next())
        else {
            continue;
        };
        let template = words.next().and_then(|index| index.parse().ok()).unwrap_or(0_usize);
        all.extend((template == 0).then_some(minimum));
        if imports.contains(&(name.to_owned(), (version != "Base").then(|| version.to_owned()))) {
            used.push((template, minimum));
        }
    }
    used.push((0, all.into_iter().min_by(|a, b| compare(a, b)).unwrap_or_default()));
    let minimums = used.into_iter().filter_map(|(index, version)| {
        Some(Minimum { template: (*templates.get(index)?).to_owned(), version: version.to_owned() })
    });
    Some(minimums.collect())
}

/// A line is `libNAME NUMBER RELATIONS`, for `libNAME.so.NUMBER` or `libNAME-NUMBER.so`.
fn in_shlibs(text: &str, soname: &str) -> Option<Minimum> {
    text.lines().find_map(|line| {
        let (name, rest) = line.split_once(char::is_whitespace)?;
        let (number, relations) = rest.trim().split_once(char::is_whitespace)?;
        let is_meant = [format!("{name}.so.{number}"), format!("{name}-{number}.so")]
            .contains(&soname.to_owned());
        is_meant.then(|| Minimum { template: relations.to_owned(), version: String::new() })
    })
}

pub(super) fn compare(a: &str, b: &str) -> Ordering {
    let parts = |version: &str| {
        let (epoch, rest) = version.split_once(':').unwrap_or(("0", version));
        let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
        [epoch, upstream, revision].map(weights)
    };
    parts(a).cmp(&parts(b))
}

/// Text and numbers alternate. In text, `~` comes before the end, and letters come before other characters.
fn weights(mut text: &str) -> Vec<i64> {
    let mut weights = Vec::new();
    loop {
        let rest = text.trim_start_matches(|c: char| !c.is_ascii_digit());
        weights.extend(text[..text.len() - rest.len()].bytes().map(|byte| match byte {
            b'~' => -1,
            byte if byte.is_ascii_alphabetic() => byte.into(),
            byte => i64::from(byte) + 256,
        }));
        text = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        weights.extend([0, rest[..rest.len() - text.len()].parse().unwrap_or(0)]);
        if text.is_empty() {
            weights.push(0);
            return weights;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_are_in_the_order_of_debians_policy() {
        let order = [
            "0", "1.0~~", "1.0~rc1", "1.0", "1.0-1~", "1.0-1", "1.0a", "1.0+b", "1.0.1", "1.9",
            "1.10", "1:0.1",
        ];
        for pair in order.windows(2) {
            assert!(super::compare(pair[0], pair[1]).is_lt(), "{pair:?}");
        }
    }
}
