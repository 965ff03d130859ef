//! The job that the settings describe, what it would take in this tab, and on which device.

use leptos::prelude::*;
use offbeat_core::Error;
use offbeat_core::run::{Cost, DeviceChoice, Failure, Job};
use offbeat_core::tune::Study;
use offbeat_policy::text::{duration, size};
use offbeat_web::controls::{DATA, TRAINING, TUNING};

use super::App;
use super::data::Status;
use crate::browser::{Gpu, cores, memory, spawn};

/// The pace of the CPU worker on the machine of `docs/performance.md`.
const MULTIPLICATIONS_PER_SECOND: f64 = 8e9;
const SECONDS_PER_UPDATE: f64 = 3e-4;
/// From this long, or this share of the tab's memory, the native program is recommended.
const LONG_SECONDS: f64 = 300.0;
const LARGE_SHARE: f64 = 0.5;

#[derive(Clone, PartialEq)]
pub struct Plan {
    /// Its device is one that the command has too.
    pub job: Job,
    pub on_gpu: bool,
    /// The device, and why.
    pub device: &'static str,
    /// Known once the logs have been read here.
    cost: Option<Cost>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Small,
    Large,
    /// Too large, or not read here.
    NativeOnly,
}

impl App {
    pub fn plan(self) -> Result<Plan, Failure> {
        let text = self.form.job_text(&[DATA, &[TRAINING, TUNING]].concat())?;
        let mut job = text.unchecked_job()?;
        if let Some(key) = ["data.train", "data.eval"].into_iter().find(|key| text.was_set(key)) {
            return Err(Error::Setting(
                key.into(),
                "logs are chosen in the Data step. Leave this setting out.".into(),
            )
            .into());
        }
        let wanted = job.device;
        if wanted == DeviceChoice::Wgpu {
            job.device = DeviceChoice::Auto;
        }
        self.data.source.with(|source| {
            source.name_in(&mut job);
            // A study would be scored by the example's simulator, and not by its log.
            job.env =
                job.env.take().or(source.demo_for(&job).filter(|_| !job.is_study()).map(|demo| demo.env()));
        });
        let study = job.is_study().then(|| Study::new(&job)).transpose()?;
        study.as_ref().map_or_else(|| job.validate(), |_| Ok(()))?;
        let (log, eval) = match self.data.status.get() {
            Status::Checked(check) => (Some(check.train), check.eval),
            _ => (None, None),
        };
        let is_here = !self.data.source.read().is_on_server();
        let cost = log.as_ref().filter(|_| is_here).map(|log| match &study {
            Some(study) => study.cost(log, eval.as_ref()),
            None => Cost::new(&job, log, eval.as_ref()),
        });
        let cost = cost.transpose()?;
        let (on_gpu, device) = match (wanted, self.gpu.get(), job.suits_a_gpu(log.as_ref(), 1)) {
            (DeviceChoice::Cpu, ..) => (false, "the CPU, as you chose"),
            (DeviceChoice::Wgpu, Gpu::Missing, _) => (false, "the CPU, because this browser has no WebGPU"),
            (DeviceChoice::Wgpu, Gpu::Unbuilt, _) | (_, Gpu::Unbuilt, true) => {
                (false, "the CPU, because this page was built without WebGPU")
            }
            (DeviceChoice::Wgpu, ..) => (true, "the GPU through WebGPU, as you chose"),
            (_, _, false) => (false, "the CPU, which is faster than a GPU for a network this small"),
            (_, Gpu::Missing, true) => {
                (false, "the CPU: a GPU would suit this network, but this browser has no WebGPU")
            }
            (_, Gpu::Software, true) => {
                (false, "the CPU: a GPU would suit this network, but this browser only imitates one")
            }
            (_, Gpu::Real, true) => (true, "the GPU through WebGPU, because the network is large"),
        };
        Ok(Plan { job, on_gpu, device, cost })
    }

    /// Why the log can judge no trial of the planned study, once that is known.
    pub fn study_refusal(self, plan: Memo<Result<Plan, Failure>>) -> RwSignal<Option<Failure>> {
        let study = move || plan.get().ok().map(|plan| plan.job).filter(Job::is_study);
        let is_checked = move || matches!(*self.data.status.read(), Status::Checked(_));
        let split = Memo::new(move |_| {
            study().filter(|_| is_checked()).map(|job| (job.data, job.evaluation, job.seed))
        });
        let refusal = RwSignal::new(None);
        Effect::new(move || {
            refusal.set(None);
            let Some(job) = split.get().and_then(|_| untrack(study)) else { return };
            let work = spawn(async move {
                refusal.try_set(self.data.ask(&job, &mut None).await.ok().and_then(|check| check.refusal));
            });
            on_cleanup(move || work.abort());
        });
        refusal
    }
}

fn seconds(cost: &Cost) -> f64 {
    let update = SECONDS_PER_UPDATE + cost.per_update / MULTIPLICATIONS_PER_SECOND;
    cost.updates as f64 * update + cost.judging / MULTIPLICATIONS_PER_SECOND / cores().min(4) as f64
}

impl Plan {
    pub fn fit(&self) -> Fit {
        match self.cost.filter(|cost| cost.bytes <= memory()) {
            None => Fit::NativeOnly,
            Some(cost) if cost.bytes > LARGE_SHARE * memory() || seconds(&cost) > LONG_SECONDS => Fit::Large,
            Some(_) => Fit::Small,
        }
    }

    /// The memory and the time, as a sentence.
    pub fn estimate(&self) -> Option<String> {
        let cost = self.cost?;
        let (bytes, time) = (size(cost.bytes), duration(seconds(&cost)));
        Some(match self.fit() {
            Fit::NativeOnly => {
                format!("This job needs about {bytes} of memory, and this tab keeps to {}.", size(memory()))
            }
            _ if self.on_gpu => {
                format!("It needs about {bytes} of memory. The CPU would take roughly {time}.")
            }
            _ => format!("It needs about {bytes} of memory, and roughly {time} with the verdict."),
        })
    }
}
