//! `offbeat rollout`

use offbeat_core::Result;
use offbeat_core::env::EnvConfig;
use offbeat_core::random::Random;
use offbeat_core::stats::{Interval, mean, range};
use offbeat_core::text::{count, interval, number};
use serde_json::json;

use crate::cli::RolloutArgs;
use crate::files::{Draft, read_policy};
use crate::play;
use crate::terminal::print_result;

pub fn run(args: &RolloutArgs, json: bool) -> Result<()> {
    let policy = read_policy(&args.policy)?;
    let env = EnvConfig::new(&args.env, args.time_limit);
    play::check(&policy, &env)?;
    let actor = |obs: &[f64], random: &mut Random| {
        if let Some(variation) = args.explore.variation() {
            policy.explore(obs, None, variation, random).map(|(action, log_prob)| (action, Some(log_prob)))
        } else {
            Ok((policy.act(obs)?, None))
        }
    };
    let record = args.record.as_deref().map(Draft::create).transpose()?;
    let returns = play::episodes(&env, (&policy, &actor), args.episodes, args.seed, record)?;
    print_result(
        json,
        &json!({ "episodes": returns.len(), "mean_return": mean(&returns), "returns": returns }),
        || {
            let (least, most) = range(returns.iter().copied());
            let mean = Interval::of_mean(&returns).map_or(number(least), |mean| interval(&mean, number));
            format!(
                "Mean return {mean} over {}; the least was {} and the greatest {}.",
                count(returns.len(), "episode"),
                number(least),
                number(most)
            )
        },
    )
}
