//! The verdict of each rule on one file.

use std::path::Path;

use underpin_base::elf::{Kind, below_origin};
use underpin_base::target::Arch;
use underpin_base::{Elf, files};

use super::{Audit, Evidence, Verdict, ceiling};
use crate::manifest::Rule;
use crate::store::Compiled;

const OVERWRITTEN: &str = "without underpin's flags";

fn require(holds: bool, cause: impl FnOnce() -> String) -> Verdict {
    if holds { Verdict::Pass } else { Verdict::Fail(cause()) }
}

impl Audit<'_> {
    /// The rules that apply to a binary.
    pub fn binary(
        &self,
        path: &Path,
        elf: &Elf,
        compiled: Option<&Compiled>,
    ) -> Vec<(Rule, Verdict)> {
        if elf.is_data(path, self.target) {
            return Vec::new();
        }
        let imports = |wanted: fn(&str) -> bool| elf.imports.iter().any(|(name, _)| wanted(name));
        let protector = imports(|name| name.starts_with("__stack_chk_"));
        let fortified = imports(|name| name.starts_with("__") && name.ends_with("_chk"));
        let mut verdicts = vec![
            (
                Rule::Machine,
                require(elf.machine == self.target.arch.machine, || {
                    format!(
                        "it is built for {}, and the target is {}",
                        Arch::describe(elf.machine),
                        self.target
                    )
                }),
            ),
            (
                Rule::Stripped,
                require(!(elf.debug_sections || elf.symbol_table && elf.is_linked()), || {
                    "it still has its symbol table or debug information".to_owned()
                }),
            ),
            from_commands(Rule::StackProtector, compiled, protector),
            from_commands(Rule::Fortify, compiled, fortified),
            from_commands(Rule::StackClash, compiled, false),
        ];
        let weakness = |rule: Rule| compiled.and_then(|compiled| compiled.weak.get(&rule));
        if let Some(cause) = weakness(Rule::NativeCpu) {
            let cause = format!(
                "{cause}, so it differs from machine to machine: turn the project's option off, or name a processor in `cflags`"
            );
            verdicts.push((Rule::NativeCpu, Verdict::Fail(cause)));
        }
        if let Some(compiled) = compiled.filter(|compiled| !compiled.archives.is_empty()) {
            let names = Vec::from_iter(compiled.archives.keys().map(String::as_str)).join(", ");
            let cause = format!(
                "it holds code of the host's {names}, which underpin has neither pinned nor hardened: make that library a dependency"
            );
            verdicts.push((Rule::HostArchive, Verdict::Warned(cause)));
        }
        if let Some(code) = compiled.and_then(|compiled| compiled.unseen.as_ref()) {
            let cause = format!(
                "it holds {code}, which underpin has not seen compiled: build it from source with `$CC`, and keep its name"
            );
            verdicts.push((Rule::UnseenCode, Verdict::Fail(cause)));
        }
        if !elf.is_linked() {
            // What an archive's members lack, every file that links them lacks too.
            let stack = "a member asks for an executable stack, or has no .note.GNU-stack section";
            let text = "a member is not position-independent";
            verdicts.push((Rule::NoExecStack, require(!elf.executable_stack, || stack.to_owned())));
            verdicts.push((Rule::NoTextRel, require(!elf.text_relocations, || text.to_owned())));
            return verdicts;
        }
        verdicts.extend([
            (Rule::Relro, require(elf.relro, || format!("it has no RELRO segment: linked with -z norelro, or {OVERWRITTEN}"))),
            (Rule::BindNow, require(elf.bind_now || !elf.dynamic, || {
                format!("it binds lazily, so RELRO is only partial: linked with -z lazy, or {OVERWRITTEN}")
            })),
            (Rule::NoExecStack, require(!elf.executable_stack, || {
                "its stack is executable: linked with -z execstack, or assembly lacks a .note.GNU-stack section".to_owned()
            })),
            (Rule::NoTextRel, require(!elf.text_relocations, || {
                "it has text relocations: some code or assembly is not position-independent".to_owned()
            })),
            (Rule::Pie, require(elf.kind != Kind::Fixed, || format!("it loads at a fixed address: linked with -no-pie or -static, or {OVERWRITTEN}"))),
            // The linker drops the note when any input lacks it, as many distributions' start files do.
            (Rule::ControlFlow, if let Some(cause) = weakness(Rule::ControlFlow) {
                Verdict::Fail(format!("{cause}: the project turns the protection off"))
            } else if elf.control_flow { Verdict::Pass } else {
                Verdict::Unknown("no IBT or BTI note; the linker drops it when one input, such as a start file, lacks it".to_owned())
            }),
            (Rule::Runpath, runpath(elf)),
            (Rule::Needed, self.needed(path, elf)),
        ]);
        verdicts.extend(
            self.policy
                .max_glibc
                .as_ref()
                .map(|limit| (Rule::MaxGlibc, ceiling::check(elf, limit))),
        );
        verdicts
    }

    fn needed(&self, path: &Path, elf: &Elf) -> Verdict {
        let missing = elf.needed.iter().filter(|name| {
            !self.policy.allows_system(name)
                && (name.contains('/')
                    || !self.provided.contains(*name)
                        && !path.with_file_name(name).exists()
                        && !elf.reaches(path, name, Path::exists))
        });
        let missing: Vec<&str> = missing.map(String::as_str).collect();
        require(missing.is_empty(), || {
            format!(
                "it needs {} from the host: add it to `install.libs` if the project builds it, or its dependency to `needs`; turn the feature off, or list it in `system-libs`",
                missing.join(", ")
            )
        })
    }

    /// Whether a path of this machine is left in the file.
    pub(super) fn paths(&self, bytes: &[u8]) -> Verdict {
        // A path of one part, like /src, turns up in honest files too.
        let telling = self.private_paths.iter().filter(|path| path.components().count() > 2);
        let mut found =
            telling.filter_map(|path| whole_path(bytes, path.as_os_str().as_encoded_bytes()));
        let Some(start) = found.next() else {
            return Verdict::Pass;
        };
        let shown: Vec<u8> = bytes[start..]
            .iter()
            .copied()
            .take_while(|byte| *byte >= b' ' && *byte != b'"')
            .take(160)
            .collect();
        Verdict::Fail(format!(
            "it holds the path {}: the project writes a folder's name into its output",
            String::from_utf8_lossy(&shown)
        ))
    }
}

