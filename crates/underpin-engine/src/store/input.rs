//! The inputs of a key. One list gives both the key and the reason why it changed.

use std::fmt;

use serde::{Deserialize, Serialize};
use underpin_base::Sha256;

/// One thing that can change a dependency's bytes. Only `kind` and `value` are hashed.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    pub kind: String,
    /// Tells inputs of one kind apart: a patch's file name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    label: String,
    pub value: String,
    /// What people know a hash by, such as a version.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

impl Input {
    pub fn new(kind: impl Into<String>, value: impl fmt::Display) -> Self {
        Self { kind: kind.into(), value: value.to_string(), ..Self::default() }
    }

    /// An empty list is no input.
    pub fn list(kind: &str, list: &[impl AsRef<str>]) -> Option<Self> {
        (!list.is_empty()).then(|| Self::new(kind, words(list)))
    }

    pub fn noted(mut self, note: impl Into<String>) -> Self {
        self.note = note.into();
        self
    }

    pub fn patch(file_name: &str, value: &str) -> Self {
        Self { label: file_name.to_owned(), ..Self::new("patch", value) }
    }

    /// The reverse of [`Self::name`].
    pub fn named(name: &str, value: &str) -> Self {
        match name.strip_prefix("patch ") {
            Some(label) => Self::patch(label, value),
            None => Self::new(name, value),
        }
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.kind, self.label).trim_end().to_owned()
    }

    pub fn shown(&self) -> String {
        let words = self.value.split(' ').map(|word| match word.parse::<Sha256>() {
            Ok(hash) => hash.short(),
            Err(_) => word.to_owned(),
        });
        let value = words.collect::<Vec<String>>().join(" ");
        match (self.note.as_str(), value.as_str()) {
            (_, "") => "(empty)".to_owned(),
            ("", _) => value,
            (note, _) => format!("{note} [{value}]"),
        }
    }
}

pub fn key<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Sha256 {
    Sha256::of_parts(inputs.into_iter().flat_map(|input| [&input.kind, &input.value]))
}

/// Each word quoted, so that no two lists read the same.
pub fn words(list: &[impl AsRef<str>]) -> String {
    let quoted = list.iter().map(|word| match word.as_ref() {
        word if word.is_empty() || word.contains([' ', '"']) => format!("{word:?}"),
        word => word.to_owned(),
    });
    quoted.collect::<Vec<String>>().join(" ")
}

/// One difference between two lists of inputs.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    input: String,
    old: Option<String>,
    new: Option<String>,
}

/// `text`, with `…` for the words at its ends that `other` has too, if it is a long list.
fn unshared(text: &str, other: &str) -> String {
    let [words, others] = [text, other].map(|text| Vec::from_iter(text.split(' ')));
    if words.len().max(others.len()) <= 8 {
        return text.to_owned();
    }
    let start = words.iter().zip(&others).take_while(|(a, b)| a == b).count();
    let ends = words[start..].iter().rev().zip(others[start..].iter().rev());
    let end = words.len() - ends.take_while(|(a, b)| a == b).count();
    let gap = |is_there: bool| is_there.then_some("…").into_iter();
    let kept = gap(start > 0).chain(words[start..end].iter().copied());
    Vec::from_iter(kept.chain(gap(end < words.len()))).join(" ").replace("… …", "…")
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let input = &self.input;
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => {
                let (old, new) = (unshared(old, new), unshared(new, old));
                write!(f, "{input} changed: {old} -> {new}")
            }
            (Some(old), None) => write!(f, "{input} removed: was {old}"),
            (None, new) => write!(f, "{input} added: {}", new.as_deref().unwrap_or_default()),
        }
    }
}

/// Never empty when the two lists have different keys.
pub fn changes(old: &[Input], new: &[Input]) -> Vec<Change> {
    let only_in = |list: &'_ [Input], other: &[Input]| -> Vec<Input> {
        let shared =
            |input: &Input| other.iter().any(|o| o.kind == input.kind && o.value == input.value);
        list.iter().filter(|input| !shared(input)).cloned().collect()
    };
    let mut gone = only_in(old, new);
    let mut changes = Vec::new();
    for input in only_in(new, old) {
        let before = gone.iter().position(|before| before.name() == input.name());
        changes.push(Change {
            input: input.name(),
            old: before.map(|index| gone.remove(index).shown()),
            new: Some(input.shown()),
        });
    }
    changes.extend(gone.iter().map(|input| Change {
        input: input.name(),
        old: Some(input.shown()),
        new: None,
    }));
    if changes.is_empty() && key(old) != key(new) {
        let order = |inputs: &[Input]| {
            let patches = inputs.iter().filter(|input| input.kind == "patch");
            Some(patches.map(|input| input.label.as_str()).collect::<Vec<&str>>().join(", "))
        };
        changes.push(Change { input: "patch order".to_owned(), old: order(old), new: order(new) });
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::unshared;

    #[test]
    fn a_change_in_a_long_list_shows_only_its_own_words() {
        let (long, short) = ("a b c d e f g h i", "a b c f g h i");
        assert_eq!([unshared(long, short), unshared(short, long)], ["… d e …", "…"]);
        assert_eq!(unshared("a b c", "a c"), "a b c");
    }
}
