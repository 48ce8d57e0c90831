//! `package` and `clean`.

mod bundles;
mod clean;
mod formats;
