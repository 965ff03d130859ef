//! Where the logger tried each choice, and whether its own probabilities can be believed.

use offbeat_policy::kernel::distribution::argmax;
use offbeat_regress::MAX_LANES;

use crate::decisions::Decisions;

/// No row may stand for more than a tenth of the log.
const LEAST_EXPECTED_ROWS: f32 = 10.0;
/// Where a choice was so many times less likely than where it was usually taken, it must have been taken so many times.
const RARE: (f32, usize) = (20.0, 30);
/// A fixed rule is looked for in this many rows.
const ROWS: usize = 200_000;
/// A log has hardly any overlap if under this share of rows have a second choice, and the quartiles of their log odds
/// are so far apart.
const NARROW: (f64, f32) = (0.15, 1.3);
/// It follows a rule if the logger's model is wrong under this share as often as the most common choice is, and
/// those quartiles are so far apart.
const FORESEEN: (f64, f32) = (0.25, 0.6);
/// Chances are compared with what was done in this many bands, each up to half of the one before.
const BANDS: usize = 16;

/// What the logged probabilities are worth.
#[derive(Clone, Copy, PartialEq)]
pub enum Probabilities {
    Absent,
    Fit,
    /// With whether they say more of the actions than the inputs do.
    Misfit(bool),
}

/// A model blurs the edge of a fixed rule, and gives a chance where there was none. This is the greatest chance below
/// which a `choice` was taken clearly less than half as often as `chances` say, or else 0.
fn overrated(data: &Decisions, chances: &[f32], choice: usize) -> f32 {
    let mut bands = [(0.0, 0.0); BANDS];
    for (own, taken) in chances.chunks_exact(data.head.choices.max(1)).zip(&data.choices) {
        let band = &mut bands[(-own[choice].log2() as usize).min(BANDS - 1)];
        *band = (band.0 + f64::from(own[choice]), band.1 + f64::from(usize::from(*taken) == choice));
    }
    let size = (data.rows() / data.units()) as f64;
    let is_overrated = |(expected, taken): (f64, f64)| {
        taken < (0.5 * expected).min(expected - 3.0 * (expected * size).sqrt())
    };
    let below =
        |first: usize| bands[first..].iter().fold((0.0, 0.0), |all, own| (all.0 + own.0, all.1 + own.1));
    (2..BANDS)
        .find(|band| is_overrated(below(*band)) && bands[*band].1 < 0.5 * bands[*band].0)
        .map_or(0.0, |band| 0.5f32.powi(band as i32))
}

/// A choice counts as tried down to a third of the chance that it had where it was least expected, a few rows aside.
/// `own_chances` are the logarithms for each row's own choice, and `chances` those of all choices unless they are many.
pub fn least_tried(data: &Decisions, own_chances: &[f32], chances: &[f32]) -> Vec<f32> {
    let mut taken = vec![(u32::MAX, Vec::new()); data.head.choices.max(1)];
    for (row, chance) in own_chances.iter().enumerate() {
        let (unit, chances) = &mut taken[usize::from(data.choices[row])];
        chances.extend((std::mem::replace(unit, data.unit_of(row)) != data.unit_of(row)).then_some(*chance));
    }
    let floor = (LEAST_EXPECTED_ROWS / data.rows() as f32).min(0.25).ln();
    let least = |(_, mut chances): (u32, Vec<f32>)| {
        let count @ 3.. = chances.len() else { return 1.0 };
        let mut ranked = |rank: usize| *chances.select_nth_unstable_by(rank.min(count / 2), f32::total_cmp).1;
        let rare = (ranked(count / 2) - RARE.0.ln()).min(ranked(RARE.1));
        (ranked((count / 400).max(4)) - 3f32.ln()).max(rare).max(floor)
    };
    (0..).zip(taken).map(|(choice, own)| least(own).max(overrated(data, chances, choice).ln())).collect()
}

