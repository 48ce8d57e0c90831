//! `cargo xtask`: builds the native libraries that third_party.toml lists.

#[rustfmt::skip]
mod underpin;

fn main() -> std::process::ExitCode {
    // For a verb of your own, look at `std::env::args().nth(1)` here and return early.
    underpin::main()
}
