//! Which protections a compile command has, lacks, or turns off on purpose.

use std::collections::BTreeMap;

use super::command_line::CommandLine;
use crate::manifest::Rule;

pub(super) struct Protection {
    pub(super) rule: Rule,
    /// How the options start that turn it on or off.
    pub(super) family: &'static [&'static str],
    /// The first is the one that messages name.
    pub(super) strong: &'static [&'static str],
    /// These ask for it in a lesser form, which the wrapper raises. Any other turns it off.
    pub(super) lesser: &'static [&'static str],
}

pub(super) const PROTECTIONS: [Protection; 3] = [
    Protection {
        rule: Rule::StackProtector,
        family: &["-fstack-protector", "-fno-stack-protector"],
        strong: &["-fstack-protector-all", "-fstack-protector-strong"],
        lesser: &["-fstack-protector", "-fstack-protector-explicit"],
    },
    Protection {
        rule: Rule::StackClash,
        family: &["-fstack-clash-protection", "-fno-stack-clash-protection"],
        strong: &["-fstack-clash-protection"],
        lesser: &[],
    },
    Protection {
        rule: Rule::Fortify,
        family: &["-D_FORTIFY_SOURCE", "-U_FORTIFY_SOURCE"],
        strong: &["-D_FORTIFY_SOURCE=3", "-D_FORTIFY_SOURCE=2"],
        lesser: &["-D_FORTIFY_SOURCE=1", "-D_FORTIFY_SOURCE"],
    },
];

/// The options that choose a processor, each of which takes `native`.
pub(super) const PROCESSOR: [&str; 3] = ["-march=", "-mcpu=", "-mtune="];

/// The rule whose waiver takes this default flag away.
pub(super) fn rule_of(flag: &str) -> Option<Rule> {
    const FLAGS: [(&str, Rule); 12] = [
        ("-fstack-protector", Rule::StackProtector),
        ("-fstack-clash", Rule::StackClash),
        ("-fcf-protection", Rule::ControlFlow),
        ("-mbranch-protection", Rule::ControlFlow),
        ("-Wformat", Rule::FormatSecurity),
        ("-Werror=format-security", Rule::FormatSecurity),
        ("-D_GLIBCXX_ASSERTIONS", Rule::GlibcxxAssertions),
        ("-D_FORTIFY_SOURCE", Rule::Fortify),
        ("-Wl,-z,relro", Rule::Relro),
        ("-Wl,-z,now", Rule::BindNow),
        ("-Wl,-z,noexecstack", Rule::NoExecStack),
        ("-pie", Rule::Pie),
    ];
    FLAGS.iter().find(|(start, _)| flag.starts_with(start)).map(|(_, rule)| *rule)
}

/// Each rule that the command breaks, with the words that complete "it was compiled".
pub fn weaknesses(line: &CommandLine) -> BTreeMap<Rule, String> {
    let cause = |found: Option<&str>, wanted: &str| match found {
        Some(flag) => format!("with {flag}"),
        None => format!("without {}", wanted.split('=').next().unwrap_or(wanted)),
    };
    let mut weak = BTreeMap::new();
    if let level @ (None | Some("-O0")) = line.last(&["-O"]) {
        weak.insert(
            Rule::Fortify,
            cause(level, "optimisation") + ", which turns fortification off",
        );
    }
    for Protection { rule, family, strong, .. } in PROTECTIONS {
        let found = line.last(family);
        if !found.is_some_and(|flag| strong.contains(&flag)) {
            weak.insert(rule, cause(found, strong[0]));
        }
    }
    // Clang's own options come after those of its driver.
    if line.has(&["-Xclang-stack-protector"]) {
        weak.insert(Rule::StackProtector, "with -Xclang -stack-protector".to_owned());
    }
    let control_flow = line
        .last(&["-fcf-protection", "-mbranch-protection"])
        .filter(|flag| flag.ends_with("=none"));
    weak.extend(control_flow.map(|flag| (Rule::ControlFlow, format!("with {flag}"))));
    let mut processors = PROCESSOR.iter().filter_map(|option| line.last(&[option]));
    let native = processors.find(|flag| flag.contains("=native"));
    weak.extend(native.map(|flag| (Rule::NativeCpu, format!("with {flag}"))));
    weak
}
