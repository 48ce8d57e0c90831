//! Tells which library a failed step has missed, and which of the project's options asks for it.

use std::collections::BTreeSet;

use underpin_base::files;

use super::excerpt::{Excerpt, not_found};
use crate::builder::{Context, Feature, detect, is_about, plain_name};

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
}

/// What the error is about. Many probes fail harmlessly, so an earlier one counts only if the error names it.
pub(super) fn blamed(excerpt: &Excerpt) -> Option<String> {
    let error = excerpt.error_text();
    if let Some(name) = not_found(&error).first() {
        return Some((*name).to_owned());
    }
    let named = BTreeSet::from_iter(words(&error).map(plain_name));
    let is_about_last = excerpt.ends_in_probe || error.contains("required package");
    let mut earlier = excerpt.not_found.iter().rev();
    earlier.find(|name| is_about_last || named.contains(&plain_name(name))).cloned()
}

/// Line `number` of a CMake or Meson file, and the conditions under which it runs, the innermost first.
fn conditions(text: &str, number: usize) -> Vec<&str> {
    let mut open = Vec::new();
    for line in text.lines().take(number.saturating_sub(1)) {
        match words(line.trim_start()).next().map(str::to_lowercase).as_deref() {
            Some("if") => open.push(line),
            Some("elseif" | "elif" | "else") => _ = open.pop().map(|_| open.push(line)),
            Some("endif") => _ = open.pop(),
            _ => {}
        }
    }
    open.extend(text.lines().nth(number.saturating_sub(1)));
    open.reverse();
    open
}

/// The feature whose option guards a place in the project's files that the error names.
fn guard<'a>(error: &str, features: &'a [Feature], context: &Context<'_>) -> Option<&'a Feature> {
    let (source, build) = (context.work.source(), context.work.build());
    error.split(' ').find_map(|place| {
        let mut parts = place.split(':');
        let (path, number) = (parts.next()?, parts.next()?.parse().ok()?);
        let files =
            [&context.project, &source, &build].map(|root| files::normalise(&root.join(path)));
        let file = files.iter().find(|file| file.starts_with(&source) && file.is_file())?;
        let text = detect::text_of(file);
        conditions(&text, number).into_iter().find_map(|line| {
            // In a call, only a Meson option's name is in such quotes.
            let is_condition = line.trim_start().to_lowercase().starts_with(['i', 'e']);
            features.iter().find(|Feature { option, .. }| {
                line.contains(&format!("get_option('{option}')"))
                    || is_condition && words(line).any(|word| word == option)
            })
        })
    })
}

/// The settings with which the project does not ask for `name`.
pub(super) fn ways_out(
    name: &str,
    excerpt: &Excerpt,
    features: &[Feature],
    context: &Context<'_>,
) -> Vec<String> {
    let mut ways =
        Vec::from_iter(features.iter().filter(|feature| is_about(&feature.option, name)));
    if ways.is_empty() {
        ways.extend(guard(&excerpt.error_text(), features, context));
    }
    ways.into_iter().map(|feature| feature.off.clone()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_runs_under_the_conditions_that_are_still_open() {
        let text = "if(A)\nif(B)\nendif()\nIF (C)\nelseif(D)\nfail()\nendif()\nendif()\n";
        assert_eq!(super::conditions(text, 6), ["fail()", "elseif(D)", "if(A)"]);
    }
}
