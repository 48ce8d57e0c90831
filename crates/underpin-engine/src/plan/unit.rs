//! The plan of one run, and its units.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use underpin_base::{Name, Sha256};

use super::dep::Dep;
use super::key::Hashes;
use super::selection::{Machine, Selection};
use crate::manifest::{Manifest, Policy};
use crate::store::Input;
use crate::toolchain::{Flags, Language, Toolchain, Tools};

#[derive(Debug)]
pub struct Plan {
    pub selection: Selection,
    /// That of the target. A dependency may name compilers of its own.
    pub toolchain: Arc<Toolchain>,
    /// The time that builds are told it is.
    pub epoch: u64,
    /// Each comes after those that it needs.
    pub units: Vec<Unit>,
    /// The same for the `tools` and what those need. They stay out of the prefix.
    pub tool_units: Vec<Unit>,
}

/// One dependency for one machine, with its key.
#[derive(Debug)]
pub struct Unit {
    pub dep: Dep,
    pub machine: Machine,
    /// Positions among the units of its own machine.
    pub needs: Vec<usize>,
    /// Positions in [`Plan::tool_units`].
    pub build_tools: Vec<usize>,
    pub toolchain: Arc<Toolchain>,
    /// The folder in the cache for an SDK that is unpacked and used there.
    pub cached_sdk: Option<PathBuf>,
    /// The root of each SDK that may have a compiler, among itself and all that it needs.
    pub toolkits: BTreeMap<Name, PathBuf>,
    /// The build system's programs, as the key has them. `None` for what is prebuilt.
    pub tools: Option<Arc<Tools>>,
    /// One hash for the toolchain and the tools, by which the lock file tells machines apart.
    pub toolchain_id: String,
    pub flags: Flags,
    pub hashes: Hashes,
    pub inputs: Vec<Input>,
    pub key: Sha256,
    /// A hash of its key and of those of all that it needs.
    pub(super) lineage: Sha256,
}

impl Unit {
    /// Whether a compiler for a GPU may be within its build's reach.
    pub fn may_compile_for_gpu(&self) -> bool {
        may_compile_for_gpu(&self.toolkits, &self.toolchain)
    }

    pub fn has_toolkit(&self, language: Language) -> bool {
        self.toolkits.values().any(|root| language.driver_in(root).is_some())
    }
}

pub(super) fn may_compile_for_gpu(
    toolkits: &BTreeMap<Name, PathBuf>,
    toolchain: &Toolchain,
) -> bool {
    let mut compilers = toolchain.programs.compilers.values();
    !toolkits.is_empty() || compilers.any(|compiler| Language::Hip.is_driver(&compiler.program))
}

impl Plan {
    /// All that a unit needs, directly or through others, users before what they use.
    pub fn closure(&self, unit: &Unit) -> Vec<usize> {
        self.reach(unit.machine, unit.needs.clone())
    }

    /// A unit's tools with all that they need, as positions in [`Self::tool_units`].
    pub fn tool_closure(&self, unit: &Unit) -> Vec<usize> {
        self.reach(Machine::Build, unit.build_tools.clone())
    }

    pub fn units_for(&self, machine: Machine) -> &[Unit] {
        if machine == Machine::Build { &self.tool_units } else { &self.units }
    }

    /// The dependencies of both machines.
    pub fn all_deps(&self) -> impl Iterator<Item = &Dep> {
        self.tool_units.iter().chain(&self.units).map(|unit| &unit.dep)
    }

    /// Each SDK of this machine that has a folder of its own, with that folder.
    pub fn sdk_roots(&self) -> Vec<(&Name, &Path)> {
        let sdks = self.all_deps().filter_map(|dep| Some((&dep.name, dep.sdk()?)));
        sdks.filter(|(_, sdk)| !sdk.is_standard(&sdk.root))
            .map(|(name, sdk)| (name, &*sdk.root))
            .collect()
    }

    fn reach(&self, machine: Machine, mut pending: Vec<usize>) -> Vec<usize> {
        let mut found = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if found.insert(index) {
                pending.extend(&self.units_for(machine)[index].needs);
            }
        }
        found.into_iter().rev().collect()
    }

    /// The policy for a Rust binary, which may need whatever the libraries under it need.
    pub fn policy_for_crates(&self, manifest: &Manifest) -> Policy {
        let mut policy = self.selection.policy(manifest);
        policy
            .system_libs
            .extend(self.units.iter().flat_map(|unit| unit.dep.policy.system_libs.clone()));
        policy
    }
}
