//! `offbeat cache`

use crate::cache::{self, Listed};
use offbeat_core::{Error, Result};
use offbeat_policy::text::{count, size};
use serde_json::json;

use crate::command::cli::CacheArgs;
use crate::command::terminal::print_result;

pub fn run(args: &CacheArgs, json: bool) -> Result<()> {
    let message = "is `off`, so there is no cache. Unset it, or name a folder.";
    let root = cache::root().ok_or(Error::Setting("OFFBEAT_CACHE".into(), message.into()))?;
    let (removed, kept): (Vec<_>, Vec<_>) =
        cache::list(&root).into_iter().partition(|log| args.clear && cache::remove(&log.entry));
    let [freed, bytes] = [&removed, &kept].map(|logs| logs.iter().map(|log| log.bytes).sum::<u64>());
    let logs: Vec<_> = kept.iter().map(|log| json!({ "files": log.files, "bytes": log.bytes })).collect();
    let line = |Listed { files, bytes, .. }: &Listed| {
        let first = files.first().map_or("unfinished".into(), |file| file.display().to_string());
        let more = if files.len() > 1 {
            format!(" and {}", count(files.len() - 1, "more file"))
        } else {
            String::new()
        };
        format!("\n  {:>8}  {first}{more}", size(*bytes as f64))
    };
    let next = match (args.clear, kept.len()) {
        (false, 0) => String::new(),
        (false, _) => "\n`offbeat cache --clear` removes them. The logs themselves are not touched.".into(),
        (true, 0) => format!("\nFreed {}.", size(freed as f64)),
        (true, _) => format!("\nFreed {}. The rest is in use.", size(freed as f64)),
    };
    print_result(
        json,
        &json!({ "folder": root.to_string_lossy(), "bytes": bytes, "freed": freed, "logs": logs }),
        || {
            format!(
                "{} holds {}.{}{next}",
                root.display(),
                count(kept.len(), "parsed log"),
                kept.iter().map(line).collect::<String>()
            )
        },
    )
}
