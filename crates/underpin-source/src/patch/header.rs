//! Reads git's extended header: the lines from `diff --git` to a file's changes.

use super::blob_id;
use super::cursor::Cursor;
use super::name::{Label, Name};
use super::overlay::Mode;
use super::refusal::{Checked, printable};

/// A plain diff has the default, which states nothing.
#[derive(Default)]
pub(super) struct Header<'a> {
    pub(super) old: Option<Name>,
    pub(super) new: Option<Name>,
    pub(super) action: Action,
    pub(super) old_mode: Option<Mode>,
    pub(super) new_mode: Option<Mode>,
    /// The ids of the old and the new content, from the `index` line.
    pub(super) ids: Option<(&'a str, &'a str)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Action {
    #[default]
    Modify,
    Create,
    Delete,
    Rename,
    Copy,
}

impl<'a> Header<'a> {
    pub(super) fn read(cursor: &mut Cursor<'a>) -> Checked<Self> {
        let mut header = Self::default();
        (header.old, header.new) = cursor.after("diff --git ").and_then(Name::pair).unzip();
        loop {
            cursor.advance();
            if !header.read_line(*cursor)? {
                return Ok(header);
            }
        }
    }

    fn read_line(&mut self, line: Cursor<'a>) -> Checked<bool> {
        let mut action = None;
        if let Some(text) = line.after("old mode ") {
            self.old_mode = Some(read_mode(line, text)?);
        } else if let Some(text) = line.after("new mode ") {
            self.new_mode = Some(read_mode(line, text)?);
        } else if let Some(text) = line.after("deleted file mode ") {
            self.old_mode = Some(read_mode(line, text)?);
            action = Some(Action::Delete);
        } else if let Some(text) = line.after("new file mode ") {
            self.new_mode = Some(read_mode(line, text)?);
            action = Some(Action::Create);
        } else if let Some(text) = line.after("rename from ").or(line.after("copy from ")) {
            let next = line.next_line();
            if !next.starts_with_any(&["rename to ", "copy to "]) {
                return Err(line.refuse("the line with the new name is missing"));
            }
            self.old = Some(Name::unprefixed(text));
        } else if let Some(text) = line.after("rename to ") {
            self.new = Some(Name::unprefixed(text));
            action = Some(Action::Rename);
        } else if let Some(text) = line.after("copy to ") {
            self.new = Some(Name::unprefixed(text));
            action = Some(Action::Copy);
        } else if let Some(text) = line.after("index ") {
            let mut words = str::from_utf8(text).unwrap_or_default().split_ascii_whitespace();
            self.ids = words.next().and_then(|ids| ids.split_once(".."));
            if let Some(mode) = words.next() {
                self.old_mode = Some(read_mode(line, mode.as_bytes())?);
            }
        } else {
            return Ok(line.starts_with_any(&["similarity index ", "dissimilarity index "]));
        }
        if let Some(action) = action {
            if self.action != Action::Modify {
                return Err(line.refuse("this line contradicts an earlier one in the header"));
            }
            self.action = action;
        }
        Ok(true)
    }

    /// Whether the header is a whole change, such as a pure rename or a new empty file.
    pub(super) fn stands_alone(&self) -> bool {
        let same_content = self.ids.is_none_or(|(old, new)| match self.action {
            Action::Create => blob_id::names_empty(new) || old == new,
            Action::Delete => blob_id::names_empty(old) || old == new,
            _ => old == new,
        });
        same_content && (self.action != Action::Modify || self.new_mode.is_some())
    }

    /// After a header that stands alone, labels may open a plain diff of another file.
    pub(super) fn owns(&self, old: &Label, new: &Label) -> bool {
        let fits = |name: &Option<Name>, label: &Label| match (name, &label.name) {
            (Some(name), Some(label)) => name.matches(label),
            _ => true,
        };
        !self.stands_alone() || fits(&self.old, old) && fits(&self.new, new)
    }
}

fn read_mode(line: Cursor, text: &[u8]) -> Checked<Mode> {
    let bits = str::from_utf8(text.trim_ascii())
        .ok()
        .and_then(|digits| u32::from_str_radix(digits, 8).ok());
    match bits.map(|bits| (bits >> 12, bits)) {
        Some((0o10, bits)) => Ok(Mode::of_file(bits)),
        Some((0o12, _)) => Ok(Mode::Link),
        Some((0o16, _)) => Err(line.refuse("a patch cannot change a submodule")),
        _ => Err(line.refuse(format!("`{}` is not a file mode", printable(text)))),
    }
}
