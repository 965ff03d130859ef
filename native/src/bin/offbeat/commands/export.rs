//! `offbeat export`

use std::path::Path;

use offbeat::files::{AtomicFile, read_up_to, refuse};
use offbeat::policies::{MAX_POLICY_BYTES, read_policy};
use offbeat_core::Result;
use offbeat_core::report::response::action_names;
use offbeat_data::sql::to_sql;
use offbeat_policy::TrainedPolicy;
use offbeat_policy::text::list_names;
use serde_json::json;

use crate::cli::ExportArgs;
use crate::terminal::{print_result, say};

/// Refuses to replace a file that is not of the `kind` that is written. One without that ending must have its `start`.
fn require_kind(path: &Path, kind: &str, start: &[u8]) -> Result<()> {
    let old = read_up_to(path, MAX_POLICY_BYTES)?.unwrap_or_default();
    let is_named = path.extension().is_some_and(|end| end.eq_ignore_ascii_case(kind));
    match TrainedPolicy::from_bytes(&old).is_err() && (is_named || old.is_empty() || old.starts_with(start)) {
        true => Ok(()),
        false => Err(refuse(
            path,
            format!("is no {kind} file, and --overwrite replaces only those. Give another name."),
        )),
    }
}

pub fn run(args: &ExportArgs, json: bool) -> Result<()> {
    let (policy, path) = (
        read_policy(&args.policy, args.name.as_deref())?,
        args.sql.clone().or(args.onnx.clone()).unwrap_or_default(),
    );
    // An ONNX file starts with the tag of its version.
    let (kind, start, bytes): (_, &[u8], _) = if args.sql.is_some() {
        ("SQL", b"(WITH", to_sql(&policy)?.into_bytes())
    } else {
        ("ONNX", &[8], policy.to_onnx())
    };
    if args.overwrite && path.is_file() {
        require_kind(&path, kind, start)?;
    }
    let mut file = if args.overwrite { AtomicFile::replace(&path) } else { AtomicFile::create(&path) }?;
    file.write(&bytes)?;
    file.finish()?;
    policy.caution().into_iter().for_each(|caution| say("warning", &caution));
    let (path, obs, actions) = (path.display().to_string(), policy.obs_names(), action_names(&policy));
    let result = json!({ kind.to_lowercase(): path, "obs_names": obs, "action_names": actions, "caution": policy.caution() });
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
