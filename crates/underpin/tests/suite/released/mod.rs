//! Guards the two promises of a release: programs written against it keep working, and what it
//! stored opens whole. A failure here means that users break, so fix the code. Never change or
//! record a fixture again; a later release adds its own beside them.
//!
//! The binary of commit 0fa953f wrote or read each file in `tests/fixtures/released`, on x86-64 Debian 12.
//! `released.rs` beside that folder describes their form, and what is replaced to fit them to another machine.
//!
//! | fixture | how it was made |
//! |---|---|
//! | `checkout` | Written for these tests. The commands below ran in it, in this order |
//! | `keys` | `cache keygen ci.key > ci.pub`. The key protects nothing |
//! | `mirror` | `fetch --to mirror`, with the sources on a loopback server |
//! | `lock` | `lock` |
//! | `remote` | `deps words --push`, with and without `--signing-key`, and `fetch --push` |
//! | `prefix`, `cache` | `deps`, after `words` was taken from the signed remote cache |
//! | `packages` | `package --dist out`, without the archive itself |
//! | `edit` | `patch edit demo`, and then `return 3` was changed to `return 4` |
//! | `git-mirror` | `fetch --to mirror`, for a repository with one commit |
//! | `every-key` | Written for these tests. `expected/` is from `explain --json` and `package --print-spec` |
//! | `command-lines` | Written from the definition of the command line |
//! | `json-fields` | The paths and types in the output of the commands in [`json`], without one that depends on the linker |
//!
//! The binary of commit 28d029a wrote or read these:
//!
//! | fixture | how it was made |
//! |---|---|
//! | `schema-2` | Written for these tests. `expected/` is from `explain --json`, without what depends on the machine |
//! | `toolchain-lock` | `toolchain update` |
//! | `remote-with-reads` | `deps words --push` in `checkout`, with and without `--signing-key` |
//! | `prefix-with-reads` | `deps words` in `checkout` |
//! | `inputs` | `deps` in `checkout`, with a `Cargo.toml` |
//! | `remote-git` | `fetch --push` in `git-mirror` |
//! | `xtask-pin` | `init --git URL --rev COMMIT`, without the Rust files |
//! | `journal` | `add` in `checkout`, killed as it removed its journal |

mod command_line;
mod environment;

mod json;
mod manifest;
mod remote;
mod rust_api;
mod second;
mod stored;
