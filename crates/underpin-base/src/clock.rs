//! The fixed time of a build as a date in UTC, in the spellings that outputs need.

use jiff::Timestamp;

use crate::{Result, error};

#[derive(Debug, Clone, Copy)]
pub struct Clock(Timestamp);

impl Clock {
    pub fn at(epoch: u64) -> Result<Self> {
        let time =
            i64::try_from(epoch).ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
        time.map(Self).ok_or_else(|| {
            error!("SOURCE_DATE_EPOCH is {epoch}, after the year 9999")
                .hint("it counts seconds, not milliseconds")
        })
    }

    /// Compiler flags that fix the time where `SOURCE_DATE_EPOCH` cannot be set:
    /// the cc crate would rerun its build script at each change between `build` and plain Cargo.
    pub fn macro_flags(self) -> [String; 4] {
        let define = |name: &str, format: &str| format!("-D{name}=\"{}\"", self.0.strftime(format));
        [
            "-Wno-builtin-macro-redefined".to_owned(),
            define("__DATE__", "%b %e %Y"),
            define("__TIME__", "%T"),
            define("__TIMESTAMP__", "%a %b %e %T %Y"),
        ]
    }

    pub fn rfc3339(self) -> String {
        self.0.to_string()
    }
}
