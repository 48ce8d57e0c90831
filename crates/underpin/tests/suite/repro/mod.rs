//! Reproducibility: the `repro` command.

mod command;
