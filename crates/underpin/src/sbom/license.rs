//! Tells a licence expression that SPDX tools accept from any other text.

use spdx::{AdditionItem, Expression, LicenseItem, ParseMode};

pub(crate) enum License {
    Expression {
        text: String,
        /// The `LicenseRef-` names in it, which an SPDX document must declare.
        references: Vec<String>,
    },
    /// Kept word for word: to guess which licence "BSD" means is a legal claim.
    Text(String),
}

impl License {
    pub(crate) fn read(written: &str) -> Option<Self> {
        let text = written.split_whitespace().collect::<Vec<_>>().join(" ");
        if ["", "NOASSERTION"].contains(&text.as_str()) {
            return None;
        }
        // Older crates write `MIT/Apache-2.0`.
        let choices: Vec<&str> = text.split('/').map(str::trim).collect();
        Some(Self::expression(choices.join(" OR ")).unwrap_or(Self::Text(text)))
    }

    fn expression(text: String) -> Option<Self> {
        let mode = ParseMode { allow_deprecated: true, ..ParseMode::STRICT };
        let mut references = Vec::new();
        for term in Expression::parse_mode(&text, mode).ok()?.requirements() {
            // SPDX's validator knows neither `+` nor an exception of one's own.
            match (&term.req.license, &term.req.addition) {
                (_, Some(AdditionItem::Other(_))) => return None,
                (LicenseItem::Spdx { id, .. }, _)
                    if id.name != "NOASSERTION" && !text.contains('+') => {}
                (LicenseItem::Other(name), None) if name.doc_ref.is_none() => {
                    references.push(name.to_string())
                }
                _ => return None,
            }
        }
        Some(Self::Expression { text, references })
    }
}