/// Where `path` stands in `bytes` as itself or as the start of a path below it, and not as a part of another name.
fn whole_path(bytes: &[u8], path: &[u8]) -> Option<usize> {
    let in_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.+~@".contains(byte) || !byte.is_ascii();
    memchr::memmem::find_iter(bytes, path).find(|&start| {
        let after = &bytes[start + path.len()..];
        let goes_on = after.strip_prefix(b".").unwrap_or(after).first().is_some_and(in_name);
        // Letters before it may be an option such as -I, or the end of another string.
        let lead = bytes[..start]
            .rsplit(|byte| !in_name(byte) && *byte != b'/')
            .next()
            .unwrap_or_default();
        let is_tail =
            lead.starts_with(b"/") && lead.last().is_some_and(in_name) && !lead.ends_with(b"..");
        !goes_on && !is_tail
    })
}

/// What a verdict rests on.
pub(super) fn evidence(rule: Rule, verdict: &Verdict, compiled: Option<&Compiled>) -> Evidence {
    let was_seen =
        compiled.is_some_and(|compiled| compiled.units > 0 || compiled.weak.contains_key(&rule));
    match (rule, verdict) {
        (_, Verdict::Unknown(_) | Verdict::Waived(_)) => Evidence::None,
        (Rule::StackProtector | Rule::Fortify | Rule::StackClash, _) if !was_seen => {
            Evidence::Import
        }
        (
            Rule::StackProtector
            | Rule::Fortify
            | Rule::StackClash
            | Rule::NativeCpu
            | Rule::HostArchive
            | Rule::UnseenCode,
            _,
        )
        | (Rule::ControlFlow, Verdict::Fail(_) | Verdict::Reported(_)) => Evidence::Command,
        _ => Evidence::File,
    }
}

/// A command that lacks the protection outweighs an import, which one hardened object is enough for.
fn from_commands(rule: Rule, compiled: Option<&Compiled>, imported: bool) -> (Rule, Verdict) {
    let verdict = match compiled {
        Some(Compiled { weak, .. }) if weak.contains_key(&rule) => {
            Verdict::Fail(format!("{}: the project turns the protection off", weak[&rule]))
        }
        Some(Compiled { unseen: Some(code), .. }) => {
            Verdict::Unknown(format!("it holds {code}, which no command that underpin has seen compiled"))
        }
        Some(Compiled { units: 1.., .. }) => Verdict::Pass,
        None if imported => Verdict::Pass,
        _ => Verdict::Unknown("the file shows no sign of it, which can be right, and no compile commands are recorded".to_owned()),
    };
    (rule, verdict)
}

fn runpath(elf: &Elf) -> Verdict {
    match elf.runpath_entries().find(|entry| below_origin(entry).is_none()) {
        None => Verdict::Pass,
        Some("") => Verdict::Fail(
            "its RUNPATH has an empty entry, which means the current folder".to_owned(),
        ),
        Some(entry) => Verdict::Fail(format!(
            "its RUNPATH entry {entry} is not relative to $ORIGIN: the link passes its own -rpath"
        )),
    }
}

/// A link must be relative and reach a file of the tree.
pub(super) fn link(
    root: &Path,
    path: &Path,
    target: &Path,
    provided: impl Fn(&str) -> bool,
) -> Verdict {
    let shown = target.display();
    if !files::stays_inside(&files::folder_of(path).join(target)) {
        return Verdict::Fail(format!("it points at {shown}, outside the prefix"));
    }
    require(root.join(path).exists() || provided(&shown.to_string()), || {
        format!("it points at {shown}, which is not there")
    })
}

/// The loader looks for a library under its SONAME.
pub(super) fn soname_link(path: &Path, soname: &str) -> Verdict {
    let same = path.with_file_name(soname).canonicalize().ok() == path.canonicalize().ok();
    require(same && !soname.contains('/'), || {
        format!("its SONAME is {soname}, and no link of that name beside it leads to it")
    })
}
