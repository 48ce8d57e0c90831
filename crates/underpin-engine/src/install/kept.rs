//! Finds the dependencies that a run has not asked for, and that can stay in the prefix.

use std::collections::BTreeMap;
use std::path::Path;

use underpin_base::Result;
use underpin_base::listing::Content;

use super::freshness::Freshness;
use super::installer::Installer;
use super::link_file::link_files;
use super::prefix::{Member, Prefix};
use crate::plan::Plan;
use crate::store::Artifact;

impl Installer<'_> {
    /// For each unit of the plan, its files in the prefix if they are still current.
    pub fn current(&self, prefix: &Prefix) -> Vec<Option<Artifact>> {
        let mut current = Vec::new();
        for (unit, assessment) in self.plan.units.iter().zip(self.assess_all(Some(prefix))) {
            // A new version of a kept archive would reach the receipt without its check.
            let has_version =
                prefix.installed(&unit.dep.name).is_some_and(|old| old.version == unit.dep.version);
            current.push(match assessment.freshness {
                Freshness::Installed { artifact, audited: true } if has_version => Some(artifact),
                _ => None,
            });
        }
        current
    }
}

/// Adds the units of `plan` that are `current`, that stand on the same needs as `members` has, and that clash with none.
pub fn keep<'a>(
    members: &mut Vec<Member<'a>>,
    plan: &'a Plan,
    current: &'a [Option<Artifact>],
) -> Result<()> {
    let nothing = Artifact { root: Default::default(), output: Default::default() };
    let texts = link_files(
        plan,
        &Vec::from_iter(current.iter().map(|artifact| artifact.as_ref().unwrap_or(&nothing))),
    )?;
    let mut by_name = BTreeMap::from_iter(
        members.iter().map(|member| (&member.unit.dep.name, (member.unit.key, member.artifact))),
    );
    let files = |artifact: &'a Artifact| {
        artifact.output.files.iter().map(|(path, content)| (&**path, content))
    };
    let mut taken: BTreeMap<&Path, &Content> =
        members.iter().flat_map(|member| files(member.artifact)).collect();
    for ((unit, artifact), link_file) in plan.units.iter().zip(current).zip(texts) {
        let Some(artifact) = artifact.as_ref().filter(|_| !by_name.contains_key(&unit.dep.name))
        else {
            continue;
        };
        let stands = unit.needs.iter().all(|&need| {
            let (wanted, now) = (&plan.units[need], by_name.get(&plan.units[need].dep.name));
            now.zip(current[need].as_ref()).is_some_and(|((key, now), before)| {
                *key == wanted.key && now.output.digest() == before.output.digest()
            })
        });
        let clashes = files(artifact).any(|(path, content)| {
            taken.range(path..).next().is_some_and(|(other, theirs)| {
                other.starts_with(path) && (*other != path || *theirs != content)
            }) || path.ancestors().skip(1).any(|folder| taken.contains_key(folder))
        });
        if stands && !clashes {
            taken.extend(files(artifact));
            by_name.insert(&unit.dep.name, (unit.key, artifact));
            members.push(Member { unit, artifact, link_file });
        }
    }
    Ok(())
}
