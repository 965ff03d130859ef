//! Limits on measured quantities: how often a policy would break them, and the guards that keep it from that.

use offbeat_data::{Budget, DataConfig, Dataset, Episode, LIMIT_VALUES};
use offbeat_policy::constraints::{Constraints, Guard};
use offbeat_policy::error::{Error, Result, require};
use offbeat_policy::kernel::gather;
use offbeat_policy::space::list_names;
use offbeat_policy::stats::{Interval, mean, normal_quantile};
use offbeat_policy::text::{fine_percent, interval, number};
use offbeat_policy::{Interface, find_label};
use offbeat_regress::{Polynomial, Products};
use serde::{Deserialize, Serialize};

use super::fit::Rows;
use super::limit_data::LimitData;
use super::sample::Sample;

/// A policy keeps a limit only if the upper end of its share is at most this much above that of the log.
const MARGIN: f64 = 0.01;
/// A guard looks so many decisions ahead: the fewest at which the action explains half as much as it does at most.
const AHEAD: [usize; 5] = [0, 1, 2, 4, 8];
/// There is none unless the action explains this share of what the inputs leave.
const LEAST_EFFECT: f64 = 0.02;
/// It allows a breach half as often as the log had one, within these shares.
const ALLOWED: (f64, f64) = (0.0005, 0.05);
/// Its model learns from about so many steps at most.
const STEPS: usize = 50_000;

/// Predicts each limit's quantity during a step from its observation and its action.
#[derive(Clone, Serialize, Deserialize)]
pub struct LimitModel {
    model: Polynomial,
    /// For each output, in ascending order.
    errors: Vec<Vec<f32>>,
}

impl LimitModel {
    /// There is none without limits.
    pub fn fit(sample: &Sample, rows: &Rows) -> Option<Self> {
        let width @ 1.. = sample.limits.names.len() * LIMIT_VALUES else { return None };
        let examples =
            |rows: &[u32]| (sample.logged_inputs(rows), gather(&sample.limits.excesses, width, rows));
        let (inputs, targets) = examples(&rows.learn);
        let model = Polynomial::fit(
            &inputs,
            sample.input_width(),
            &targets,
            Products::OfLast(sample.input_width() - sample.memory.width()),
        );
        // A tail needs all the rows that there are.
        let all: Vec<_> =
            rows.learn.iter().chain(&rows.check).copied().step_by(sample.rows() / 4000 + 1).collect();
        let (inputs, targets) = examples(&all);
        let predicted = model.predict(&inputs);
        let of_output = |output: usize| {
            let mut errors: Vec<_> = targets
                .iter()
                .zip(&predicted)
                .skip(output)
                .step_by(width)
                .map(|(real, own)| real - own)
                .collect();
            errors.sort_unstable_by(f32::total_cmp);
            errors
        };
        Some(Self { errors: (0..width).map(of_output).collect(), model })
    }

    /// Adds to each limit's sum the share of each step that breaks it, times that step's weight.
    pub(crate) fn add_breaches(&self, data: &LimitData, inputs: &[f32], weights: &[f64], sums: &mut [f64]) {
        for (row, weight) in self.model.predict(inputs).chunks_exact(self.errors.len()).zip(weights) {
            for (output, (expected, errors)) in row.iter().zip(&self.errors).enumerate() {
                let beyond = errors.len() - errors.partition_point(|error| expected + error <= 0.0);
                let share = data
                    .budget(output / LIMIT_VALUES)
                    .map_or(beyond as f64 / errors.len() as f64, |_| f64::from(*expected));
                sums[output / LIMIT_VALUES] += weight * share / LIMIT_VALUES as f64;
            }
        }
    }
}

/// The share of the time beyond a limit, or the mean of what a budget counts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LimitShare {
    pub name: String,
    pub behaviour: Option<Interval>,
    pub policy: Option<Interval>,
    /// The policy keeps a limit up to this share, even if the log's is less.
    #[serde(skip)]
    resolution: f64,
    #[serde(skip)]
    pub budget: Option<Budget>,
    #[serde(skip)]
    pub reference: Reference,
}

/// What a policy is set against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reference {
    Log,
    OtherPolicy,
    ControlArm,
    Before,
}

impl Reference {
    /// In a sentence, and as a heading.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Log => ["the logged behaviour", "Logged behaviour"],
            Self::OtherPolicy => ["the other policy", "The other policy"],
            Self::ControlArm => ["the control arm", "Control arm"],
            Self::Before => ["what came before", "Before"],
        }
    }
}

/// What a budget counts, given how far it is beyond.
pub fn spend(Budget { bound, is_upper }: Budget, excess: Interval) -> Interval {
    if is_upper { excess } else { Interval { value: -excess.value, low: -excess.high, high: -excess.low } }
        .plus(bound)
}

/// What never happened in n steps may still have a chance of 3/n. The `resolution` is 1/n.
fn as_share(found: Interval, resolution: f64) -> Interval {
    Interval {
        value: found.value.clamp(0.0, 1.0),
        low: found.low.max(0.0),
        high: found.high.max(3.0 * resolution).min(1.0),
    }
}

