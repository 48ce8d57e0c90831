//! Reads the database that `make -p` prints, and chooses goals and variables from it.

use std::collections::BTreeMap;

use underpin_base::elf::library_name;

use crate::builder::switches::{self, Wanted};
use crate::builder::work::INSTALL_PREFIX;
use crate::manifest::builders::LibraryKind;

/// The usual names of the install prefix.
pub(super) const PREFIXES: [&str; 7] = [
    "PREFIX",
    "prefix",
    "INSTALL_TOP",
    "INSTALL_PREFIX",
    "INSTALLPREFIX",
    "INSTALL_DIR",
    "INSTALLDIR",
];

/// The usual names of the folders below it, in capitals.
const FOLDERS: [(&str, &str); 11] = [
    ("BINDIR", "bin"),
    ("SBINDIR", "sbin"),
    ("LIBDIR", "lib"),
    ("USRLIBDIR", "lib"),
    ("INCLUDEDIR", "include"),
    ("INCDIR", "include"),
    ("DATADIR", "share"),
    ("SHAREDIR", "share"),
    ("MANDIR", "share/man"),
    ("PKGCONFIGDIR", "lib/pkgconfig"),
    ("ETCDIR", "etc"),
];

#[derive(Default)]
struct MakeRule {
    prerequisites: Vec<String>,
    recipe: String,
}

#[derive(Default)]
pub(super) struct Makefile {
    /// Those that the Makefiles set, as written.
    variables: BTreeMap<String, String>,
    rules: BTreeMap<String, MakeRule>,
}

fn is_extra(target: &str) -> bool {
    let words = switches::words(target);
    target == "check"
        || [words.first(), words.last()].into_iter().flatten().any(|word| switches::is_extra(word))
            && library_name(target).is_none()
}

/// The spelling of `on` that goes with `value`, if that is a boolean which says the opposite.
fn flipped(value: &str, on: bool) -> Option<&'static str> {
    const SPELLINGS: [[&str; 2]; 6] =
        [["no", "yes"], ["n", "y"], ["0", "1"], ["false", "true"], ["off", "on"], ["OFF", "ON"]];
    let pair = SPELLINGS.iter().find(|pair| pair[usize::from(!on)] == value)?;
    Some(pair[usize::from(on)])
}

impl Makefile {
    /// Of several databases, the last gives the rules. A variable that was later set on the command line is kept.
    pub(super) fn parse(database: &str) -> Self {
        let (mut this, mut comment, mut target) = (Self::default(), "", String::new());
        for line in database.lines() {
            if line.starts_with('#') {
                if line.starts_with("# Make data base") {
                    this.rules.clear();
                }
                comment = line;
                continue;
            }
            let words: Vec<&str> = line.splitn(3, ' ').collect();
            match (&words[..], std::mem::take(&mut comment)) {
                (_, _) if line.starts_with('\t') => {
                    this.rules.entry(target.clone()).or_default().recipe += line
                }
                ([name, "=" | ":=", value @ ..], origin) if origin.starts_with("# makefile") => {
                    this.variables.insert((*name).to_owned(), value.concat().trim().to_owned());
                }
                ([name, ..], origin)
                    if name.ends_with(':')
                        && origin != "# Not a target:"
                        && !line.contains('=') =>
                {
                    target = name.trim_end_matches(':').to_owned();
                    let prerequisites = line.split_whitespace().skip(1).filter(|word| *word != "|");
                    this.rules
                        .entry(target.clone())
                        .or_default()
                        .prerequisites
                        .extend(prerequisites.map(str::to_owned));
                }
                _ => target.clear(),
            }
        }
        this
    }

    pub(super) fn has(&self, target: &str) -> bool {
        self.rules.contains_key(target)
    }

    pub(super) fn present(&self, targets: &[&str]) -> Vec<String> {
        targets
            .iter()
            .filter(|target| self.has(target))
            .map(|target| (*target).to_owned())
            .collect()
    }

