//! Which device a job runs on.

use std::sync::Arc;

use offbeat_data::{Dataset, Episode, Shape};
use offbeat_evaluate::EvalData;
use offbeat_learn::nn::{Api, Device, Gpu, accelerator, is_cpu};
use offbeat_policy::error::Result;
use offbeat_policy::space::ActionSpace;
use offbeat_policy::text::size;

use super::cost::Demand;
use super::device::{DeviceChoice, open, refusal};
use super::job::Job;

/// Multiplications in one update, for each core that would work, from which a GPU wins. A core takes 2 ms for them,
/// and a GPU about 1 ms for any update of a few thousand million or less. The margin repays compiling its kernels.
const GPU_FROM: f64 = 1e8;
/// The cores that one training of about that size can keep busy.
const CORES_OF_ONE: usize = if cfg!(target_family = "wasm") { 1 } else { 2 };

#[derive(Clone)]
pub struct Opened {
    pub device: Device,
    pub name: &'static str,
    /// What `auto` chose for a large job, and why.
    pub note: Option<String>,
}

impl Opened {
    pub fn is_cpu(&self) -> bool {
        is_cpu(&self.device)
    }
}

impl Demand {
    /// An error says what is wrong with the GPU.
    fn place_on(self, api: Api, is_wanted: bool) -> std::result::Result<&'static Gpu, String> {
        let gpu = open(api)?;
        if !gpu.is_real && !is_wanted {
            return Err(format!("{} only imitates a GPU", gpu.name));
        }
        let room = gpu.has_room((self.numbers / self.largest).ceil() as usize, self.largest as usize);
        let [all, one] = [self.numbers, self.largest].map(|numbers| size(4.0 * numbers));
        room.map(|()| gpu).map_err(|_| {
            format!("{} is out of memory: this job needs about {all}, of which {one} in one piece", gpu.name)
        })
    }
}

impl Job {
    /// Prepares episodes of `log` for estimating the gain of this job's policies, which act in `space`.
    pub(crate) fn eval_data(
        &self,
        space: &ActionSpace,
        judged: (&Dataset, &[Episode]),
        auxiliary: Option<(&Dataset, &[Episode])>,
        seed: u64,
        device: &Device,
    ) -> Arc<EvalData> {
        let gpu = self.evaluation.on_gpu.then(|| accelerator(device));
        EvalData::new(space, judged, auxiliary, self.data.time_limit, seed, gpu)
    }

    /// How many of its trainings would run at the same time on so many `cores`.
    pub fn at_once(&self, log: Option<&Shape>, cores: usize) -> usize {
        let trials = self.tune.get("trials").and_then(|count| usize::try_from(count.as_integer()?).ok());
        let networks = log.and_then(|log| self.networks(log).ok()).unwrap_or(1);
        if self.is_study() { trials.unwrap_or(cores) } else { networks }.min(cores)
    }

    /// Whether `auto` takes a GPU, given one. Trainings that run `at_once` have a core each, but take turns on a GPU.
    pub fn suits_a_gpu(&self, log: Option<&Shape>, at_once: usize) -> bool {
        let least = GPU_FROM * at_once.max(CORES_OF_ONE) as f64;
        !self.fits_effects(log) && self.demand(log).is_ok_and(|demand| demand.multiplications >= least)
    }

    /// A GPU that is asked for by name must be there and have room. Otherwise the CPU stands in.
    pub fn open_device(&self, log: Option<&Shape>, at_once: usize) -> Result<Opened> {
        self.device.require()?;
        let on = |api: Api, gpu: &Gpu, note| Opened { device: gpu.device.clone(), name: api.name(), note };
        // A study's own settings need not make a whole job.
        let demand = self.demand(log).unwrap_or(Demand { largest: 1.0, ..Demand::default() });
        if let Some(api) = self.device.api() {
            let remedy = "Lower `params.batch_size` or `model.hidden`, or use `cpu` or `auto`";
            let placed = demand.place_on(api, true).map(|gpu| on(api, gpu, None));
            return placed.map_err(|problem| refusal(format!("{problem}. {remedy}.")));
        }
        let mut problems = Vec::new();
        let is_large = self.device == DeviceChoice::Auto && self.suits_a_gpu(log, at_once);
        for api in Api::ALL.into_iter().filter(|api| is_large && api.is_built()) {
            match demand.place_on(api, false) {
                Ok(gpu) => {
                    return Ok(on(api, gpu, Some(format!("this job is large, so it runs on {}.", gpu.name))));
                }
                Err(problem) => problems.push(problem),
            }
        }
        let note = (!problems.is_empty()).then(|| {
            format!("a GPU would suit this job, but {}. It runs on the CPU.", problems.join(", and "))
        });
        Ok(Opened { device: Device::flex(), name: "cpu", note })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::JobText;

    fn job(assignments: &[&str]) -> Job {
        let mut text = JobText::default();
        assignments.iter().for_each(|assignment| text.assign(assignment).unwrap());
        text.job().unwrap()
    }

    #[test]
    fn a_demand_matches_a_hand_calculation() {
        // 200 weights. 100 rows make 12 passes, and of those 8 go through the critics together.
        let found = job(&["algo=cql", "model.hidden=[10, 20]", "params.batch_size=100", "params.samples=1"])
            .demand(None);
        assert_eq!(found, Ok(Demand { multiplications: 720_000.0, largest: 16_000.0, numbers: 111_600.0 }));
    }

    #[test]
    fn only_a_large_update_suits_a_gpu() {
        assert!(!job(&["steps=100000000"]).suits_a_gpu(None, 1));
        assert!(job(&["algo=iql", "model.hidden=[512, 512]"]).suits_a_gpu(None, 1));
        assert!(job(&["algo=sac", "env.id=pendulum", "model.hidden=[512, 512]"]).suits_a_gpu(None, 1));
    }

    #[test]
    fn trainings_that_would_each_have_a_core_need_a_larger_update() {
        // 1,280 rows × 65,536 weights × 3 are 252 million multiplications.
        let iql = job(&["algo=iql", "model.hidden=[256, 256]"]);
        assert_eq!([1, 2, 3].map(|at_once| iql.suits_a_gpu(None, at_once)), [true, true, false]);
        assert_eq!([&iql, &job(&["tune.trials=5"])].map(|job| job.at_once(None, 16)), [1, 5]);
    }

    #[test]
    fn the_logs_inputs_and_actions_count() {
        let log = |obs_dim, choices, amounts| Shape {
            episodes: 9,
            steps: 99,
            obs_dim,
            outputs: 2,
            choices,
            amounts,
            bytes: 0,
            has_single_decisions: false,
        };
        let (wide, cql) =
            (job(&["algo=iql", "model.hidden=[4096]"]), job(&["algo=cql", "model.hidden=[256, 256]"]));
        assert_eq!([4, 500].map(|inputs| wide.suits_a_gpu(Some(&log(inputs, 2, 0)), 1)), [false, true]);
        assert_eq!([log(4, 2, 0), log(4, 0, 1)].map(|log| cql.suits_a_gpu(Some(&log), 1)), [false, true]);
    }
}