impl LimitShare {
    /// From the mean excess of the log and of the policy.
    pub fn of_budget(name: &str, budget: Budget, excesses: [Option<Interval>; 2]) -> Self {
        let [behaviour, policy] = excesses.map(|own| own.map(|own| spend(budget, own)));
        Self {
            name: name.into(),
            behaviour,
            policy,
            resolution: 0.0,
            budget: Some(budget),
            reference: Reference::Log,
        }
    }

    /// From the shares of two arms of a trial, which have so many `rows`.
    pub(crate) fn measured(name: &str, shares: [Option<Interval>; 2], rows: [usize; 2]) -> Self {
        let [behaviour, policy] =
            [0, 1].map(|arm| shares[arm].map(|own| as_share(own, 1.0 / rows[arm] as f64)));
        // As measured, the two differ by chance, so the policy's may be anywhere within the other's interval.
        Self {
            name: name.into(),
            behaviour,
            policy,
            resolution: behaviour.map_or(0.0, |own| own.high + MARGIN),
            budget: None,
            reference: Reference::Log,
        }
    }

    /// With the figure of an `other` policy in the place of the log's.
    #[must_use]
    pub fn against(self, other: &Self) -> Self {
        // A limit that the log did not keep any better is still kept.
        let resolution = self.behaviour.map_or(0.0, |own| own.value).max(self.resolution);
        Self { behaviour: other.policy, resolution, reference: Reference::OtherPolicy, ..self }
    }

    /// Whether it is a budget that the logged behaviour is surely beyond.
    pub fn binds_today(&self) -> bool {
        self.reference == Reference::Log && self.is_overspent(self.behaviour) == Some(true)
    }

    /// For a budget: whether all of an interval is beyond it.
    fn is_overspent(&self, spend: Option<Interval>) -> Option<bool> {
        let (Budget { bound, is_upper }, own) = self.budget.zip(spend)?;
        let rounding = 1e-6 * bound.abs();
        Some(if is_upper { own.low > bound + rounding } else { own.high < bound - rounding })
    }

    pub(crate) fn new<'a>(
        name: &str,
        limit: usize,
        samples: impl Iterator<Item = &'a Sample> + Clone,
        policy: Option<Interval>,
    ) -> Self {
        let budget = samples.clone().find_map(|sample| sample.limits.budget(limit));
        let of_sample = |sample: &'a Sample| {
            sample
                .judged_units()
                .iter()
                .map(move |unit| (unit.rows.len(), sample.limits.count(limit, unit.rows.clone())))
        };
        let (steps, (broken, rows)): (Vec<_>, (Vec<_>, Vec<_>)) = samples.flat_map(of_sample).unzip();
        let (share, resolution) = (mean(&broken) / mean(&rows), 1.0 / steps.iter().sum::<usize>() as f64);
        // The error of a ratio, over the episodes.
        let scores: Vec<_> = broken
            .iter()
            .zip(&rows)
            .map(|(broken, own)| share + (broken - share * own) / mean(&rows))
            .collect();
        if let Some(budget) = budget {
            return Self::of_budget(name, budget, [Interval::of_mean(&scores), policy]);
        }
        let as_share = |found| as_share(found, resolution);
        Self {
            name: name.into(),
            behaviour: Interval::of_mean(&scores).map(as_share),
            policy: policy.map(as_share),
            resolution,
            budget: None,
            reference: Reference::Log,
        }
    }

    /// Whether the policy breaks it no more than the log did.
    pub fn is_kept(&self) -> bool {
        let is_within = |(log, own): (Interval, Interval)| {
            own.value <= log.value.max(self.resolution) && own.high <= log.high + MARGIN
        };
        self.is_overspent(self.policy)
            .map_or(self.behaviour.zip(self.policy).is_some_and(is_within), |is_over| !is_over)
    }

    /// Whether it surely breaks it more.
    pub fn is_broken(&self) -> bool {
        self.is_overspent(self.policy)
            .unwrap_or(self.behaviour.zip(self.policy).is_some_and(|(log, own)| own.low > log.high))
    }

    pub fn describe(&self) -> String {
        let (other, is_measured) =
            (self.reference.names()[0], matches!(self.reference, Reference::ControlArm | Reference::Before));
        if self.budget.is_some() {
            let [behaviour, policy] = [self.behaviour, self.policy]
                .map(|own| own.map_or("an unknown amount".into(), |own| interval(&own, number)));
            return format!(
                "Of the budget `{}`, the policy spends {policy} on the mean, and {other} {behaviour}.",
                self.name
            );
        }
        let [behaviour, policy] = [self.behaviour, self.policy]
            .map(|own| own.map_or("an unknown share".into(), |own| interval(&own, fine_percent)));
        format!(
            "The policy {} `{}` for {policy} of the time, and {other} for {behaviour}.",
            if is_measured { "broke" } else { "would break" },
            self.name
        )
    }
}

