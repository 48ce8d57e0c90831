//! Chooses the headers of a library that its users include.

use std::fs;
use std::path::PathBuf;

pub(crate) fn outermost(name: &str, mut all: Vec<PathBuf>) -> Vec<PathBuf> {
    let stems = [name, name.strip_prefix("lib").unwrap_or(name)];
    let is_named = |header: &&PathBuf| {
        stems
            .iter()
            .any(|stem| header.file_stem().is_some_and(|own| own.eq_ignore_ascii_case(stem)))
    };
    if let Some(named) =
        all.iter().filter(is_named).min_by_key(|header| header.components().count())
    {
        return vec![named.clone()];
    }
    let texts = Vec::from_iter(
        all.iter().flat_map(fs::read).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
    );
    let directives = texts.iter().flat_map(|text| text.lines()).filter_map(|line| {
        line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")
    });
    let included: Vec<&str> = directives
        .filter_map(|rest| rest.split(['<', '>', '"']).nth(1))
        .map(|name| name.trim_start_matches(['.', '/']))
        .collect();
    all.retain(|header| !included.iter().any(|name| header.ends_with(name)));
    all
}
