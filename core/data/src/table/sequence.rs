//! Tells rows that follow one running process from single decisions that are merely listed in some order.
//!
//! People who are sorted, or listed clinic by clinic, are like their neighbours too. But they are as like the one
//! before as the one after, and no more like the next than like one a few rows on.

use offbeat_policy::stats::{correlation, mean, std_dev};

use super::screen::{autocorrelation, centred};

/// A difference between before and after counts from this many standard errors.
const MIN_Z: f64 = 5.0;
/// A drifting value is compared with the one this many rows on.
const FURTHER: usize = 4;

/// Whether one series predicts the other's next value more than it does its previous one.
fn leads(first: &[f64], second: &[f64]) -> bool {
    let pairs = first.windows(2).zip(second.windows(2));
    let excess: Vec<_> = pairs.map(|(a, b)| a[0] * b[1] - a[1] * b[0]).collect();
    let is_sure = mean(&excess).abs() * (excess.len() as f64).sqrt() > MIN_Z * std_dev(&excess);
    is_sure && mean(&excess).abs() > 1e-6 * std_dev(first) * std_dev(second)
}

/// Whether it moves up and down in most rows, by steps that add up.
fn drifts(values: &[f64]) -> bool {
    let steps = |lag: usize| values.iter().zip(&values[lag..]).map(|(a, b)| b - a);
    let size = |lag: usize| mean(&steps(lag).map(|step| step * step).collect::<Vec<_>>());
    let [up, down] = [1.0, -1.0].map(|sign| steps(1).filter(|step| sign * step > 0.0).count());
    2 * (up + down) > values.len()
        && 5 * up.min(down) > up + down
        && autocorrelation(values) > 0.5
        && size(1) < 0.6 * size(FURTHER)
}

/// The series are columns of numbers, in the rows' order. `is_clocked` says that the rows come at even times.
pub fn is_process(inputs: &[&[f64]], actions: &[Vec<f64>], is_clocked: bool) -> bool {
    let is_unsorted = |values: &&&[f64]| {
        values.len() > 2 * FURTHER && !values.is_sorted() && !values.iter().rev().is_sorted()
    };
    let inputs: Vec<_> = inputs.iter().filter(is_unsorted).map(|values| centred(values)).collect();
    let actions: Vec<_> = actions.iter().map(|values| centred(values)).collect();
    let follows = |before: &[f64], after: &[f64]| {
        let least = (5.0 / (after.len() as f64).sqrt()).clamp(0.2, 0.7);
        correlation(&before[..before.len() - 1], &after[1..]).abs() > least
    };
    inputs.iter().any(|input| {
        drifts(input)
            || inputs
                .iter()
                .chain(&actions)
                .any(|other| follows(other, input) && (is_clocked || leads(other, input)))
    })
}

#[cfg(test)]
mod tests {
    use offbeat_policy::random::Random;

    use super::*;

    #[test]
    fn a_process_is_told_from_people_in_any_order() {
        let mut random = Random::new(1, "test");
        for memory in [0.0, 0.6, 0.99] {
            let actions: Vec<_> = (0..500).map(|_| random.normal()).collect();
            let next = |level: &mut f64, action: &f64| {
                Some(std::mem::replace(level, memory * *level + action + 0.3 * random.normal()))
            };
            let levels: Vec<_> = actions.iter().scan(0.0, next).collect();
            assert!(is_process(&[&levels], &[actions], false), "{memory}");
        }
        for (size, key) in [(5, 0), (20, 0), (100, 0), (20, 1), (20, 2), (20, 3)] {
            let clinics: Vec<_> = (0..100).map(|_| random.normal()).collect();
            let person = |at: usize| {
                let (beds, age) = (clinics[at / size], 0.7 * clinics[at / size] + random.normal());
                [beds, age, f64::from(age + random.normal() > 0.0), beds.round() * 100.0 + age]
            };
            let mut people: Vec<_> = (0..500).map(person).collect();
            people
                .sort_by(|a, b| if key == 0 { std::cmp::Ordering::Equal } else { a[key].total_cmp(&b[key]) });
            let [beds, ages, treated] =
                [0, 1, 2].map(|at| people.iter().map(|person| person[at]).collect::<Vec<_>>());
            assert!(!is_process(&[&beds, &ages], &[treated], false), "{size} {key}");
        }
    }
}
