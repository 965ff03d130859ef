//! `offbeat act`

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, Read};

use crate::files::unreadable;
use crate::policies::read_policy;
use offbeat_core::run::JobText;
use offbeat_core::{Error, Place, Result};
use offbeat_data::DataConfig;
use offbeat_policy::random::Random;
use offbeat_policy::text::{count, number};
use offbeat_policy::{History, Input, JsonReader, TrainedPolicy};
use serde::Deserialize;
use serde_json::{Value, json};

use super::advise;
use crate::command::cli::ActArgs;
use crate::command::terminal::{print_json, say};

const INPUT: &str = "standard input";
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    obs: Value,
    mask: Option<Vec<Value>>,
    /// The action that is in force, where that is not the last answer.
    previous: Option<Value>,
    /// An episode begins, so earlier observations no longer count.
    #[serde(default)]
    reset: bool,
}

/// What an episode's earlier lines left.
#[derive(Default)]
struct Memory {
    history: History,
    /// The numbers of the latest action.
    previous: Vec<f64>,
}

/// Observations outside what the log covered.
#[derive(Default)]
struct OutOfRange {
    lines: usize,
    /// Each is warned of once, so that a stream does not flood its reader.
    columns: BTreeSet<usize>,
}

impl OutOfRange {
    /// `obs` holds the policy's features.
    fn note(&mut self, policy: &TrainedPolicy, inputs: &[Input], obs: &[f64], place: impl Fn() -> Place) {
        let present = obs.len() - inputs.last().map_or(0, |input| input.columns.end);
        let is_outside = |input: &&Input| {
            let feature = present + input.columns.start;
            input.labels().is_empty() && input.calendar.is_none() && policy.is_outside(feature, obs[feature])
        };
        self.lines += usize::from(inputs.iter().any(|input| is_outside(&input)));
        for input in inputs.iter().filter(is_outside).filter(|input| self.columns.insert(input.columns.start))
        {
            let (feature, shown) =
                (present + input.columns.start, |value: f64| number(value + input.offset()));
            let [low, _, high] = policy.obs_ranges()[feature].map(shown);
            let found = format!(
                "{:?} is {}, outside the {low} to {high} that training saw",
                input.name,
                shown(obs[feature])
            );
            say("warning", &format!("{}: {found}. The action there is a guess, so check it.", place()));
        }
    }
}

pub fn run(args: &ActArgs, json: bool) -> Result<()> {
    let policy = read_policy(&args.policy, args.name.as_deref())?;
    policy.caution().into_iter().for_each(|caution| say("warning", &caution));
    // A trial that is restarted must not repeat its draws, so without a seed the system supplies one.
    let random = || Random::new(args.seed.unwrap_or_else(|| RandomState::new().hash_one(0)), "act");
    let (mut trial, mut memory) =
        (args.explore.variation().map(|variation| (variation, random())), Memory::default());
    let mut text = JobText::default();
    text.set_all("data", &args.spelling)?;
    let config = text.job()?.data;
    if !args.data.is_empty() {
        return advise::run(args, &policy, &config, trial, json);
    } else if config != DataConfig::default() {
        return Err(Error::Setting(
            "data".into(),
            "--decimal, --dates and --sheet are for a table. Give it with --data.".into(),
        ));
    }
    let (mut out_of_range, reader) = (OutOfRange::default(), JsonReader::new(&policy));
    let (mut input, mut line, mut refused) = (std::io::stdin().lock(), Vec::new(), 0);
    for at in 1.. {
        line.clear();
        let place = || Place::in_file(INPUT).at_line(at);
        match (&mut input)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(|cause| unreadable(INPUT.as_ref(), &cause))? as u64
        {
            0 => break,
            MAX_LINE_BYTES => {
                return Err(Error::Data(
                    place(),
                    "is longer than 16 MiB. Give one observation per line.".into(),
                ));
            }
            _ => {}
        }
        let text = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line).trim_ascii();
        if text.is_empty() {
            continue;
        }
        let answered = |obs: &[f64]| out_of_range.note(&policy, &reader.inputs, obs, place);
        let reply =
            answer((&policy, &reader), &mut memory, text, trial.as_mut(), answered).unwrap_or_else(|error| {
                refused += 1;
                say("error", &format!("{}: {error}", place()));
                json!({ "error": error.to_string() })
            });
        if !print_json(&reply)? {
            break;
        }
    }
    if out_of_range.lines > 1 {
        say("warning", &format!("{} lay outside what training saw.", count(out_of_range.lines, "line")));
    }
    if refused == 0 {
        Ok(())
    } else {
        Err(Error::Data(Place::in_file(INPUT), format!("{} got no action.", count(refused, "line"))))
    }
}

fn answer(
    (policy, reader): (&TrainedPolicy, &JsonReader),
    memory: &mut Memory,
    line: &[u8],
    trial: Option<&mut (f64, Random)>,
    answered: impl FnOnce(&[f64]),
) -> Result<Value> {
    let request = match serde_json::from_slice(line) {
        Ok(object @ Value::Object(_)) => Request::deserialize(object).map_err(|cause| cause.to_string()),
        Ok(_) => Err("this is not a JSON object".to_owned()),
        Err(cause) => Err(format!("this is not valid JSON at column {}", cause.column())),
    };
    let Request { obs, mask, previous, reset } = request.map_err(|cause| {
        Error::Observation(format!("{cause}. Write each line as {{\"obs\": [...]}} or {{\"obs\": {{\"name\": value}}}}, with finite numbers."))
    })?;
    if reset {
        *memory = Memory::default();
    }
    if let Some(previous) = previous {
        memory.previous = policy.previous_amounts(&previous)?;
    }
    let mask = mask.as_deref().map(flags).transpose()?;
    let (obs, within) =
        (memory.history.observe(reader, &obs, mask.as_deref())?, (mask.as_deref(), &memory.previous[..]));
    let (action, log_prob) = match trial {
        None => (policy.act_within(obs, within.0, within.1)?, None),
        Some((variation, random)) => {
            policy.vary(obs, within, *variation, random).map(|(action, log_prob)| (action, Some(log_prob)))?
        }
    };
    let mut reply = json!({ "action": policy.as_logged(&action) });
    if let Some(log_prob) = log_prob {
        (reply["action_prob"], reply["action_logp"]) = (log_prob.exp().into(), log_prob.into());
    }
    memory.previous = action.numbers();
    answered(obs);
    Ok(reply)
}

/// Those of a mask, which may have a list for each choice, and null for an amount.
fn flags(mask: &[Value]) -> Result<Vec<bool>> {
    let own = |part: &Value| match (part, part.as_f64()) {
        (Value::Array(parts), _) => flags(parts),
        (Value::Null, _) => Ok(Vec::new()),
        (Value::Bool(true), _) | (_, Some(1.0)) => Ok(vec![true]),
        (Value::Bool(false), _) | (_, Some(0.0)) => Ok(vec![false]),
        _ => Err(Error::Observation(format!("the mask holds {part}. Give true or false for each choice."))),
    };
    Ok(mask.iter().map(own).collect::<Result<Vec<_>>>()?.concat())
}
