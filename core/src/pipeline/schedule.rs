//! The order of a run's work, which differs between episodes and single decisions.

use offbeat_evaluate::Assessment;
use offbeat_evaluate::readable::Readable;
use offbeat_policy::error::Result;
use offbeat_policy::task::Task;

use super::inputs::RunInputs;
use super::monitor::Monitor;
use super::task_id::{TaskId, TaskOutput};
use crate::run::{CandidateScore, Learned};

/// Those of one round.
pub type Tasks = (Vec<TaskId>, Vec<Task<TaskOutput>>);

pub trait Schedule {
    fn inputs(&self) -> &RunInputs;

    /// Takes in a whole round, and gives all that can be done now.
    fn next_round(&mut self, done: Vec<(TaskId, TaskOutput)>) -> Result<Tasks>;

    fn monitor(&self, round: &Tasks) -> Monitor;

    /// Whether another worker could do this with a `RunContext` alone.
    fn is_portable(&self, _id: TaskId) -> bool {
        false
    }

    fn delivered(&self) -> Option<&Learned>;

    fn assessment(&self) -> Option<&Assessment>;

    /// Empty unless there was a choice.
    fn candidate_scores(&self) -> Vec<CandidateScore>;

    /// A candidate that can be put in words, beside a delivered policy that cannot.
    fn small_rule(&self) -> Option<Readable> {
        None
    }
}
