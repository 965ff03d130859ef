//! Checks on the whole log once its episodes are known.

use offbeat_policy::space::ActionSpace;
use offbeat_policy::stats::range;
use offbeat_policy::text::{count, number};

use super::episode::{Ending, Episode};
use super::finding::{Finding, Tally};
use super::view::View;

/// Counts the steps whose next observation is not what the following step saw.
pub fn chain_breaks(view: View, episodes: &[Episode], findings: &mut Vec<Finding>) -> usize {
    let differ = |(a, b): (&f32, &f32)| (a - b).abs() > 1e-5 * a.abs().max(b.abs()) + 1e-9;
    let mut breaks = Tally::default();
    for step in episodes.iter().flat_map(|episode| episode.start..episode.last()) {
        if view.next_obs(step).iter().zip(view.obs(step + 1)).any(differ) {
            breaks.add(|| view.place(step, "new_obs"));
        }
    }
    let amount = breaks.count;
    findings.extend(breaks.finding(|amount| {
        Finding::warning(format!(
            "this is not the `obs` of the episode's next step ({} in all). Rows are missing or out of order, or episodes need an `eps_id` or an end flag.",
            count(amount, "step")
        ))
    }));
    amount
}

/// Some loggers write the next episode's start as the last `new_obs`. Such a jump is not used.
pub fn distrust_resets(view: View, episodes: &mut [Episode], findings: &mut Vec<Finding>) {
    let usable =
        |episode: &&Episode| episode.has_final_obs && episode.ending != Ending::Terminated && episode.len > 2;
    let cut: Vec<_> = episodes.iter().filter(usable).take(1000).collect();
    let moves = |step: usize, column: usize| (view.next_obs(step)[column] - view.obs(step)[column]).abs();
    let jumps = |episode: &&&Episode| {
        let earlier = episode.start.max(episode.last().saturating_sub(20))..episode.last();
        (0..view.obs_width).any(|column| {
            let usual = earlier.clone().map(|step| moves(step, column)).fold(0.0, f32::max);
            usual > 0.0 && moves(episode.last(), column) > 4.0 * usual
        })
    };
    if cut.len() >= 4 && cut.iter().filter(jumps).count() * 2 > cut.len() {
        episodes.iter_mut().for_each(|episode| episode.has_final_obs = false);
        findings.push(Finding::note(
            "the last `new_obs` of most episodes jumps away, as after a reset, so it was not used.",
        ));
    }
}

/// Whether the logged probabilities can serve as importance weights.
pub fn probabilities(view: View, actions: &ActionSpace, findings: &mut Vec<Finding>) -> bool {
    let mut missing = Tally::default();
    for step in view.steps().filter(|&step| view.log_prob(step).is_nan()) {
        missing.add(|| view.place(step, "action_logp"));
    }
    if missing.count == view.steps().len() {
        return false;
    }
    let (low, high) = range(view.steps().map(|step| view.log_prob(step)));
    let varies = view.steps().any(|step| view.action(step) != view.action(0));
    let doubt = match actions {
        _ if missing.count > 0 => missing.finding(|amount| {
            Finding::warning(format!("the action probability is missing in {}.", count(amount, "step")))
        }),
        _ if low.abs().max(high.abs()) < 1e-9 && varies => Some(Finding::warning(
            "every action probability is 1, although the actions vary. Either it is a placeholder, or the logger never tried anything else in the same situation.",
        )),
        _ if actions.head().amounts == 0 && high > 1e-4 => Some(Finding::warning(format!(
            "an action probability is {}, but that of a choice cannot exceed 1.",
            number(high.exp())
        ))),
        _ if low == high && varies && !is_uniform(actions, low) => Some(Finding::warning(format!(
            "every action probability is {}, which looks like a placeholder.",
            number(low.exp())
        ))),
        _ => None,
    };
    let believable = doubt.is_none();
    findings.extend(doubt.map(|doubt| Finding {
        message: doubt.message + " Probabilities are fitted from the log instead.",
        ..doubt
    }));
    believable
}

/// Whether a constant log-probability is that of a logger that picks evenly.
fn is_uniform(actions: &ActionSpace, log_prob: f64) -> bool {
    let ((low, high), choices) = (actions.limits(), (actions.head().choices.max(1) as f64).ln());
    let volumes =
        [low.iter().zip(high).map(|(low, high)| (high - low).ln()).sum(), low.len() as f64 * 2f64.ln()];
    let sizes = volumes.map(|volume: f64| volume + choices);
    sizes.iter().any(|log_size| (log_prob + log_size).abs() < 0.05)
}

/// Names the actions that never change, or hardly ever.
pub fn constant_actions(view: View, findings: &mut Vec<Finding>) {
    for index in (0..view.action_width).filter(|_| view.steps().len() > 1) {
        let values = || view.steps().map(|step| view.action(step)[index]).filter(|value| value.is_finite());
        // Boyer and Moore's vote finds the value that most steps have, if there is one.
        let vote = |(held, lead): (f64, usize), value: f64| {
            if lead == 0 || value == held { (value, lead + 1) } else { (held, lead - 1) }
        };
        let (usual, lead) = values().fold((0.0, 0), vote);
        let others = values().filter(|value| *value != usual).count();
        let (name, shown) = (
            view.action_name(index),
            view.naming.labels.label(index, usual).map_or(number(usual), |label| format!("{label:?}")),
        );
        findings.extend(match others {
            _ if lead == 0 => None,
            0 => Some(format!("{name:?} is always {shown}, so the log cannot show what another value would do.")),
            _ if 100 * others < view.steps().len() => Some(format!("{name:?} is {shown} in all but {}, so the log shows little of what another value would do.", count(others, "step"))),
            _ => None,
        }.map(Finding::warning));
    }
}
