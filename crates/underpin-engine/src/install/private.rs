//! Finds the files that a build has copied out of what git ignores. They stay on this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use underpin_base::listing::Content;
use underpin_base::{Host, Result, Sha256, error, files};
use underpin_source::ignored::ignored;

use crate::plan::{Unit, edit};
use crate::store::Output;

/// Fails if one of the `shared` files of `output` is a copy of an ignored file in the unit's `path` source,
/// unless the manifest names it.
pub fn refuse_private_files(
    unit: &Unit,
    output: &Output,
    shared: impl Fn(&PathBuf) -> bool,
    host: &Host,
) -> Result<()> {
    let (Some(folder), Some(recipe)) = (&unit.hashes.folder, unit.dep.compile()) else {
        return Ok(());
    };
    // An edit's tree is a copy of the manifest's folder, and git ignores it as a whole.
    let own = recipe
        .source
        .replaced_folder
        .as_ref()
        .filter(|_| folder.root().iter().any(|part| part == edit::FOLDER));
    let root = own.map_or(folder.root(), PathBuf::as_path);
    let sources = Vec::from_iter(
        folder.files().map(|(path, hash)| (root.join(files::relative(folder.root(), &path)), hash)),
    );
    let ignored = ignored(root, sources.iter().map(|(path, _)| path.as_path()), host)?;
    let (mut private, mut public) = (BTreeMap::new(), BTreeSet::from([Sha256::of([])]));
    for (path, hash) in &sources {
        if ignored.contains(path.as_path()) {
            private.insert(hash, path);
        } else {
            public.insert(*hash);
        }
    }
    let named = Vec::from_iter(recipe.install.files.iter().chain(&recipe.install.headers));
    for (path, content) in &output.files {
        if let Content::File { sha256, .. } = content
            && let Some(source) = private.get(sha256)
            && !public.contains(sha256)
            && shared(path)
            && !named.iter().any(|pattern| path.ends_with(pattern.as_str()))
        {
            return Err(error!("{} is a copy of {}, which git ignores", path.display(), source.display())
                .hint("remove or commit that file, or name it without a wildcard in `install.files` or `install.headers`"));
        }
    }
    Ok(())
}
