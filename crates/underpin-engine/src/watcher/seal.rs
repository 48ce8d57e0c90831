//! Has the kernel guard the machine too, against the programs that the hook does not get into.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, path_beneath_rules,
};

/// The folders and files that stay writable.
pub struct Seal(Vec<PathBuf>);

impl Seal {
    /// `None` where the kernel lacks Landlock, or cannot tell the files in `work` from others, as on 9p.
    pub fn new(work: &Path, writable: Vec<PathBuf>) -> Option<Self> {
        let seal = Self(writable);
        let works = || seal.try_apply().is_ok() && tempfile::NamedTempFile::new_in(work).is_ok();
        std::thread::scope(|scope| scope.spawn(works).join().unwrap_or(false)).then_some(seal)
    }

    /// Denies other writes, and TCP, to this thread and to all that it starts. Nothing can undo that.
    pub fn apply(&self) {
        _ = self.try_apply();
    }

    fn try_apply(&self) -> Result<(), RulesetError> {
        let writes = AccessFs::from_write(ABI::V3);
        // Before Linux 5.19, no file could be moved to another folder.
        let mut rules = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::Refer)?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(writes)?
            .handle_access(AccessNet::ConnectTcp)?
            .create()?;
        for rule in path_beneath_rules(&self.0, writes) {
            // A pipe takes no rule, and needs none.
            _ = (&mut rules).add_rule(rule?);
        }
        rules.restrict_self().map(drop)
    }
}
