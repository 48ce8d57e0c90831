//! Taking underpin up: the commands that set up a workspace and look at it.

mod add;
mod foreign;
mod init;
mod inspect;
mod update;
mod xtask;
