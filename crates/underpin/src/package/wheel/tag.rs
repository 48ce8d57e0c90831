//! Works out a wheel's platform tag from what its binaries ask of the system.

use std::collections::BTreeSet;

use underpin_base::{Error, Result};
use underpin_engine::audit::{Audit, Verdict};
use underpin_engine::manifest::{GlibcVersion, Policy, Rule};

use crate::package::tree::{Made, Tree};
use crate::workspace::Workspace;

/// The releases of glibc 2 before 2.34 that manylinux has a policy for.
const EARLY: [u32; 6] = [17, 24, 26, 27, 28, 31];

/// The oldest manylinux that the binaries run on, and none older than the pinned glibc.
pub(super) fn platform(tree: &Tree, workspace: &Workspace<'_>, built: &Made<'_>) -> Result<String> {
    let (target, left) = (workspace.target, built.left_to_system(|_| true));
    let plain = format!("linux_{}", target.arch.name);
    let required =
        BTreeSet::from_iter(tree.entries.values().flat_map(|entry| entry.requires.keys()));
    // No policy has the runtime of OpenMP.
    let is_everywhere =
        |name: &str| Policy::default().allows_system(name) && !name.contains("omp.so");
    let foreign = required.into_iter().filter(|name| !is_everywhere(name) && !left.contains(*name));
    let foreign = Vec::from_iter(foreign.map(String::as_str)).join(", ");
    if !foreign.is_empty() {
        let warning = Error::new(format!(
            "the wheel is tagged {plain}, because it takes {foreign} from the system"
        ));
        workspace.reporter.warn(
            warning.hint("make that a dependency; with `ship = false` it stays out of the wheel"),
        );
        return Ok(plain);
    }
    let pinned = built.plan.toolchain.pins.as_ref().map(|pins| &pins.glibc);
    for minor in EARLY.into_iter().chain(34..100) {
        let glibc = GlibcVersion::try_from(format!("2.{minor}")).map_err(Error::new)?;
        if pinned.is_some_and(|pinned| *pinned > glibc) {
            continue;
        }
        let policy = Policy { max_glibc: Some(glibc), ..Policy::default() };
        let audit =
            Audit { policy: &policy, target, provided: &BTreeSet::new(), private_paths: &[] };
        let binaries =
            tree.entries.iter().filter_map(|(place, entry)| Some((place, entry.elf.as_ref()?)));
        let mut verdicts =
            binaries.flat_map(|(place, elf)| audit.binary(&tree.root.join(place), elf, None));
        if verdicts.all(|(rule, verdict)| rule != Rule::MaxGlibc || verdict == Verdict::Pass) {
            return Ok(format!("manylinux_2_{minor}_{}", target.arch.name));
        }
    }
    Ok(plain)
}
