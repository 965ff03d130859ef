//! What some logged steps hold of the limits on measured quantities.

use offbeat_data::{Budget, Dataset, LIMIT_VALUES};
use offbeat_policy::stats::moments;

pub struct LimitData {
    pub names: Vec<String>,
    budget: Option<Budget>,
    /// By step: its rows, and for each limit the share of those that break it.
    rows: Vec<f32>,
    shares: Vec<f32>,
    /// By step, limit and place in the step: how far the quantity is beyond.
    pub excesses: Vec<f32>,
}

impl LimitData {
    pub fn new(dataset: &Dataset, steps: &[u32]) -> Self {
        let names = dataset.features().limits.clone();
        let mut data = Self {
            rows: Vec::new(),
            shares: Vec::new(),
            excesses: Vec::new(),
            names,
            budget: dataset.features().budget,
        };
        data.extend(dataset, steps);
        data
    }

    pub fn extend(&mut self, dataset: &Dataset, steps: &[u32]) {
        for (rows, limits) in
            steps.iter().map(|step| dataset.breaches(*step as usize)).filter(|(_, own)| !own.is_empty())
        {
            self.rows.push(rows);
            self.shares.extend(limits.iter().map(|own| own[0]));
            self.excesses.extend(limits.iter().flat_map(|own| &own[1..]));
        }
    }

    /// The rows of some steps that break a limit, and all their rows.
    pub fn count(&self, limit: usize, steps: std::ops::Range<usize>) -> (f64, f64) {
        let add = |(broken, all), step: usize| {
            let rows = f64::from(self.rows[step]);
            (broken + rows * f64::from(self.shares[step * self.names.len() + limit]), all + rows)
        };
        steps.fold((0.0, 0.0), add)
    }

    /// Present if that limit is one. Its mean excess then stands wherever another's share does.
    pub fn budget(&self, limit: usize) -> Option<Budget> {
        self.budget.filter(|_| limit + 1 == self.names.len())
    }

    /// The spread of a limit's quantity.
    pub fn spread(&self, limit: usize) -> f64 {
        moments(|| {
            self.excesses
                .iter()
                .skip(limit * LIMIT_VALUES)
                .step_by(self.names.len() * LIMIT_VALUES)
                .map(|own| f64::from(*own))
        })
        .1
    }

    /// The share of the logged time beyond a limit.
    pub fn share(&self, limit: usize) -> f64 {
        let (broken, all) = self.count(limit, 0..self.rows.len());
        broken / all
    }
}
