//! `package` and `clean`.

mod bundles;
mod clean;
mod formats;
mod loading;
mod paths;
mod private;
mod review;
