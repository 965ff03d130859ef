//! `offbeat export`

use offbeat::files::{AtomicFile, read_up_to, refuse};
use offbeat::policies::{MAX_POLICY_BYTES, read_policy};
use offbeat_core::Result;
use offbeat_core::report::response::action_names;
use offbeat_policy::TrainedPolicy;
use offbeat_policy::text::list_names;
use serde_json::json;

use crate::cli::ExportArgs;
use crate::terminal::{print_result, say};

pub fn run(args: &ExportArgs, json: bool) -> Result<()> {
    let policy = read_policy(&args.policy, args.name.as_deref())?;
    if args.overwrite && args.onnx.is_file() {
        // An ONNX file starts with the tag of its version.
        let old = read_up_to(&args.onnx, MAX_POLICY_BYTES)?.unwrap_or_default();
        let is_named = args.onnx.extension().is_some_and(|end| end.eq_ignore_ascii_case("onnx"));
        if TrainedPolicy::from_bytes(&old).is_ok() || !(is_named || old.first().is_none_or(|tag| *tag == 8)) {
            return Err(refuse(
                &args.onnx,
                "is no ONNX file, and --overwrite replaces only those. Give another name.",
            ));
        }
    }
    let mut file =
        if args.overwrite { AtomicFile::replace(&args.onnx) } else { AtomicFile::create(&args.onnx) }?;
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
