//! The plan of one run, and its units.

use std::collections::BTreeSet;
use std::sync::Arc;

use underpin_base::Sha256;

use super::dep::Dep;
use super::key::Hashes;
use super::selection::Selection;
use crate::manifest::{Manifest, Policy};
use crate::store::Input;
use crate::toolchain::{Flags, Toolchain, Tools};

#[derive(Debug)]
pub struct Plan {
    pub selection: Selection,
    /// That of the target. A dependency may name compilers of its own.
    pub toolchain: Arc<Toolchain>,
    /// The time that builds are told it is.
    pub epoch: u64,
    /// Each comes after those that it needs.
    pub units: Vec<Unit>,
}

/// Where a unit's files run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Machine {
    /// On the machine that builds, as a tool of other builds.
    Build,
    Target,
}

/// One dependency for one machine, with its key.
#[derive(Debug)]
pub struct Unit {
    pub dep: Dep,
    pub machine: Machine,
    /// Positions in [`Plan::units`].
    pub needs: Vec<usize>,
    pub toolchain: Arc<Toolchain>,
    /// `None` for what is prebuilt.
    pub tools: Option<Arc<Tools>>,
    /// One hash for the toolchain and the tools, by which the lock file tells machines apart.
    pub toolchain_id: String,
    pub flags: Flags,
    pub hashes: Hashes,
    pub inputs: Vec<Input>,
    pub key: Sha256,
}

impl Plan {
    /// All that a unit needs, directly or through others, users before what they use.
    pub fn closure(&self, unit: &Unit) -> Vec<usize> {
        let mut found = BTreeSet::new();
        let mut pending = unit.needs.clone();
        while let Some(index) = pending.pop() {
            if found.insert(index) {
                pending.extend(&self.units[index].needs);
            }
        }
        found.into_iter().rev().collect()
    }

    /// The policy for a Rust binary, which may need whatever the libraries under it need.
    pub fn policy_for_crates(&self, manifest: &Manifest) -> Policy {
        let mut policy = manifest.raw.audit.policy();
        policy
            .system_libs
            .extend(self.units.iter().flat_map(|unit| unit.dep.policy.system_libs.clone()));
        policy
    }
}
