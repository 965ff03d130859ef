//! Rows that were not where their `t` says they belong.

use offbeat_policy::text::count;

use crate::finding::{Finding, Tally};

#[derive(Default)]
pub struct OrderFaults {
    pub repeats: Tally,
    pub rewrites: Tally,
    pub gaps: Tally,
    pub backwards: Tally,
}

impl OrderFaults {
    /// `restarts` is how many episodes began under an id that was still open.
    pub fn findings(self, restarts: usize) -> impl Iterator<Item = Finding> {
        let rows = |amount| count(amount, "row");
        [
            self.backwards.finding(|amount| Finding::error(format!("goes backwards within an episode ({} in all). Sort each episode's rows by `t`, and give each episode its own `eps_id`.", rows(amount)))),
            self.gaps.finding(|amount| Finding::warning(format!("skips steps ({} in all), so returns are incomplete. Log every step.", rows(amount)))),
            self.repeats.finding(|amount| Finding::note(format!("rows that repeat earlier ones with the same episode, agent and `t` were left out ({}).", rows(amount)))),
            self.rewrites.finding(|amount| Finding::note(format!("rows that an earlier file holds too, as RLlib's recorder writes them again, were left out ({}).", rows(amount)))),
            (restarts > 0).then(|| Finding::note(format!(
                "{} began without an end flag before it: `t` counted anew, or the next file did not continue the same observations.",
                count(restarts, "episode")
            ))),
        ]
        .into_iter()
        .flatten()
    }
}
