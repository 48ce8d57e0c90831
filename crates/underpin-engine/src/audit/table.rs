//! Audit reports as a table: a row for each binary, and below it what needs saying.

use std::collections::{BTreeMap, BTreeSet};

use super::{Evidence, FileReport, Verdict};
use crate::manifest::Rule;

fn heading(rule: Rule) -> String {
    match rule {
        Rule::Machine => "arch",
        Rule::BindNow => "now",
        Rule::NoExecStack => "nx",
        Rule::NoTextRel => "text",
        Rule::Stripped => "strip",
        Rule::StackProtector => "ssp",
        Rule::Fortify => "fort",
        Rule::StackClash => "clash",
        Rule::ControlFlow => "cf",
        Rule::Runpath => "rpath",
        Rule::MaxGlibc => "glibc",
        Rule::NativeCpu => "cpu",
        Rule::InstallPath => "dirs",
        Rule::HostArchive => "host",
        Rule::UnseenCode => "seen",
        other => return other.to_string(),
    }
    .to_owned()
}

fn mark(report: &FileReport, rule: Rule) -> &'static str {
    match (report.checks.get(&rule), report.evidence.get(&rule)) {
        (Some(Verdict::Pass), Some(Evidence::Command)) => "cmd",
        (Some(Verdict::Pass), Some(Evidence::Import)) => "sym",
        (Some(Verdict::Pass), _) => "ok",
        (Some(Verdict::Fail(_)), _) => "FAIL",
        (Some(Verdict::Waived(_)), _) => "waived",
        (Some(Verdict::Unknown(_)), _) => "?",
        (Some(Verdict::Reported(_)), _) => "weak",
        (Some(Verdict::Warned(_)), _) => "warn",
        (None, _) => "-",
    }
}

fn table(binaries: &[&FileReport], rules: &BTreeSet<Rule>) -> Vec<String> {
    let mut rows: Vec<Vec<String>> =
        vec![rules.iter().map(|rule| heading(*rule)).chain(["file".to_owned()]).collect()];
    for report in binaries {
        rows.push(
            rules
                .iter()
                .map(|rule| mark(report, *rule))
                .chain([report.path.as_str()])
                .map(str::to_owned)
                .collect(),
        );
    }
    let widths: Vec<usize> = (0..=rules.len())
        .map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0))
        .collect();
    let lines = rows.iter().filter(|_| !binaries.is_empty()).map(|row| {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join(" ").trim_end().to_owned()
    });
    lines.collect()
}

/// For a terminal that the table does not fit: the files that have the same row, and then that row by mark.
fn groups(binaries: &[&FileReport], rules: &BTreeSet<Rule>) -> Vec<String> {
    let mut groups: BTreeMap<BTreeMap<&str, Vec<String>>, Vec<String>> = BTreeMap::new();
    for report in binaries {
        let mut row: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        rules
            .iter()
            .for_each(|rule| row.entry(mark(report, *rule)).or_default().push(heading(*rule)));
        row.remove("-");
        groups.entry(row).or_default().push(report.path.clone());
    }
    let lines = groups.into_iter().flat_map(|(row, files)| {
        files
            .into_iter()
            .chain(row.into_iter().map(|(mark, rules)| format!("  {mark:6} {}", rules.join(" "))))
    });
    lines.collect()
}

/// `width` is that of the terminal, if there is one.
pub fn render(reports: &[FileReport], width: Option<usize>) -> String {
    let binaries: Vec<&FileReport> = reports.iter().filter(|report| report.binary).collect();
    let rules: BTreeSet<Rule> =
        binaries.iter().flat_map(|report| report.checks.keys().copied()).collect();
    let mut lines = table(&binaries, &rules);
    if lines.iter().any(|line| width.is_some_and(|width| line.len() > width)) {
        lines = groups(&binaries, &rules);
    }
    for (inferred, meaning) in [
        ("cmd", "seen on the compile commands; the file itself cannot show it"),
        ("sym", "the file imports its check, so at least a part of the code has it"),
    ] {
        let is_used =
            binaries.iter().any(|report| rules.iter().any(|rule| mark(report, *rule) == inferred));
        lines.extend(is_used.then(|| format!("{inferred}: {meaning}")));
    }
    for report in reports.iter().filter(|report| !report.gpu_archs.is_empty()) {
        lines.push(format!("gpu {}: {}", report.path, report.gpu_archs.join(" ")));
    }
    let mut remarks: BTreeMap<(&str, Rule, &str), usize> = BTreeMap::new();
    for report in reports {
        for (rule, verdict) in &report.checks {
            match verdict {
                Verdict::Fail(cause) => {
                    lines.push(format!("FAIL {}: {rule}: {cause}", report.path))
                }
                Verdict::Waived(reason) => {
                    *remarks.entry(("waived", *rule, reason)).or_default() += 1
                }
                Verdict::Unknown(why) => *remarks.entry(("?", *rule, why)).or_default() += 1,
                Verdict::Reported(cause) => {
                    lines.push(format!("weak {} (prebuilt): {rule}: {cause}", report.path))
                }
                Verdict::Warned(cause) => {
                    lines.push(format!("warn {}: {rule}: {cause}", report.path))
                }
                Verdict::Pass => {}
            }
        }
    }
    for ((mark, rule, text), count) in remarks {
        lines.push(format!(
            "{mark} {rule} ({}): {text}",
            underpin_base::report::count(count, "file", "files")
        ));
    }
    lines.join("\n")
}
