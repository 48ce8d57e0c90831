//! The default flags, each tied to the audit rule that it serves.

use underpin_base::{Result, Target, error};

use super::Toolchain;
use crate::manifest::{Policy, Rule};

/// The hardening flags of one dependency, after its waivers.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub compile: Vec<String>,
    /// For shared objects, modules and executables alike.
    pub link: Vec<String>,
    pub link_executable: Vec<String>,
}

/// The protections that a compiler may lack, probed one by one when all together fail.
pub(super) const PROBED: [Rule; 4] =
    [Rule::StackProtector, Rule::StackClash, Rule::ControlFlow, Rule::FormatSecurity];

pub(super) fn compile_flags(rule: Rule, target: Target) -> Vec<&'static str> {
    match rule {
        Rule::StackProtector => vec!["-fstack-protector-all"],
        Rule::StackClash => vec!["-fstack-clash-protection"],
        Rule::ControlFlow => vec![target.arch.control_flow],
        Rule::FormatSecurity => vec!["-Wformat", "-Werror=format-security"],
        Rule::GlibcxxAssertions => vec!["-D_GLIBCXX_ASSERTIONS"],
        _ => Vec::new(),
    }
}

impl Flags {
    /// All of them, for the key.
    pub fn hardening(&self) -> Vec<&String> {
        self.compile.iter().chain(&self.link).chain(&self.link_executable).collect()
    }
}

impl Toolchain {
    pub fn flags(&self, policy: &Policy, cflags: &[String]) -> Result<Flags> {
        let wanted = |rule: Rule| !policy.waives(rule);
        if let Some(&rule) = self.probe.unsupported.iter().find(|rule| wanted(**rule)) {
            let flags = compile_flags(rule, self.target).join(" ");
            return Err(error!("the C compiler does not support {flags}").hint(format!(
                "use a newer compiler, or accept it: `[audit] waive.{rule} = \"the reason\"`"
            )));
        }
        // distcc needs one flag more, which must not reach the build id through the debug information.
        let base = ["-O2", "-g", "-gno-record-gcc-switches", "-fPIC"];
        let mut compile: Vec<String> = base.map(String::from).into();
        for rule in PROBED.into_iter().chain([Rule::GlibcxxAssertions]).filter(|rule| wanted(*rule))
        {
            compile.extend(compile_flags(rule, self.target).into_iter().map(String::from));
        }
        // Assertions can change the layout of a type, so all builders and all users must agree on them.
        if !cflags.iter().any(|flag| flag == "-UNDEBUG") {
            compile.push("-DNDEBUG".to_owned());
        }
        // Some compilers predefine the macro, and defining it twice is a warning.
        compile.push("-U_FORTIFY_SOURCE".to_owned());
        if wanted(Rule::Fortify) && !cflags.iter().any(|flag| flag.contains("-D_FORTIFY_SOURCE")) {
            compile.push(format!("-D_FORTIFY_SOURCE={}", self.probe.fortify_level));
        }
        let chosen = |flags: &[(Rule, &str)]| -> Vec<String> {
            let kept = flags.iter().filter(|(rule, _)| wanted(*rule));
            kept.map(|(_, flag)| (*flag).to_owned()).collect()
        };
        let mut link = chosen(&[
            (Rule::Relro, "-Wl,-z,relro"),
            (Rule::BindNow, "-Wl,-z,now"),
            (Rule::NoExecStack, "-Wl,-z,noexecstack"),
        ]);
        link.push("-Wl,--build-id=sha1".to_owned());
        Ok(Flags { compile, link, link_executable: chosen(&[(Rule::Pie, "-pie")]) })
    }
}
