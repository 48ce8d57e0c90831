//! Reproducibility: the promise itself, the `repro` command that checks it, and the workflow that runs that.

mod command;
mod promise;
mod workflow;
