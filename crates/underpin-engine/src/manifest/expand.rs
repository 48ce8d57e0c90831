//! Expands `{placeholders}` in the string values of a TOML tree.

use toml::de::DeValue;
use underpin_base::Result;

use crate::manifest::{Document, Value};

pub type Lookup<'a> = dyn Fn(&str) -> Result<String> + 'a;

/// Expands every string below `value`. An error quotes the line that it is on.
pub fn strings(document: &Document, value: &mut Value, lookup: &Lookup<'_>) -> Result<()> {
    let span = value.span();
    let expand = |item: &mut Value| strings(document, item, lookup);
    match value.get_mut() {
        DeValue::String(written) if written.contains('{') => {
            let expanded = text(written, lookup).map_err(|error| document.locate(span, error))?;
            *written = expanded.into();
        }
        DeValue::Array(items) => items.iter_mut().try_for_each(expand)?,
        DeValue::Table(table) => table.iter_mut().map(|(_, item)| item).try_for_each(expand)?,
        _ => {}
    }
    Ok(())
}

/// Only a name in braces is a placeholder. `${NAME}` belongs to CMake or the
/// loader, and `{{name}}` gives the text `{name}`.
pub fn text(written: &str, lookup: &Lookup<'_>) -> Result<String> {
    let mut result = String::new();
    let mut rest = written;
    while let Some((before, after)) = rest.split_once('{') {
        result.push_str(before);
        let escaped = after.strip_prefix('{').and_then(|inner| name_before("}}", inner));
        rest = match (escaped, name_before("}", after)) {
            (Some((name, after)), _) => {
                result.push_str(&format!("{{{name}}}"));
                after
            }
            (_, Some((name, after))) if !before.ends_with('$') => {
                result.push_str(&lookup(name)?);
                after
            }
            _ => {
                result.push('{');
                after
            }
        };
    }
    Ok(result + rest)
}

fn name_before<'a>(close: &str, text: &'a str) -> Option<(&'a str, &'a str)> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-+.".contains(c))?;
    let (name, after) = text.split_at(end);
    let after = after.strip_prefix(close)?;
    name.starts_with(|c: char| c.is_ascii_alphabetic()).then_some((name, after))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_names_in_single_braces_expand() {
        for (written, expected) in [
            ("a-{version}.tar", "a-<version>.tar"),
            ("{option.x}{deps.a-b.root}", "<option.x><deps.a-b.root>"),
            ("${ORIGIN} {} {1,2} {a b} {", "${ORIGIN} {} {1,2} {a b} {"),
            ("{{version}} {{0}}", "{version} {{0}}"),
        ] {
            let expanded = super::text(written, &|name| Ok(format!("<{name}>")));
            assert_eq!(expanded.unwrap(), expected);
        }
    }
}
