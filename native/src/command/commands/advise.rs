//! `offbeat act --data`

use crate::files::{AtomicFile, refuse};
use crate::sources::Sources;
use offbeat_core::Result;
use offbeat_data::table::{AdviceOptions, Assignment};
use offbeat_data::{DataConfig, Loader, MemorySink};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::random::Random;
use serde_json::json;

use crate::command::cli::ActArgs;
use crate::command::terminal::{options, print_result, print_table, say, say_findings};

pub fn run(
    args: &ActArgs,
    policy: &TrainedPolicy,
    config: &DataConfig,
    trial: Option<(f64, Random)>,
    json: bool,
) -> Result<()> {
    let ending = args
        .out
        .as_ref()
        .and_then(|out| out.extension())
        .map(|ending| ending.to_string_lossy().to_lowercase());
    let separator = match (&args.out, ending.as_deref()) {
        (_, Some("tsv")) => Some(b'\t'),
        (None, _) if json => {
            return Err(refuse(args.data[0].as_ref(), "with --json, the answers need a file. Give --out."));
        }
        (_, None | Some("csv" | "txt")) => None,
        (out, Some(_)) => {
            return Err(refuse(
                &out.clone().unwrap_or_default(),
                "the answers are written as CSV. Give a name that ends in .csv or .tsv.",
            ));
        }
    };
    let file = args.out.as_deref().map(AtomicFile::create).transpose()?;
    let mut config = config.clone();
    config.cluster.clone_from(&args.cluster);
    let loader = Loader::for_advice(&config, MemorySink::default())?;
    let sources = Sources::find(&args.data, None)?;
    let loader = options(None).feed(loader, &sources.files)?;
    let assignment = args.share.map(|share| Assignment { share, seed: args.seed });
    let mut advice = loader.advise(
        policy,
        AdviceOptions {
            variation: trial,
            assignment,
            expected: args.expected,
            separator,
            ..AdviceOptions::default()
        },
    )?;

    advice.findings.extend(sources.findings());
    say_findings(&advice.findings);
    let (Some(mut file), Some(out)) = (file, &args.out) else {
        say("note", &advice.describe());
        return print_table(&advice.text);
    };
    file.write(advice.text.as_bytes())?;
    file.finish()?;
    let result = json!({ "out": out, "rows": advice.rows, "noted": advice.noted, "unanswered": advice.unanswered, "controls": advice.controls });
    print_result(json, &result, || format!("{} They are in {}.", advice.describe(), out.display()))
}
