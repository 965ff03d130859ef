//! Words a job's keys as Python's keywords.

/// The keywords that take a list, and those whose values are no text.
const LISTS: [&str; 5] = ["obs", "ignore", "allowed", "action_low", "action_high"];
const NUMBERS: [&str; 7] = ["action_low", "action_high", "history", "block", "time_limit", "steps", "trials"];

/// A key by itself, such as `rows` or `params["lr"]`.
pub fn name(key: &str) -> String {
    match key {
        "data.train" => "data".into(),
        "data.eval" => "eval_data".into(),
        "data.policy" => "log_policy".into(),
        "env.id" => "env".into(),
        "env.workers" | "tune.trials" | "tune.metric" => key.rsplit('.').next().unwrap_or(key).into(),
        "hooks" => "callbacks".into(),
        _ => match key.split_once('.') {
            Some(("data", rest)) => rest.into(),
            Some(("env", rest)) if rest.starts_with("config") => format!("env_{rest}"),
            Some((table @ ("params" | "model" | "evaluation" | "agents" | "search"), rest)) => {
                format!("{table}[{rest:?}]")
            }
            Some(_) => format!("settings[{key:?}]"),
            None => key.into(),
        },
    }
}

/// A keyword with its values, ready to be pasted: `obs=["age", "last spend"]`.
pub fn keyword(key: &str, values: &[&str]) -> String {
    let quoted: Vec<_> = values.iter().map(|own| serde_json::Value::from(*own).to_string()).collect();
    match key {
        "explore" => return "`policy.act(rows, explore=True)`".into(),
        "assign" => return "`policy.act(rows, share=0.5)`".into(),
        "separator" => return ", ".into(),
        "again" => return "train again with".into(),
        "compare_arms" => {
            let arm: String = quoted.iter().map(|own| format!(", arm={own}")).collect();
            return format!("`offbeat.compare(trial{arm}, policy=policy)`");
        }
        "compare_periods" => return "`offbeat.compare(before=old_log, after=this_log)`".into(),
        "overwrite" | "previous" | "shared_paths" => return format!("{key}=True"),
        _ if let Some(function) = key.strip_prefix("command.") => {
            return format!("`offbeat.{function}({})`", quoted.join(", "));
        }
        _ => {}
    }
    let name = name(key);
    let text = if NUMBERS.contains(&&*name) { values.join(", ") } else { quoted.join(", ") };
    match values {
        [] | ["true"] if name == "normalized_actions" => format!("{name}=True"),
        ["false"] if name == "normalized_actions" => format!("{name}=False"),
        [] => format!("`{name}=`"),
        [_] if !LISTS.contains(&&*name) => format!("{name}={text}"),
        _ => format!("{name}=[{text}]"),
    }
}
