//! Evaluates the `cfg(…)` conditions in Cargo's settings, for the few targets that underpin has.

use underpin_base::Target;

pub(super) fn holds(condition: &str, target: Target) -> bool {
    let condition = condition.trim();
    let Some((operator, inner)) = condition.strip_suffix(')').and_then(|text| text.split_once('('))
    else {
        let fact = condition.replace([' ', '"'], "");
        let common = "unix target_family=unix target_os=linux target_env=gnu target_vendor=unknown target_endian=little target_pointer_width=64";
        return common.split(' ').any(|known| known == fact)
            || fact == format!("target_arch={}", target.arch.name);
    };
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    let mut parts = inner
        .split(is_separator)
        .filter(|part| !part.trim().is_empty())
        .map(|part| holds(part, target));
    match operator.trim() {
        "any" => parts.any(|part| part),
        "not" => !parts.all(|part| part),
        _ => parts.all(|part| part),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn conditions_nest() {
        let target = underpin_base::Target::parse("aarch64-unknown-linux-gnu").unwrap();
        for (condition, expected) in [
            (r#"cfg(target_arch = "riscv64")"#, false),
            ("cfg(not(windows))", true),
            (r#"cfg(all(any(windows, unix), target_arch = "aarch64",))"#, true),
            (r#"cfg(all(unix, not(target_os = "linux")))"#, false),
        ] {
            assert_eq!(super::holds(condition, target), expected, "{condition}");
        }
    }
}
