//! Records what a build has read of its needs, and tells whether other builds of them give the same answers.
//!
//! The answers come from the needs' listings, so no file is opened.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::files::RealPaths;
use underpin_base::listing::Content;
use underpin_base::{Name, Sha256, files};

use crate::host_files::Answer;
use crate::store::{Answers, Output};
use crate::watcher::{Event, Log};

/// As many links as the kernel follows.
const MOST_LINKS: usize = 40;

/// The tree that the files of all needs make together.
pub struct NeedFiles<'a>(pub Vec<(&'a Name, &'a Output)>);

impl<'a> NeedFiles<'a> {
    fn entry(&self, path: &Path) -> Option<(&'a Name, &'a Output, &'a Content)> {
        self.0.iter().find_map(|(name, output)| Some((*name, *output, output.files.get(path)?)))
    }

    /// What lies below a folder, at any depth.
    fn below(&self, folder: &Path) -> impl Iterator<Item = &Path> {
        self.0.iter().flat_map(move |(_, output)| {
            let from = output.files.range(folder.to_owned()..);
            from.map_while(move |(path, _)| path.strip_prefix(folder).ok())
        })
    }

    /// Follows the links that stay inside. The host's record has what the others lead to.
    fn resolve(&self, path: &Path) -> PathBuf {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let link = path.ancestors().find_map(|part| match self.entry(part)? {
                (.., Content::Link(target)) if target.is_relative() => {
                    Some(files::folder_of(part).join(target).join(path.strip_prefix(part).ok()?))
                }
                _ => None,
            });
            let Some(target) = link else { break };
            path = files::normalise(&target);
        }
        path
    }

    fn answer(&self, event: Event, path: &Path) -> Answer {
        let real = self.resolve(path);
        let content = self.entry(&real).map(|(_, output, content)| (output, content));
        let is_code = ["bin", "include", "lib"].iter().any(|folder| real.starts_with(folder));
        match (event, content) {
            (Event::LinkRead, _) => {
                let link = self.resolve(files::folder_of(path)).join(files::name_of(path));
                match self.entry(&link) {
                    Some((.., Content::Link(text))) => {
                        Answer::Link(Sha256::of(text.as_os_str().as_encoded_bytes()))
                    }
                    _ => self.answer(Event::Tested, path),
                }
            }
            (_, None) if self.below(&real).next().is_none() => Answer::Absent,
            (Event::Listed, None) => {
                let names =
                    BTreeSet::from_iter(self.below(&real).filter_map(|inner| inner.iter().next()));
                Answer::Names(Sha256::of_parts(names.iter().map(|name| name.as_encoded_bytes())))
            }
            (Event::Linked, Some((output, _))) if output.interfaces.contains_key(&real) => {
                Answer::Interface(output.interfaces[&real])
            }
            (_, None) => Answer::Present,
            // A test tells the size too. Of code, which every search tests, no build asks that.
            (Event::Tested | Event::Missed | Event::Listed, _) if is_code => Answer::Present,
            (_, Some((_, content))) => Answer::Content(Sha256::of(content.to_string())),
        }
    }

    /// `log` is that of a build in `work`, which has had these files in `root`.
    pub fn record(&self, log: &Log, work: &Path, root: &Path) -> Answers {
        let (mut answers, mut real) = (BTreeSet::new(), RealPaths::default());
        for (event, path) in
            log.0.iter().filter(|(_, path)| !self.0.is_empty() && path.starts_with(work))
        {
            // One of the build's own names may be a link to a needed file.
            let path = if path.starts_with(root) { path } else { real.of(path) };
            if let Ok(inner) = path.strip_prefix(root) {
                answers.insert((inner.display().to_string(), self.answer(*event, inner)));
            }
        }
        answers.retain(|(name, _)| !name.contains(char::is_control));
        answers.into_iter().collect()
    }

    /// The first answer that is not as it was.
    pub fn difference(&self, answers: &Answers) -> Option<String> {
        answers.iter().find_map(|(name, text)| {
            let (path, then) = (Path::new(name), Answer::parse(text));
            let event = match then {
                Some(Answer::Link(_)) => Event::LinkRead,
                Some(Answer::Names(_)) => Event::Listed,
                Some(Answer::Interface(_)) => Event::Linked,
                Some(Answer::Content(_)) => Event::Read,
                _ => Event::Tested,
            };
            let now = self.answer(event, path);
            let owner = self.entry(path).map_or("its needs", |(name, ..)| name.as_str());
            (Some(now) != then).then(|| match then {
                Some(Answer::Names(_)) => format!("the list of files in {name} of {owner} changed"),
                Some(then) => then.change_to(now, &format!("{name} of {owner}")),
                None => "the record of what the last build read is damaged".to_owned(),
            })
        })
    }
}
