//! Words a job's keys as the command's flags.

/// A word as a POSIX shell must be given it.
pub fn quoted(word: &str) -> String {
    let is_plain = |sign: char| sign.is_alphanumeric() || "_-+.,/:=@%".contains(sign);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A flag with its values, ready to be pasted: `--obs 'age,last spend'`.
pub fn flag(key: &str, values: &[&str]) -> String {
    let name = match key {
        "explore" => return "`offbeat act POLICY --explore`".into(),
        "assign" => return "`offbeat act POLICY --data NEW --share 0.5`".into(),
        "compare_arms" => {
            let arm: String = values.iter().map(|own| format!(" --arm {}", quoted(own))).collect();
            return format!("`offbeat compare --data TRIAL{arm} --policy POLICY`");
        }
        "separator" => return " ".into(),
        "again" => return format!("offbeat train {}", quoted(&values.concat())),
        "compare_periods" => return "`offbeat compare --before OLD_LOG --after THIS_LOG`".into(),
        _ if let Some(command) = key.strip_prefix("command.") => {
            let words: String = values.iter().map(|own| format!(" {}", quoted(own))).collect();
            return format!("`offbeat {command}{words}`");
        }
        "data.train" => "data",
        "data.policy" => "log-policy",
        "env.id" => "env",
        _ => key.trim_start_matches("data."),
    };
    let (name, value) = (name.replace('_', "-"), values.join(","));
    match values {
        [] => format!("--{name}"),
        _ if value.starts_with('-') || key == "data.normalized_actions" => {
            format!("--{name}={}", quoted(&value))
        }
        _ => format!("--{name} {}", quoted(&value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_can_be_pasted_into_a_shell() {
        assert_eq!(flag("data.obs", &["age", "größe"]), "--obs age,größe");
        assert_eq!(flag("data.obs", &["$(x) y", "it's"]), r"--obs '$(x) y,it'\''s'");
        assert_eq!(flag("data.reward", &["-cost"]), "--reward=-cost");
        assert_eq!(flag("data.action_low", &[]), "--action-low");
    }
}
