//! Trains again with the user's answer to a verdict's question.

use leptos::prelude::*;

use super::data::Host;
use super::runs::Run;
use super::{App, Step};

impl App {
    /// Whether the log of a run is still the chosen one.
    pub fn has_log_of(self, run: &Run) -> bool {
        self.data.source.with(|source| !source.train.id.is_empty() && source.train.id == run.record.log)
    }

    /// States the inputs, and trains where `run` was trained. A setting that is wrong shows in the Train step.
    pub fn answer(self, run: &Run, inputs: &[String]) {
        self.form.set_names("data.obs", inputs);
        self.form.set("data.known", "");
        let was_native = run.outcome.as_ref().is_some_and(|outcome| outcome.run.is_some());
        match (untrack(|| self.plan()), self.host.get_untracked()) {
            (Ok(plan), Host::Server(server, facts)) if was_native => self.hand_off(server, facts, plan.job),
            (Ok(plan), _) if !untrack(|| self.trains_here()) => self.train_here(plan),
            _ => {}
        }
        self.data.check();
        self.go(Step::Train);
    }
}
