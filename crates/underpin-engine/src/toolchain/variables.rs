//! Some programs start only with variables that builds do not get: a compiler from
//! `module load`, or a CMake from `pip install --user`. Those get them, and no others do.

use std::collections::BTreeMap;

use underpin_base::{Host, Result};

pub type Variables = BTreeMap<String, String>;

pub(super) fn of(host: &Host) -> Variables {
    let mut variables = Variables::new();
    // Python finds the user's packages through HOME, and each build has a HOME of its own.
    variables
        .extend(host.text("HOME").map(|home| ("PYTHONUSERBASE".into(), format!("{home}/.local"))));
    for name in ["LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONUSERBASE"] {
        variables.extend(host.text(name).map(|value| (name.into(), value.into())));
    }
    variables
}

/// Tries without the variables and then with them. It also returns whether they were needed.
pub(super) fn retry<T>(host: &Host, run: impl Fn(Variables) -> Result<T>) -> Result<(T, bool)> {
    match run(Variables::new()) {
        Ok(value) => Ok((value, false)),
        Err(error) => run(of(host)).map(|value| (value, true)).map_err(|_| error),
    }
}