    /// The names by which these Makefiles take a prefix.
    pub(super) fn prefixes(&self) -> impl Iterator<Item = &'static str> {
        let is_folder = |name: &str| {
            self.variables
                .get(name)
                .is_some_and(|value| value.starts_with('/') || value.starts_with("$(PREFIX)/usr"))
        };
        PREFIXES
            .into_iter()
            .filter(move |name| name.eq_ignore_ascii_case("prefix") || is_folder(name))
    }

    /// Folders with an absolute path of their own, each with its place below the prefix.
    pub(super) fn fixed_folders(&self) -> impl Iterator<Item = (&String, &str)> {
        let fixed = self.variables.iter().filter(|(_, value)| value.starts_with('/'));
        fixed.filter_map(|(name, value)| {
            let usual = FOLDERS
                .iter()
                .find(|(known, _)| name.eq_ignore_ascii_case(known))
                .map(|(_, folder)| *folder);
            // A configure script has written the prefix into it.
            let configured =
                value.strip_prefix(INSTALL_PREFIX).filter(|rest| !rest.contains(['$', ' ']));
            Some((name, usual.or(configured.map(|rest| rest.trim_start_matches('/')))?))
        })
    }

    /// The switches that are not as wanted, with the other value in the Makefile's own spelling.
    pub(super) fn switches(
        &self,
        wanted: &Wanted,
    ) -> impl Iterator<Item = (&String, &'static str)> {
        self.variables.iter().filter_map(|(name, value)| {
            // The project's programs may link the static library, so that stays on.
            let on = wanted.value(name).filter(|_| {
                switches::kind_of(name).is_none_or(|kind| Some(kind) == wanted.linkage)
            })?;
            Some((name, flipped(value, on)?))
        })
    }

    /// The switches that are on, with the value that turns each off.
    pub(super) fn features(&self) -> impl Iterator<Item = (&String, &'static str)> {
        let off = |name: &str, value| flipped(value, switches::off_value(name));
        self.variables.iter().filter_map(move |(name, value)| Some((name, off(name, value)?)))
    }

    /// The default goal and its rule. It may be only another name, as in `default: all`.
    fn default_rule(&self) -> Option<(&String, &MakeRule)> {
        match self.rules.get_key_value(self.variables.get(".DEFAULT_GOAL")?)? {
            (_, rule) if rule.recipe.is_empty() && rule.prerequisites == ["all"] => {
                self.rules.get_key_value("all")
            }
            found => Some(found),
        }
    }

    /// The default goal, if it is an extra or its recipe builds some. Other goals then take its place.
    pub(super) fn replaced_goal(&self) -> Option<&String> {
        let (goal, rule) = self.default_rule()?;
        let mut words = rule.recipe.split(|c: char| c.is_whitespace() || ";&".contains(c));
        let is_mixed =
            rule.recipe.contains("MAKE") && words.any(|word| is_extra(word) && !word.contains('$'));
        (is_extra(goal) || is_mixed).then_some(goal)
    }

    /// make's arguments for what to build. `None` leaves that to the install target, and an empty list means the default goal.
    pub(super) fn goals(&self, wanted: &Wanted) -> Option<Vec<String>> {
        let Some((default, rule)) = self.default_rule().filter(|_| !wanted.tests) else {
            return Some(Vec::new());
        };
        let (extras, parts): (Vec<&String>, Vec<&String>) =
            rule.prerequisites.iter().partition(|target| is_extra(target));
        let library = self.present(&["library", "libs", "lib"]).into_iter().next();
        let mut goals: Vec<String> = match (self.replaced_goal(), library) {
            (Some(_), Some(library)) => vec![library],
            (Some(_), None) => parts
                .into_iter()
                .filter(|part| !is_extra(default) && library_name(part).is_some())
                .cloned()
                .collect(),
            (None, _) if !rule.recipe.is_empty() => vec![default.clone()],
            (None, _) if parts.is_empty() => Vec::new(),
            // The goal itself is kept, since its prerequisites may count on its variables.
            (None, _) => extras
                .iter()
                .map(|extra| format!("--old-file={extra}"))
                .chain([default.clone()])
                .collect(),
        };
        goals.extend(match wanted.linkage {
            Some(LibraryKind::Shared) => {
                self.present(&["shared", "sharedlib", "shared-lib", "solib", "dynamic"])
            }
            Some(LibraryKind::Static) => self.present(&["static", "staticlib", "static-lib"]),
            None => Vec::new(),
        });
        (!goals.is_empty() || !self.has("install")).then_some(goals)
    }
}

#[cfg(test)]
mod tests {
    use super::{LibraryKind, Makefile, Wanted};

    #[test]
    fn the_goals_leave_the_extras_out() {
        let wanted =
            Wanted { tests: false, linkage: Some(LibraryKind::Shared), name: "demo".into() };
        for (rules, goals) in [
            ("all: libdemo.so\n", Some("all")),
            ("all: libdemo.so tests\n", Some("--old-file=tests all")),
            ("all: libdemo.a\n\nshared:\n", Some("all shared")),
            ("all: libdemo.a\n\n# Not a target:\nshared:\n", Some("all")),
            ("all:\n\t$(MAKE) tests\n\nlib:\n", Some("lib")),
            ("all:\n\t$(MAKE) tests\n\ninstall:\n", None),
        ] {
            let makefile = Makefile::parse(&format!("# makefile\n.DEFAULT_GOAL := all\n{rules}"));
            let found = makefile.goals(&wanted).map(|goals| goals.join(" "));
            assert_eq!(found.as_deref(), goals, "{rules}");
        }
    }
}
