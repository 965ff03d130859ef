//! Which device a job runs on.

use serde::{Deserialize, Serialize};

use super::{Candidate, Job};
use offbeat_data::{Dataset, Episode, Shape};
use offbeat_evaluate::EvalData;
use offbeat_learn::algo::UpdateSize;
use offbeat_learn::algo::online::OnlineConfig;
use offbeat_learn::nn::{Api, Device, Gpu, Head, accelerator};
use offbeat_policy::error::{Error, Result};
use offbeat_policy::space::ActionSpace;
use offbeat_policy::text::size;
use std::sync::Arc;

/// Multiplications in one update from which a GPU should win: the CPU then needs several milliseconds, which is about
/// what it takes to hand an update's many small operations to a GPU.
const GPU_FROM: f64 = if cfg!(target_family = "wasm") { 1e8 } else { 5e8 };

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceChoice {
    #[default]
    Auto,
    Cpu,
    Wgpu,
    Cuda,
}

pub struct Opened {
    pub device: Device,
    pub name: &'static str,
    /// What `auto` chose for a large job, and why.
    pub note: Option<String>,
}

fn refusal(message: String) -> Error {
    Error::Setting("device".into(), message)
}

impl DeviceChoice {
    pub(super) fn api(self) -> Option<Api> {
        match self {
            Self::Auto | Self::Cpu => None,
            Self::Wgpu => Some(Api::Wgpu),
            Self::Cuda => Some(Api::Cuda),
        }
    }

    /// Opens nothing.
    pub(super) fn validate(self) -> Result<()> {
        let Some(name) = self.api().filter(|api| !api.is_built()).map(Api::name) else { return Ok(()) };
        Err(refusal(format!(
            "this build has no {name}. Use `cpu` or `auto` for the CPU, or install with the Cargo feature `{name}`."
        )))
    }

    /// Opens a GPU that is asked for by name.
    pub fn require(self) -> Result<()> {
        self.validate()?;
        let missing = self.api().and_then(|api| open(api).err());
        missing.map_or(Ok(()), |problem| {
            Err(refusal(format!("{problem}. Check its driver, or use `cpu` or `auto`.")))
        })
    }
}

fn open(api: Api) -> std::result::Result<&'static Gpu, String> {
    api.open().map_err(|cause| format!("no GPU can be opened with {} ({cause})", api.name()))
}

/// What one update asks of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Demand {
    multiplications: f64,
    /// The numbers in its largest buffer, and in all of them.
    largest: f64,
    numbers: f64,
}

impl Demand {
    fn new(UpdateSize { batch, networks, passes }: UpdateSize, widths: &[usize]) -> Self {
        let weights: f64 = widths.windows(2).map(|pair| pair[0] as f64 * pair[1] as f64).sum();
        let (rows, widest) =
            (batch as f64 * passes as f64, widths.iter().max().map_or(0.0, |most| *most as f64));
        // Twin critics share a buffer, and CQL's draws go through them together.
        let together = batch as f64 * (if networks > 2 { passes - 4 } else { 1 }).max(networks.min(2)) as f64;
        Self {
            multiplications: 3.0 * rows * weights,
            largest: (together * widest).max(2.0 * weights).max(1.0),
            numbers: 6.0 * networks as f64 * weights + 3.0 * rows * widths.iter().sum::<usize>() as f64,
        }
    }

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
    /// The mean work of its candidates, and the most memory. Without a log, only the hidden layers count.
    fn demand(&self, log: Option<&Shape>) -> Result<Demand> {
        let loads = if self.algo.is_online() {
            vec![OnlineConfig::new(self.algo, self.params.clone())?.load()]
        } else {
            let head =
                log.map_or(Head::gaussian(1), |log| Head { choices: log.choices, amounts: log.amounts });
            let load = |Candidate { algo, params }| Ok(algo.config(params)?.load(head.amounts == 0));
            Candidate::all(self, head)?.into_iter().map(load).collect::<Result<_>>()?
        };
        let (count, hidden) = (loads.len() as f64, self.model.widths());
        let widths = log.map_or(hidden.clone(), |log| [&[log.obs_dim], &hidden[..], &[log.outputs]].concat());
        Ok(loads.into_iter().map(|load| Demand::new(load, &widths)).fold(Demand::default(), |all, one| {
            Demand {
                multiplications: all.multiplications + one.multiplications / count,
                largest: all.largest.max(one.largest),
                numbers: all.numbers.max(one.numbers),
            }
        }))
    }

    /// About the bytes that one training's networks take, with their optimisers and a batch.
    pub fn network_bytes(&self, log: Option<&Shape>) -> f64 {
        self.demand(log).map_or(0.0, |demand| 4.0 * demand.numbers)
    }

    /// Prepares episodes of `log` for estimating the gain of this job's policies, which act in `space`.
    pub(crate) fn eval_data(
        &self,
        space: &ActionSpace,
        log: &Dataset,
        episodes: &[Episode],
        seed: u64,
        device: &Device,
    ) -> Arc<EvalData> {
        let gpu = self.evaluation.on_gpu.then(|| accelerator(device));
        EvalData::new(space, log, episodes, self.data.time_limit, seed, gpu)
    }

    /// Whether `auto` takes a GPU, given one.
    pub fn suits_a_gpu(&self, log: Option<&Shape>) -> bool {
        self.demand(log).is_ok_and(|demand| demand.multiplications >= GPU_FROM)
    }

    /// A GPU that is asked for by name must be there and have room. Otherwise the CPU stands in.
    pub fn open_device(&self, log: Option<&Shape>) -> Result<Opened> {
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
        let is_large = self.device == DeviceChoice::Auto && self.suits_a_gpu(log);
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
        assert!(!job(&["steps=100000000"]).suits_a_gpu(None));
        assert!(job(&["algo=iql", "model.hidden=[512, 512]"]).suits_a_gpu(None));
        assert!(job(&["algo=sac", "env.id=pendulum", "model.hidden=[512, 512]"]).suits_a_gpu(None));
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
        };
        let (wide, cql) =
            (job(&["algo=iql", "model.hidden=[4096]"]), job(&["algo=cql", "model.hidden=[256, 256]"]));
        assert_eq!([4, 500].map(|inputs| wide.suits_a_gpu(Some(&log(inputs, 2, 0)))), [false, true]);
        assert_eq!([log(4, 2, 0), log(4, 0, 1)].map(|log| cql.suits_a_gpu(Some(&log))), [false, true]);
    }
}
