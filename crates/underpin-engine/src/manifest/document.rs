//! A TOML file that remembers where each value stands, so errors can quote the line.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use underpin_base::{Error, Result, Sha256, error, files, name};
use underpin_source::http;

pub type Value = Spanned<DeValue<'static>>;

#[derive(Debug)]
pub struct Document {
    pub path: PathBuf,
    /// With LF line endings, so that a multi-line string means the same on any checkout.
    pub text: &'static str,
    /// Of the bytes on disk, if it was read from there.
    pub sha256: Option<Sha256>,
    /// The files that it includes. The positions in each continue where those of the last have ended.
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Part {
    start: usize,
    name: String,
    text: &'static str,
}

fn shifted(value: Value, by: usize) -> Value {
    let moved = |span: Range<usize>| span.start + by..span.end + by;
    let span = moved(value.span());
    Spanned::new(
        span,
        match value.into_inner() {
            DeValue::Array(items) => {
                DeValue::Array(items.into_iter().map(|item| shifted(item, by)).collect())
            }
            DeValue::Table(table) => DeValue::Table(
                table
                    .into_iter()
                    .map(|(key, item)| {
                        (Spanned::new(moved(key.span()), key.into_inner()), shifted(item, by))
                    })
                    .collect(),
            ),
            other => other,
        },
    )
}

impl Document {
    /// Reads the file, refusing a `schema` newer than `schema` before any key can be misjudged.
    pub fn read(path: &Path, schema: i64) -> Result<(Self, Value)> {
        let bytes = files::read_limited(path, files::MAX_TEXT_BYTES)?;
        let sha256 = Some(Sha256::of(&bytes));
        Self::parse(path, &files::decode(path, bytes)?, schema)
            .map(|(document, root)| (Self { sha256, ..document }, root))
    }

    pub fn parse(path: &Path, written: &str, schema: i64) -> Result<(Self, Value)> {
        // Parsed values borrow the text, and a run reads only a few such files.
        let text: &'static str = written.replace("\r\n", "\n").leak();
        let document = Self { path: path.to_owned(), text, sha256: None, parts: Vec::new() };
        document.root_of(text, 0, schema).map(|root| (document, root))
    }

    /// Reads an included file. From now on errors can quote its lines too.
    pub(super) fn add(&mut self, name: &str, written: &str, schema: i64) -> Result<Value> {
        let text: &'static str = written.replace("\r\n", "\n").leak();
        let start =
            self.parts.last().map_or(self.text.len(), |last| last.start + last.text.len()) + 1;
        self.parts.push(Part { start, name: name.to_owned(), text });
        self.root_of(text, start, schema)
    }

    /// The included file in which a position lies.
    pub fn included_at(&self, position: usize) -> Option<&str> {
        self.part_at(position).map(|part| &*part.name)
    }

    fn part_at(&self, position: usize) -> Option<&Part> {
        self.parts.iter().rfind(|part| part.start <= position)
    }

    fn root_of(&self, text: &'static str, start: usize, schema: i64) -> Result<Value> {
        let table = DeTable::parse(text).map_err(|error| self.explain(&error, start))?;
        let mut root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        if start > 0 {
            root = shifted(root, start);
        }
        if let Some(value) = root.get_ref().get("schema") {
            let found: i64 = self.typed(value.clone())?;
            if !(1..=schema).contains(&found) {
                let error = error!(
                    "schema {found} is not supported: this underpin reads up to schema {schema}"
                );
                let error = error.hint("a newer schema needs a newer underpin");
                return Err(self.locate(value.span(), error));
            }
        }
        Ok(root)
    }

    /// The folder that the file's paths are relative to.
    pub fn folder(&self) -> &Path {
        files::folder_of(&self.path)
    }

    pub fn typed<T: Deserialize<'static>>(&self, value: Value) -> Result<T> {
        T::deserialize(value.into_deserializer()).map_err(|error| self.explain(&error, 0))
    }

    /// Puts `FILE:LINE` before the error, and the quoted line below it.
    pub fn locate(&self, span: Range<usize>, error: Error) -> Error {
        let (name, text, start) = match self.part_at(span.start) {
            Some(part) => (part.name.clone(), part.text, part.start),
            None => (files::name_of(&self.path), self.text, 0),
        };
        let before = text.get(..span.start - start).unwrap_or(text);
        let number = before.matches('\n').count() + 1;
        let line = text.lines().nth(number - 1).unwrap_or_default();
        // Whatever is wrong with such a line, its value may be the key.
        let line = match line.split_once('=') {
            Some((name, _)) if name.contains("sign") && name.contains("key") => {
                &format!("{name}= ***")
            }
            _ => line,
        };
        let shown: String = http::redact_within(line.trim())
            .replace(char::is_control, " ")
            .chars()
            .take(200)
            .collect();
        error.quote(format!("{number} | {shown}")).about(format!("{name}:{number}"))
    }

    fn explain(&self, error: &toml::de::Error, start: usize) -> Error {
        let message = error.message();
        // serde words these as "unknown field `x`, expected one of `a`, `b`".
        let mut quoted = message.split('`').skip(1).step_by(2);
        let explained = match (message.split(" `").next(), quoted.next()) {
            (Some("unknown field"), Some(typed)) => name::unknown("key", typed, quoted),
            (Some("unknown variant"), Some(typed)) => name::unknown("name", typed, quoted),
            _ => Error::new(http::redact_within(message)),
        };
        match error.span() {
            Some(span) => self.locate(span.start + start..span.end + start, explained),
            None => explained.about(files::name_of(&self.path)),
        }
    }
}
