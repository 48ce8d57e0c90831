//! Talks HTTP: one client with its credentials, and downloads that survive bad networks.

mod auth;
mod client;
mod download;
mod encoding;
mod exchange;
mod fault;
mod netrc;
mod pace;
mod reach;
mod redact;
mod transfer;

#[cfg(test)]
mod tests;

pub use client::{Client, Config};
pub use exchange::{Answer, Exchange, Failure};
pub use fault::backoff;
pub use redact::{has_credentials, redact, redact_within};
pub use transfer::Progress;