/// Logged probabilities fit if, weighted by the fitted ones over them, each choice's rows count as many as they are.
pub fn check_probabilities(data: &Decisions, log_ratios: &[f32]) -> Probabilities {
    if log_ratios.is_empty() {
        return Probabilities::Absent;
    }
    let groups = if data.head.choices > MAX_LANES { 1 } else { data.head.choices.max(1) };
    let mut sums = vec![[0.0; 3]; groups];
    for (ratio, choice) in log_ratios.iter().zip(&data.choices) {
        let ([rows, sum, squares], excess) =
            (&mut sums[usize::from(*choice) % groups], f64::from(*ratio).exp() - 1.0);
        (*rows, *sum, *squares) = (*rows + 1.0, *sum + excess, *squares + excess * excess);
    }
    // The fitted frequencies have an error of their own.
    let size = (data.rows() / data.units()) as f64;
    let fits = |[rows, sum, squares]: &[f64; 3]| {
        sum.abs() <= (0.15 * rows).max(4.0 * ((squares + rows) * size).sqrt()) && squares.is_finite()
    };
    let say_more = log_ratios.iter().map(|ratio| f64::from(*ratio)).sum::<f64>() < -0.05 * data.rows() as f64;
    if sums.iter().all(fits) { Probabilities::Fit } else { Probabilities::Misfit(say_more) }
}

/// By the logged probabilities: whether each choice had a fair chance at every row, and one over the least chance.
/// Its rows then stand for all rows, and no row was sure of its choice.
pub fn tried_everywhere(data: &Decisions) -> (Vec<bool>, f32) {
    let (view, rows) = (data.dataset.view(), data.rows() as f64);
    let (mut sums, mut is_ever_sure) = (vec![[0.0; 3]; data.head.choices], false);
    for (step, choice) in data.steps.iter().zip(&data.choices) {
        let (weight, [sum, variance, most]) =
            ((-view.log_prob(*step as usize)).exp(), &mut sums[usize::from(*choice)]);
        (*sum, *variance, *most) = (*sum + weight, *variance + weight * (weight - 1.0), weight.max(*most));
        is_ever_sure |= weight < 1.000_01;
    }
    let is_tried = |&[sum, variance, most]: &[f64; 3]| {
        !is_ever_sure
            && most * f64::from(LEAST_EXPECTED_ROWS) <= rows
            && sum + 3.0 * variance.max(0.0).sqrt() >= 0.97 * rows
    };
    (sums.iter().map(is_tried).collect(), sums.iter().map(|own| own[2] as f32).fold(1.0, f32::max))
}

/// Whether the logger had a second choice only where its rule changes over. There the odds pass through all sizes, while
/// a cell that was set aside for a test has about the same odds throughout.
pub fn is_fixed_rule(data: &Decisions, chances: &[f32], least: &[f32], are_logged: bool) -> bool {
    let (least, rows): (Vec<_>, _) =
        (least.iter().map(|own| own.exp()).collect(), chances.chunks_exact(least.len()).take(ROWS));
    let (mut odds, mut guesses, mut taken) = (Vec::new(), Vec::new(), vec![0; least.len()]);
    for (own, choice) in rows.zip(&data.choices) {
        let mut tried =
            own.iter().zip(&least).filter(|(chance, least)| chance >= least).map(|(chance, _)| chance);
        odds.extend(tried.next().zip(tried.next()).map(|(first, second)| (first / second).ln()));
        guesses.push((own[argmax(own)], argmax(own) != usize::from(*choice)));
        taken[usize::from(*choice)] += 1;
    }
    let is_narrow = (odds.len() as f64) < NARROW.0 * guesses.len() as f64;
    let is_sliver = is_narrow && odds.len() < 50;
    if is_sliver || are_logged || odds.len() < 8 {
        return is_sliver;
    }
    odds.sort_unstable_by(f32::total_cmp);
    guesses.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (spread, wrong) = (odds[3 * odds.len() / 4] - odds[odds.len() / 4], |some: &[(f32, bool)]| {
        some.iter().filter(|own| own.1).count()
    });
    let others = guesses.len() - taken.iter().max().unwrap_or(&0);
    // A logger that explores now and then also surprises its model where that is sure.
    let is_foreseen =
        (wrong(&guesses) as f64) < FORESEEN.0 * others as f64 && wrong(&guesses[guesses.len() / 2..]) < 5;
    (is_narrow && spread > NARROW.1) || (is_foreseen && spread > FORESEEN.1)
}
