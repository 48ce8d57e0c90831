//! Changes the manifest's text, keeping its comments and layout.

use std::ops::Range;

use toml_edit::{Array, DocumentMut, Item, Key, Table, Value};
use underpin_base::{Changes, Error, Name, Result, error};

use super::Manifest;

impl Manifest {
    /// Gives the file the text that `change` makes of the manifest as it is now, which may no longer be this one.
    pub fn edit(
        &self,
        changes: &mut Changes,
        change: impl FnOnce(&Self) -> Result<String>,
    ) -> Result<()> {
        let path = &self.document.path;
        changes.edit(path, |text| {
            let new = change(&self.with_text(text)?)?;
            self.with_text(&new).map(|_| new)
        })
    }

    /// The manifest with `patch` at the end of a dependency's patches. `list` is
    /// where the list in force stands, which may be in an override.
    pub fn with_patch(
        &self,
        name: &Name,
        list: Option<Range<usize>>,
        patch: &str,
    ) -> Result<String> {
        let overrides = self.raw.deps.get(name).into_iter().flat_map(|dep| &dep.overrides);
        let mut lists =
            overrides.map(|entry| entry.get_ref().patches.as_ref().map(toml::Spanned::span));
        let in_override = lists.position(|span| span.is_some() && span == list);
        let in_override = self.own_position(name, in_override, &["patches"])?;
        // A list replaces the included one, so it has to start as a copy of that.
        let inherited = list
            .filter(|span| self.document.included_at(span.start).is_some())
            .and(self.dep_table(name));
        let inherited = inherited
            .and_then(|table| table.get_ref().get("patches"))
            .map(|list| self.document.typed::<toml::Value>(list.clone()));
        let inherited = inherited
            .transpose()?
            .map(|list| list.to_string().parse::<Value>().map_err(Error::new))
            .transpose()?;
        self.rewritten(|document| {
            let patches = &mut entry(document, name, in_override)["patches"];
            if let Some(list) = inherited {
                *patches = Item::Value(list);
            }
            match patches {
                Item::ArrayOfTables(tables) => tables.push([("path", patch)].into_iter().collect()),
                Item::Value(Value::Array(array)) => push(array, patch),
                Item::Value(single) => {
                    let (decor, first) = (single.decor().clone(), single.clone().decorated("", ""));
                    *single = Value::Array([first, patch.into()].into_iter().collect());
                    *single.decor_mut() = decor;
                }
                _ => *patches = toml_edit::value([patch].into_iter().collect::<Array>()),
            }
            Ok(())
        })
    }

    /// The manifest with a new dependency at its end, where no comment can be parted from its subject.
    pub fn with_dep(&self, name: &Name, keys: &[(&str, String)], more: &str) -> Result<String> {
        let table: Table = keys.iter().map(|(key, text)| (*key, text)).collect();
        let old = self.document.text.trim_end();
        let gap = if old.is_empty() { "" } else { "\n\n" };
        let text = format!("{old}{gap}[deps.{}]\n{table}{more}", Key::new(name.as_str()));
        text.parse::<DocumentMut>().map_err(|_| {
            Error::new("`deps` is an inline table, which cannot be added to")
                .hint("write each dependency as `[deps.NAME]`")
        })?;
        Ok(text)
    }

    /// The manifest with `keys` set in a dependency, or in its override at `position`.
    pub fn with_keys(
        &self,
        name: &Name,
        position: Option<usize>,
        keys: &[(&str, String)],
    ) -> Result<String> {
        let names = Vec::from_iter(keys.iter().map(|(key, _)| *key));
        let position = self.own_position(name, position, &names)?;
        self.rewritten(|document| {
            let entry = entry(document, name, position);
            if names.contains(&"version") && entry.get("version-file").is_some() {
                return Err(Error::new("its version comes from its `version-file`").hint(
                    "write the new version in that file, and update again with --sha256 or --rev",
                ));
            }
            for (key, text) in keys {
                let mut new = Value::from(text);
                if let Some(old) = entry.get(key).and_then(Item::as_value) {
                    *new.decor_mut() = old.decor().clone();
                }
                entry[key] = Item::Value(new);
            }
            Ok(())
        })
    }

    /// The position of an override among those of this file. An included one cannot be changed from
    /// here, and `keys` in the dependency's own table would hide its values on other platforms.
    fn own_position(
        &self,
        name: &Name,
        position: Option<usize>,
        keys: &[&str],
    ) -> Result<Option<usize>> {
        let overrides = self
            .dep_table(name)
            .and_then(|table| table.get_ref().get("overrides")?.get_ref().as_array());
        let mut included = 0;
        for (at, entry) in overrides.into_iter().flatten().enumerate() {
            let Some(file) = self.document.included_at(entry.span().start) else { continue };
            let hidden = keys.iter().find(|key| entry.get_ref().get(**key).is_some());
            let error = match (position, hidden) {
                (Some(position), _) if position == at => {
                    error!("the override in force for {name} is in {file}")
                }
                (None, Some(key)) => error!("an override of {name} in {file} also sets `{key}`"),
                _ => {
                    included += 1;
                    continue;
                }
            };
            return Err(
                error.hint("change it there, or add an override of your own to the manifest")
            );
        }
        Ok(position.map(|position| position - included))
    }

    fn rewritten(&self, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
        let text = self.document.text;
        let mut document: DocumentMut = text.parse().map_err(Error::new)?;
        change(&mut document)?;
        Ok(document.to_string())
    }
}

/// A dependency's table, or that of its override at `position`.
fn entry<'a>(document: &'a mut DocumentMut, name: &Name, position: Option<usize>) -> &'a mut Item {
    // An included dependency may have no table here yet.
    if document.get("deps").is_none() {
        let mut deps = Table::new();
        deps.set_implicit(true);
        document["deps"] = Item::Table(deps);
    }
    let base = document["deps"][name.as_str()].or_insert(toml_edit::table());
    match position {
        Some(position) => &mut base["overrides"][position],
        None => base,
    }
}

/// In a list of one item a line, the new one gets a line of its own, below the last one's comment.
pub fn push(array: &mut Array, item: &str) {
    let text = |raw: Option<&toml_edit::RawString>| {
        raw.and_then(|raw| raw.as_str()).unwrap_or_default().to_owned()
    };
    let Some(last) = array.iter_mut().last() else {
        return array.push(item);
    };
    let (before, after) = (text(last.decor().prefix()), text(last.decor().suffix()));
    let Some((_, indent)) = before.rsplit_once('\n') else {
        return array.push(item);
    };
    last.decor_mut().set_suffix("");
    let rest = after + &text(Some(array.trailing()));
    let (comment, closing) = rest.rsplit_once('\n').unwrap_or((&rest, ""));
    array.push_formatted(
        Value::from(item).decorated(format!("{}\n{indent}", comment.trim_end()), ""),
    );
    array.set_trailing(format!("\n{closing}"));
    array.set_trailing_comma(true);
}
