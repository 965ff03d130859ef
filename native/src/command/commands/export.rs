//! `offbeat export`

use offbeat_core::Result;
use offbeat_core::report::response::action_names;
use offbeat_policy::text::list_names;
use serde_json::json;

use crate::command::cli::ExportArgs;
use crate::command::terminal::{print_result, say};
use crate::export::Format;
use crate::policies::read_policy;

pub fn run(args: &ExportArgs, json: bool) -> Result<()> {
    let (policy, path) = (
        read_policy(&args.policy, args.name.as_deref())?,
        args.sql.clone().or(args.onnx.clone()).unwrap_or_default(),
    );
    let format = if args.sql.is_some() { Format::Sql } else { Format::Onnx };
    format.write(&policy, &path, args.overwrite)?;
    policy.caution().into_iter().for_each(|caution| say("warning", &caution));
    let (path, obs, actions) = (path.display().to_string(), policy.obs_names(), action_names(&policy));
    let result = json!({ format.name().to_lowercase(): path, "obs_names": obs, "action_names": actions, "caution": policy.caution() });
    print_result(json, &result, || match args.sql {
        Some(_) => format!(
            "Wrote {path}.\nPut it after SELECT, on a table with the log's column names. It gives {}.",
            list_names(&actions)
        ),
        None => format!(
            "Wrote {path}.\nIts input `obs` has a row for each situation, in your units: {}.\nIts output `action` has {}.",
            list_names(obs),
            list_names(&actions)
        ),
    })
}
