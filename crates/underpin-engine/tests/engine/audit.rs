//! Each rule of the audit, on binaries that are described and never linked.

use std::collections::BTreeMap;
use std::path::Path;

use underpin_base::elf::Kind;
use underpin_base::{Elf, Target, files};
use underpin_engine::audit::{self, Verdict};
use underpin_engine::manifest::{Rule, Waiver};
use underpin_engine::store::Compiled;
use underpin_engine::wrapper::{CommandLine, weaknesses};

use crate::fixture::{Auditor, Project, hardened_library, runpath};

const HARDENED: &str = "cc -O2 -fstack-protector-all -fstack-clash-protection -D_FORTIFY_SOURCE=2";

fn compiled_with(command: &str) -> Compiled {
    let line = CommandLine::parse(command.split(' ').skip(1), Path::new(""));
    Compiled { units: 1, weak: weaknesses(&line), ..Compiled::default() }
}

fn verdicts(auditor: &Auditor, elf: &Elf, compiled: Option<&Compiled>) -> BTreeMap<Rule, Verdict> {
    auditor
        .audit()
        .binary(Path::new("/no/such/lib/libdemo.so"), elf, compiled)
        .into_iter()
        .collect()
}

/// The rules that fail. All others must pass.
fn failures(auditor: &Auditor, elf: &Elf, command: &str) -> Vec<Rule> {
    let mut verdicts = verdicts(auditor, elf, Some(&compiled_with(command)));
    verdicts.retain(|_, verdict| *verdict != Verdict::Pass);
    assert!(verdicts.values().all(|verdict| matches!(verdict, Verdict::Fail(_))), "{verdicts:?}");
    verdicts.into_keys().collect()
}

fn with_max_glibc(version: &str) -> Auditor {
    let mut auditor = Auditor::default();
    auditor.policy.max_glibc = Some(version.to_owned().try_into().unwrap());
    auditor
}

#[test]
fn each_fault_in_a_file_fails_its_rule_and_no_other() {
    type Damage = fn(&mut Elf);
    let cases: [(Rule, Damage); 13] = [
        (Rule::Machine, |elf| {
            elf.machine = Target::all().find(|target| target.is_cross()).unwrap().arch.machine;
        }),
        (Rule::Relro, |elf| elf.relro = false),
        (Rule::BindNow, |elf| elf.bind_now = false),
        (Rule::NoExecStack, |elf| elf.executable_stack = true),
        (Rule::NoTextRel, |elf| elf.text_relocations = true),
        (Rule::Pie, |elf| elf.kind = Kind::Fixed),
        (Rule::Stripped, |elf| elf.symbol_table = true),
        (Rule::Stripped, |elf| elf.debug_sections = true),
        (Rule::Runpath, |elf| elf.runpath = runpath("$ORIGIN:/usr/lib")),
        (Rule::Runpath, |elf| elf.runpath = runpath("$ORIGIN:")),
        (Rule::Runpath, |elf| elf.runpath = runpath("$ORIGINAL")),
        (Rule::Needed, |elf| elf.needed.push("libz.so.1".into())),
        (Rule::MaxGlibc, |elf| {
            elf.needed_versions.push(("libc.so.6".into(), "GLIBC_2.100".into()))
        }),
    ];
    let auditor = with_max_glibc("2.17");
    assert_eq!(failures(&auditor, &hardened_library(), HARDENED), []);
    for (rule, damage) in cases {
        let mut elf = hardened_library();
        damage(&mut elf);
        assert_eq!(failures(&auditor, &elf, HARDENED), [rule]);
    }
}

#[test]
fn rules_of_the_link_leave_archives_and_static_programs_alone() {
    let unbound = Elf { dynamic: false, bind_now: false, ..hardened_library() };
    let archive = Elf { kind: Kind::Unlinked, symbol_table: true, relro: false, ..unbound.clone() };
    for elf in [unbound, archive] {
        assert_eq!(failures(&Auditor::default(), &elf, HARDENED), []);
    }
}

#[test]
fn a_needed_library_comes_from_the_prefix_or_is_listed() {
    let elf = Elf { needed: vec!["libz.so.1".into()], ..hardened_library() };
    let vendored = Auditor { provided: ["libz.so.1".into()].into(), ..Auditor::default() };
    assert_eq!(failures(&vendored, &elf, HARDENED), []);
    for (listed, allowed) in [("libz.so.1", true), ("libz.so", true), ("libz.so.2", false)] {
        let mut auditor = Auditor::default();
        auditor.policy.system_libs.insert(listed.into());
        assert_eq!(failures(&auditor, &elf, HARDENED).is_empty(), allowed, "{listed}");
    }
}

