//! Checks a CPE name, by which the National Vulnerability Database knows a product.

use underpin_base::{Error, Result};

/// The name with its punctuation escaped, since `{version}` can bring in a `+` or a `~`.
pub(super) fn read(written: &str) -> Result<String> {
    let refuse = || {
        Error::new("`cpe` is not a CPE 2.3 name of 13 fields")
            .hint("write it like `cpe:2.3:a:VENDOR:PRODUCT:{version}:*:*:*:*:*:*:*`")
    };
    let mut fields = vec![String::new()];
    let mut characters = written.trim().chars();
    while let (Some(character), Some(field)) = (characters.next(), fields.last_mut()) {
        match character {
            ':' => fields.push(String::new()),
            'a'..='z' | 'A'..='Z' | '0'..='9' | '.' | '_' | '-' | '*' | '?' => {
                field.push(character)
            }
            '\\' => {
                match characters.next().filter(char::is_ascii_punctuation).ok_or_else(refuse)? {
                    plain @ ('.' | '_' | '-') => field.push(plain),
                    escaped => field.extend(['\\', escaped]),
                }
            }
            other if other.is_ascii_punctuation() => field.extend(['\\', other]),
            _ => return Err(refuse()),
        }
    }
    let name = fields.join(":");
    let has_start =
        ["cpe:2.3:a:", "cpe:2.3:o:", "cpe:2.3:h:"].iter().any(|start| name.starts_with(start));
    (has_start && fields.len() == 13 && !fields.contains(&String::new()))
        .then_some(name)
        .ok_or_else(refuse)
}
