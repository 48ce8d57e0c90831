//! `completions`: the script that makes a shell complete `underpin`'s commands and flags.

use clap_complete::Shell;
use underpin_base::{Reporter, Result};

/// Bash has one function for each command, so this one passes all else on to Cargo's own.
const BASH_XTASK: &str = r#"
_underpin_cargo() {
    if [[ ${COMP_WORDS[1]} == xtask && $COMP_CWORD -gt 1 ]]; then
        local COMP_WORDS=(underpin "${COMP_WORDS[@]:2}") COMP_CWORD=$((COMP_CWORD - 1))
        _underpin underpin "$2" "$3"
    elif declare -F _cargo >/dev/null; then
        _cargo "$@"
    fi
}
if ! declare -F _cargo >/dev/null && declare -F _completion_loader >/dev/null; then
    _completion_loader cargo
fi
complete -F _underpin_cargo -o bashdefault -o default cargo"#;

const FISH_XTASK: &str = r#"
function __underpin_cargo_xtask
    complete -C (string join ' ' -- underpin (string escape -- (commandline -opc))[3..-1] (commandline -ct))
end
complete -c cargo -n 'string match -q -- xtask (commandline -opc)[2]' -f -a '(__underpin_cargo_xtask)'"#;

pub(crate) fn run(reporter: &Reporter, shell: Shell, mut cli: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "underpin", &mut script);
    let xtask = match shell {
        Shell::Bash => BASH_XTASK,
        Shell::Fish => FISH_XTASK,
        _ => "",
    };
    reporter.data(String::from_utf8_lossy(&script).trim_end().to_owned() + xtask)
}