#[test]
fn the_last_flag_of_a_command_decides_whatever_the_file_imports() {
    for (flags, expected) in [
        ("-fno-stack-protector", &[Rule::StackProtector][..]),
        ("-fstack-protector", &[Rule::StackProtector]),
        ("-fno-stack-protector -fstack-protector-strong", &[]),
        ("-fno-stack-clash-protection", &[Rule::StackClash]),
        ("-U _FORTIFY_SOURCE", &[Rule::Fortify]),
        ("-D_FORTIFY_SOURCE=1", &[Rule::Fortify]),
        ("-U_FORTIFY_SOURCE -D _FORTIFY_SOURCE=3", &[]),
        ("-O0", &[Rule::Fortify]),
        ("-O0 -Os", &[]),
    ] {
        let command = format!("{HARDENED} {flags}");
        assert_eq!(
            failures(&Auditor::default(), &hardened_library(), &command),
            expected,
            "{flags}"
        );
    }
    assert_eq!(
        failures(&Auditor::default(), &hardened_library(), "cc"),
        [Rule::StackProtector, Rule::Fortify, Rule::StackClash]
    );
}

#[test]
fn what_a_file_cannot_show_is_unknown() {
    let unknown = |elf: &Elf| {
        let mut verdicts = verdicts(&Auditor::default(), elf, None);
        verdicts.retain(|_, verdict| matches!(verdict, Verdict::Unknown(_)));
        Vec::from_iter(verdicts.into_keys())
    };
    assert_eq!(unknown(&hardened_library()), [Rule::StackClash]);
    assert_eq!(
        unknown(&Elf { imports: Vec::new(), control_flow: false, ..hardened_library() }),
        [Rule::StackProtector, Rule::Fortify, Rule::StackClash, Rule::ControlFlow]
    );
}

#[test]
fn a_link_must_reach_a_file_in_the_prefix() {
    let project = Project::new();
    project.write("prefix/lib/real", "");
    let outside = project.write("outside", "");
    for (target, passes) in [
        ("real", true),
        ("gone", false),
        ("../../outside", false),
        (outside.to_str().unwrap(), false),
    ] {
        let link = project.path("prefix/lib/link");
        files::remove(&link).and_then(|()| files::link(target, &link)).unwrap();
        let auditor = Auditor::default();
        let report = auditor.audit().member(&project.path("prefix"), "lib/link".as_ref(), None);
        assert_eq!(report.unwrap().checks[&Rule::Links] == Verdict::Pass, passes, "{target}");
    }
}

/// The verdict on a text file's paths, and whether the audit then lets a build through.
fn paths(text: &str, change: impl FnOnce(&mut Auditor)) -> (Verdict, bool) {
    let private_paths = vec!["/home/me/work".into(), "/src".into()];
    let mut auditor = Auditor { private_paths, ..Auditor::default() };
    change(&mut auditor);
    let project = Project::new();
    let report = auditor.audit().file(&project.write("file", text), "file".as_ref(), None).unwrap();
    (report.checks[&Rule::Paths].clone(), audit::enforce(&[report], "deps.demo").is_ok())
}

const LEAK: &str = "prefix=/home/me/work/out\n";
const CAUSE: &str =
    "it holds the path /home/me/work/out: the project writes a folder's name into its output";

#[test]
fn a_path_of_this_machine_fails_unless_it_has_only_one_part() {
    assert_eq!(paths(LEAK, |_| ()), (Verdict::Fail(CAUSE.into()), false));
    assert_eq!(paths("/src/demo.c", |_| ()), (Verdict::Pass, true));
}

#[test]
fn a_waiver_excuses_only_its_own_rule() {
    let waive =
        |rule| paths(LEAK, |auditor| _ = auditor.policy.waivers.insert(rule, Waiver("why".into())));
    assert_eq!(waive(Rule::Paths), (Verdict::Waived("why".into()), true));
    assert_eq!(waive(Rule::Relro), (Verdict::Fail(CAUSE.into()), false));
}

#[test]
fn a_fault_in_a_prebuilt_file_is_reported_and_stops_nothing() {
    let found = paths(LEAK, |auditor| auditor.policy.report_only = true);
    assert_eq!(found, (Verdict::Reported(CAUSE.into()), true));
}
