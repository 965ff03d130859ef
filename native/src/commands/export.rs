//! `offbeat export`

use offbeat_core::Result;
use offbeat_core::report::response::action_names;
use offbeat_core::text::list_names;
use serde_json::json;

use crate::cli::ExportArgs;
use crate::files::Draft;
use crate::policies::read_policy;
use crate::terminal::{print_result, say};

pub fn run(args: &ExportArgs, json: bool) -> Result<()> {
    let policy = read_policy(&args.policy, args.name.as_deref())?;
    let mut file = if args.overwrite { Draft::replace(&args.onnx) } else { Draft::create(&args.onnx) }?;
    file.write(&policy.to_onnx())?;
    file.finish()?;
    policy.caution().into_iter().for_each(|caution| say("warning", &caution));
    let (onnx, obs, actions) = (args.onnx.display().to_string(), policy.obs_names(), action_names(&policy));
    let result =
        json!({ "onnx": onnx, "obs_names": obs, "action_names": actions, "caution": policy.caution() });
    print_result(json, &result, || {
        format!(
            "Wrote {onnx}.\nIts input `obs` has a row for each situation, in your units: {}.\nIts output `action` has {}.",
            list_names(obs),
            list_names(&actions)
        )
    })
}
