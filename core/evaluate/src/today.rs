//! Where returns trend because the logger changed, a policy is only better if it beats the last episodes too.

use offbeat_data::Trend;
use offbeat_policy::Verdict;
use offbeat_regress::{Polynomial, Products};

use super::latest::Latest;
use super::reason::Reason;
use super::result::Assessment;
use super::sample::Sample;

/// The logger has changed if a rule of its own for the last episodes removes this share of the error in an action.
const OF_ERROR: f64 = 0.02;
/// Or if its error there is this many times greater or smaller.
const ERROR_FACTOR: f64 = 1.5;

/// Whether the last quarter of the episodes has another linear rule for its actions than the rest, or varies them otherwise.
pub fn logger_has_changed(sample: &Sample) -> bool {
    let mut order: Vec<_> = (0..sample.judged).collect();
    order.sort_unstable_by_key(|unit| sample.units[*unit].start);
    let (earlier, latest) = order.split_at(order.len() * 3 / 4);
    let [whole, earlier, latest] = [&order[..], earlier, latest].map(|units| {
        let (inputs, width) =
            (sample.logged_inputs(&sample.rows_of(units.iter().copied())), sample.obs_width());
        let rows = || inputs.chunks_exact(sample.input_width());
        let [obs, actions] = [0..width, width..sample.input_width()]
            .map(|part| rows().flat_map(|row| &row[part.clone()]).copied().collect::<Vec<_>>());
        (rows().len() as f64, Polynomial::fit(&obs, width, &actions, Products::None).errors)
    });
    whole.1.iter().zip(earlier.1).zip(latest.1).any(|((together, before), after)| {
        let apart = (earlier.0 * before + latest.0 * after) / whole.0;
        apart < (1.0 - OF_ERROR) * together || before.max(after) > ERROR_FACTOR * before.min(after)
    })
}

pub fn compare(assessment: &mut Assessment, trend: Trend, logger_has_changed: bool) {
    let latest = Latest::new(assessment.gain, trend);
    assessment.latest =
        Some(if logger_has_changed { latest } else { Latest { gain: assessment.gain, ..latest } });
    match latest.gain {
        None => {}
        Some(_) if !logger_has_changed => assessment.reasons.push(Reason::Drift),
        Some(gain) if assessment.verdict == Verdict::Better && gain.low <= 0.0 => {
            assessment.verdict = Verdict::NoClearDifference;
            assessment.reasons[0] = Reason::NotBetterLately { latest, gain };
        }
        Some(gain) => assessment.reasons.push(Reason::Trend { latest, gain }),
    }
}