/// `rows` holds each step's features and then its amounts, in standard units, and `left` how many steps follow it.
fn guard(data: &LimitData, limit: usize, (rows, left): (&[f32], &[usize]), inputs: usize) -> Option<Guard> {
    let width = rows.len() / left.len();
    let fit = |ahead: usize| {
        let steps: Vec<_> = (0..left.len() as u32).filter(|step| left[*step as usize] >= ahead).collect();
        let late = |step: &u32| {
            data.excesses[((*step as usize + ahead) * data.names.len() + limit + 1) * LIMIT_VALUES - 1]
        };
        let (all, targets) = (
            gather(rows, width, Some(&steps).filter(|own| own.len() > 4 * width)?),
            steps.iter().map(late).collect::<Vec<_>>(),
        );
        let features: Vec<_> = all.chunks_exact(width).flat_map(|row| &row[..inputs]).copied().collect();
        let model = Polynomial::fit(&all, width, &targets, Products::None);
        let errors: Vec<_> = targets.iter().zip(model.predict(&all)).map(|(real, own)| real - own).collect();
        Some((
            1.0 - model.errors[0] / Polynomial::fit(&features, inputs, &targets, Products::None).errors[0],
            model,
            errors,
        ))
    };
    let fits: Vec<_> = AHEAD.into_iter().filter_map(fit).collect();
    let most = fits.iter().map(|fit| fit.0).fold(0.0, f64::max);
    let (_, model, mut errors) = fits.into_iter().find(|fit| fit.0 >= LEAST_EFFECT.max(most / 2.0))?;
    let allowed = (data.share(limit) / 2.0).clamp(ALLOWED.0, ALLOWED.1);
    let rank = errors.len() - 1 - ((allowed * errors.len() as f64) as usize).max(2);
    let seen = *errors.select_nth_unstable_by(rank, f32::total_cmp).1;
    let margin = seen.max((normal_quantile(allowed) * model.errors[0].sqrt()) as f32);
    let length = model.params[inputs..width].iter().map(|weight| weight * weight).sum::<f32>().sqrt();
    let weights: Vec<_> = model.params.iter().map(|weight| weight / length).collect();
    weights.iter().all(|weight| weight.is_finite()).then(|| Guard {
        limit: data.names[limit].clone(),
        features: weights[..inputs].into(),
        amounts: weights[inputs..width].into(),
        constant: weights[width] + margin / length,
    })
}

/// Those of a policy with this `interface`, which learns from some `episodes`.
pub fn constraints(
    dataset: &Dataset,
    episodes: &[Episode],
    interface: &Interface,
    config: &DataConfig,
) -> Result<Constraints> {
    let names: Vec<_> = interface.labels.amount_names(&interface.actions).collect();
    let (moves, mut found) = (config.max_moves()?, Constraints::default());
    if !moves.is_empty() || config.hold.is_some() {
        found.max_moves = vec![None; names.len()];
    }
    for (name, size) in moves {
        let known = if names.is_empty() {
            "The actions are choices, so leave it out".into()
        } else {
            format!("Name one of {}", list_names(&names))
        };
        let unknown = || {
            Error::Setting(
                "data.max_move".into(),
                format!("names {name:?}, which is no amount among the actions. {known}."),
            )
        };
        found.max_moves[find_label(&names, name).ok_or_else(unknown)?] = Some(size);
    }
    if dataset.features().limits.is_empty() || names.is_empty() {
        return Ok(found);
    }
    let every = episodes.iter().map(|episode| episode.len).sum::<usize>() / STEPS + 1;
    let steps = episodes
        .iter()
        .step_by(every)
        .flat_map(|own| own.steps().map(|step| (step as u32, own.last() - step)));
    let ((steps, left), view): ((Vec<_>, Vec<_>), _) = (steps.unzip(), dataset.view());
    let (mut rows, mut all, features) = (Vec::new(), Vec::new(), dataset.features());
    for step in steps.iter().map(|step| *step as usize) {
        all.clear();
        dataset.extend_features(view.obs(step), &mut all);
        let own = all.chunks_exact(features.used()).flat_map(|step| &step[..features.own]);
        rows.extend(own.enumerate().map(|(at, value)| interface.obs_scaler.scale(at, f64::from(*value))));
        rows.extend(
            dataset
                .applied(view.action(step))
                .enumerate()
                .map(|(at, amount)| interface.action_scaler.scale(at, amount)),
        );
    }
    let data = LimitData::new(dataset, &steps);
    found.guards.extend(
        (0..data.names.len())
            .filter(|limit| data.budget(*limit).is_none())
            .filter_map(|limit| guard(&data, limit, (&rows, &left), interface.obs_names.len())),
    );
    Ok(found)
}

/// Refuses constraints where there is no previous action.
pub fn require_none(config: &DataConfig) -> Result<()> {
    require(
        config.max_move.is_empty(),
        "data.max_move",
        "is for a process, and here each row stands alone. Leave it out.",
    )
}
