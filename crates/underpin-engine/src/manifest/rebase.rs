//! Makes the paths in an included file mean the same from the manifest's folder.

use std::path::Path;

use toml::Spanned;
use toml::de::DeValue;
use underpin_base::{Result, error, files};
use underpin_source::Place;

use super::{Document, Value, expand};

struct Rebase<'a> {
    document: &'a Document,
    /// What goes before a relative path: a folder or a URL, with a `/` at its end.
    start: String,
    is_remote: bool,
}

pub(super) fn paths(document: &Document, root: &mut Value, file: &Place) -> Result<()> {
    let start = match file.beside(".")? {
        Place::Local(folder) => {
            files::relative(document.folder(), &folder).join("").display().to_string()
        }
        Place::Remote(url) => url.into(),
    };
    let start = expand::text(&start, &|name| Ok(format!("{{{{{name}}}}}")))?;
    let rebase = Rebase { document, start, is_remote: matches!(file, Place::Remote(_)) };
    match member(root, "deps").map(Value::get_mut) {
        Some(DeValue::Table(deps)) => {
            deps.iter_mut().try_for_each(|(_, entry)| rebase.entry(entry))
        }
        _ => Ok(()),
    }
}

fn member<'v>(table: &'v mut Value, key: &str) -> Option<&'v mut Value> {
    if let DeValue::Table(table) = table.get_mut() { table.get_mut(key) } else { None }
}

/// The items of a list, or the one value that stands for a list.
fn items(value: Option<&mut Value>) -> Vec<&mut Value> {
    match value {
        Some(value) if value.get_ref().is_array() => match value.get_mut() {
            DeValue::Array(items) => items.iter_mut().collect(),
            _ => Vec::new(),
        },
        single => Vec::from_iter(single),
    }
}

impl Rebase<'_> {
    fn entry(&self, entry: &mut Value) -> Result<()> {
        for key in ["url", "git"] {
            items(member(entry, key)).into_iter().for_each(|url| self.address(url));
        }
        for key in ["path", "version-file"] {
            member(entry, key).map_or(Ok(()), |path| self.local(path))?;
        }
        for key in ["cc", "cxx"] {
            member(entry, key).map_or(Ok(()), |command| self.program(command))?;
        }
        if let Some(prebuilt) = member(entry, "prebuilt") {
            member(prebuilt, "root").map_or(Ok(()), |root| self.local(root))?;
            items(member(prebuilt, "root-command"))
                .into_iter()
                .take(1)
                .try_for_each(|program| self.program(program))?;
        }
        items(member(entry, "patches")).into_iter().try_for_each(|patch| self.patch(patch))?;
        items(member(entry, "overrides")).into_iter().try_for_each(|entry| self.entry(entry))
    }

    fn patch(&self, patch: &mut Value) -> Result<()> {
        match patch.get_mut() {
            // Beside a file on a server, a path with a hash is a URL.
            DeValue::Table(table)
                if self.is_remote && table.contains_key("sha256") && !table.contains_key("url") =>
            {
                if let Some((key, path)) = table.remove_entry("path") {
                    table.insert(Spanned::new(key.span(), "url".into()), path);
                }
            }
            DeValue::Table(_) => {}
            _ => return self.local(patch),
        }
        items(member(patch, "url")).into_iter().for_each(|url| self.address(url));
        ["path", "series"]
            .into_iter()
            .try_for_each(|key| member(patch, key).map_or(Ok(()), |path| self.local(path)))
    }

    /// Git's short form for SSH has a colon in its first part, as a URL has.
    fn is_relative(value: &Value) -> bool {
        let text = value.get_ref().as_str().unwrap_or("/");
        !text.is_empty()
            && Path::new(text).is_relative()
            && !text.split('/').next().is_some_and(|first| first.contains(':'))
    }

    fn address(&self, value: &mut Value) {
        if let (true, DeValue::String(text)) = (Self::is_relative(value), value.get_mut()) {
            *text = format!("{}{text}", self.start).into();
        }
    }

    fn local(&self, value: &mut Value) -> Result<()> {
        if self.is_remote && Self::is_relative(value) {
            let error = error!("a file on a server can name one beside it only together with its hash")
                .hint("write a patch as `{ path = \"…\", sha256 = \"…\" }`, and a source as `url` with `sha256`");
            return Err(self.document.locate(value.span(), error));
        }
        self.address(value);
        Ok(())
    }

    /// A name without a folder is looked up on `PATH`.
    fn program(&self, value: &mut Value) -> Result<()> {
        let first = value
            .get_ref()
            .as_str()
            .and_then(|command| command.split(' ').next())
            .unwrap_or_default();
        if first.contains('/') && !first.starts_with('{') { self.local(value) } else { Ok(()) }
    }
}
