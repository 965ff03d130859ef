//! What to do when a log does not show what other actions would do: a trial that varies them.

use offbeat_data::{Dataset, Pace, shuffled};
use offbeat_policy::VARIATION;
use offbeat_policy::random::Random;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::std_dev;
use offbeat_policy::task::Budget;
use offbeat_policy::text::{count, duration, number, percent};
use offbeat_policy::wording::{ACTION_HIGH, ACTION_LOW, EXPLORE};
use serde::Serialize;

use super::behaviour::{self, BehaviourPolicy, MAX_DETERMINED};
use super::horizon::time_limit;
use super::sample::Sample;

/// The logger is fitted to at most this many steps.
const ROWS: usize = 20_000;
/// A logger that varies this many times more than a deterministic one after so many updates is none.
const QUICK_FIT: (f32, usize) = (20.0, 250);
/// A trial has at least this many episodes and steps.
const EPISODES: usize = 50;
const STEPS: usize = 5000;
/// In a continuing process it has this many blocks.
const BLOCKS: usize = 20;
/// A gain of this many standard errors of the mean return is usually found.
const STANDARD_ERRORS: f64 = 4.0;

/// Whether the observations determine the logged actions. It takes a fraction of a second.
/// If so, this is the share of such steps.
pub async fn determined_share(dataset: &Dataset, seed: u64) -> Option<f64> {
    let (episodes, random) = (shuffled(&dataset.episodes, seed), &mut Random::new(seed, "logger"));
    // With nothing left out to stop it, a fit would memorise any few steps.
    if episodes.len() < 4 {
        return None;
    }
    let sample = Sample::new(&dataset.actions, dataset, &episodes, time_limit(dataset, None), ROWS, seed);
    let mut behaviour_policy = async |updates| {
        BehaviourPolicy::new(
            &sample,
            &behaviour::fit_all(&sample, updates, random, &Budget::unlimited()).await,
        )
    };
    let quick = behaviour_policy(QUICK_FIT.1).await;
    if quick.sure(&quick.unsure(&sample, QUICK_FIT.0)) <= 0.5 {
        return None;
    }
    Some(behaviour_policy(behaviour::UPDATES).await.determined).filter(|share| *share > MAX_DETERMINED)
}

/// A trial that acting with exploration can run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExperimentPlan {
    /// The share of choices made at random, and how far an amount varies as a share of half its range.
    pub variation: f64,
    /// How far each amount varies each way, in the user's units.
    pub spreads: Vec<f64>,
    pub episodes: usize,
    pub steps: usize,
    /// About the least gain per episode that its log could show. Absent if the logged returns are all alike.
    pub detectable_gain: Option<f64>,
    #[serde(skip)]
    space: ActionSpace,
    /// Those of the amounts.
    #[serde(skip)]
    names: Vec<String>,
    #[serde(skip)]
    are_decisions: bool,
    #[serde(skip)]
    pace: Option<Pace>,
}

impl ExperimentPlan {
    /// For a policy that acts in `space`.
    pub fn new(dataset: &Dataset, space: &ActionSpace) -> Self {
        let returns: Vec<_> =
            dataset.episodes.iter().map(|episode| dataset.view().episode_return(episode)).collect();
        let length =
            dataset.episodes.iter().map(|episode| episode.len).sum::<usize>().div_ceil(returns.len());
        let (pace, (low, high)) = (dataset.continuing_pace(), space.limits());
        let episodes = pace.map_or(EPISODES.max(STEPS.div_ceil(length)), |_| BLOCKS);
        let gain = STANDARD_ERRORS * std_dev(&returns) / (episodes as f64).sqrt();
        Self {
            variation: VARIATION,
            spreads: low.iter().zip(high).map(|(low, high)| VARIATION * (high - low) / 2.0).collect(),
            episodes,
            steps: episodes * length,
            detectable_gain: (gain > 0.0).then_some(gain),
            are_decisions: dataset.has_single_decisions(),
            pace,
            space: space.clone(),
            names: dataset.view().naming.labels.amount_names(space).collect(),
        }
    }

    pub fn describe(&self) -> String {
        let (choices, (low, high)) = (self.space.head().choices, self.space.limits());
        if choices == 1 && low.is_empty() {
            return "The log has only one choice, so no policy from it can try another. Log a trial that makes other choices at random.".into();
        }
        if choices < 2 && self.spreads.iter().all(|spread| *spread == 0.0) {
            return format!(
                "For a trial that varies the actions, give the safe limits with {ACTION_LOW} and {ACTION_HIGH}."
            );
        }
        let amount = |(index, name): (usize, &String)| {
            let [spread, low, high] = [self.spreads[index], low[index], high[index]].map(number);
            format!("varies {name} by up to ±{spread}, within {low} to {high}")
        };
        let choice =
            (choices > 1).then(|| format!("makes {} of the choices at random", percent(self.variation)));
        let changes: Vec<_> = choice.into_iter().chain(self.names.iter().enumerate().map(amount)).collect();
        let (unit, steps, length) = match self.pace {
            Some(Pace { seconds: Some(seconds), rows, .. }) => {
                let (all, every) =
                    (duration((self.steps * rows) as f64 * seconds), duration(rows as f64 * seconds));
                ("row", self.steps / self.episodes, format!("{all} with a decision every {every}"))
            }
            Some(_) => ("row", self.steps / self.episodes, count(self.steps, "decision")),
            None if self.are_decisions => ("decision", 1, count(self.steps, "decision")),
            None => {
                ("episode", 1, format!("{} ({})", count(self.episodes, "episode"), count(self.steps, "step")))
            }
        };
        let shows = self.detectable_gain.map(|gain| {
            format!(", which could show a gain of about {} per {unit}", number(gain / steps as f64))
        });
        format!(
            "A trial would tell: {EXPLORE} {}, and gives the probabilities to log. Run it for {length}{}, and train on that log.",
            changes.join("; it "),
            shows.unwrap_or_default()
        )
    }
}
