//! The audit's rules by name, and what a manifest can change about them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use underpin_base::elf::library_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Machine,
    Relro,
    BindNow,
    #[serde(rename = "noexecstack")]
    NoExecStack,
    #[serde(rename = "no-textrel")]
    NoTextRel,
    Pie,
    Stripped,
    StackProtector,
    Fortify,
    StackClash,
    ControlFlow,
    Links,
    Runpath,
    Needed,
    MaxGlibc,
    Paths,
    /// These four are listed only for a file that breaks them.
    NativeCpu,
    InstallPath,
    HostArchive,
    UnseenCode,
    /// These three are about the files that a process loads together.
    UndefinedSymbol,
    DuplicateSymbol,
    DuplicateState,
    /// These two leave no trace to check. Waiving one only drops its flags.
    FormatSecurity,
    GlibcxxAssertions,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The reason why a rule is waived.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Waiver(pub String);

impl TryFrom<String> for Waiver {
    type Error = &'static str;

    fn try_from(reason: String) -> Result<Self, Self::Error> {
        match reason.split_whitespace().collect::<Vec<&str>>().join(" ") {
            reason if reason.is_empty() => Err("a waiver needs a reason, which the audit prints"),
            reason => Ok(Self(reason)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GlibcVersion([u32; 3]);

impl TryFrom<String> for GlibcVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Result<Vec<u32>, _> = text.trim().split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major, minor]) => Ok(Self([major, minor, 0])),
            Ok(&[major, minor, patch]) => Ok(Self([major, minor, patch])),
            _ => Err(format!("`{text}` is not a glibc version such as \"2.28\"")),
        }
    }
}

impl fmt::Display for GlibcVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [major, minor, 0] => write!(f, "{major}.{minor}"),
            [major, minor, patch] => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

impl From<GlibcVersion> for String {
    fn from(version: GlibcVersion) -> Self {
        version.to_string()
    }
}

/// The libraries of glibc and of the compiler's runtime.
const SYSTEM_LIBS: [&str; 15] = [
    "libc.so.6",
    "libm.so.6",
    "libmvec.so.1",
    "libdl.so.2",
    "librt.so.1",
    "libpthread.so.0",
    "libresolv.so.2",
    "libutil.so.1",
    "libgcc_s.so.1",
    "libstdc++.so.6",
    "libatomic.so.1",
    "libgomp.so.1",
    "libomp.so.5",
    "ld-linux-x86-64.so.2",
    "ld-linux-aarch64.so.1",
];

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Policy {
    pub waivers: BTreeMap<Rule, Waiver>,
    pub system_libs: BTreeSet<String>,
    pub max_glibc: Option<GlibcVersion>,
    /// For what is prebuilt.
    pub report_only: bool,
}

impl Policy {
    pub fn waives(&self, rule: Rule) -> bool {
        self.waivers.contains_key(&rule)
    }

    /// The names, as for `-l`, of the host's libraries that a build may find.
    pub fn host_libraries(&self) -> BTreeSet<String> {
        // These hold no code of their own, or are linked into the file.
        const STATIC: [&str; 7] =
            ["anl", "gcc", "gcc_eh", "ssp_nonshared", "stdc++exp", "stdc++fs", "supc++"];
        let files = SYSTEM_LIBS.into_iter().chain(self.system_libs.iter().map(String::as_str));
        let names = files.filter_map(|file| library_name(file).or(file.strip_prefix("lib")));
        names.chain(STATIC).map(str::to_owned).collect()
    }

    /// An entry without a version, such as `libz.so`, allows every version.
    pub fn allows_system(&self, soname: &str) -> bool {
        let covers = |entry: &str| {
            soname.strip_prefix(entry).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        SYSTEM_LIBS.contains(&soname) || self.system_libs.iter().any(|entry| covers(entry))
    }
}
