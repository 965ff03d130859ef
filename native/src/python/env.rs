//! Copies of a Python environment, shared among worker processes. `python/offbeat_bridge/worker.py` describes
//! the requests and replies.

use std::ops::Range;

use offbeat_core::{Error, Place, Result};
use offbeat_learn::env::{
    Agent, CheckedEnv, Command, ENDLESS, EnvConfig, EnvSpec, Environment, Source, SubEnv,
};
use serde::Deserialize;
use serde_json::json;

use super::link::{Link, START_SECONDS, caller};
use crate::options::Options;

const DEFAULT_TIMEOUT: f64 = 60.0;

#[derive(Deserialize, PartialEq)]
struct Opened {
    agents: Vec<Agent>,
    time_limit: Option<usize>,
}

struct Worker {
    link: Link,
    copies: Range<usize>,
    /// Those of its metrics.
    names: Vec<String>,
    /// The copies that it has made so far.
    made: usize,
}

struct Bridge {
    env_spec: EnvSpec,
    workers: Vec<Worker>,
    timeout: f64,
    /// Each copy's steps in its episode.
    steps: Vec<usize>,
    request: Vec<u8>,
}

/// Opens any kind of environment to train in.
pub fn open(config: &EnvConfig, options: &Options) -> Result<Box<dyn Environment>> {
    start(config, None, options)
}

/// The same to play whole episodes in, so that none is endless.
pub fn open_whole(config: &EnvConfig, options: &Options) -> Result<Box<dyn Environment>> {
    start(config, Some(ENDLESS), options)
}

fn start(config: &EnvConfig, endless: Option<usize>, options: &Options) -> Result<Box<dyn Environment>> {
    let (file, name) = match config.source()? {
        Source::Gym(id) => (None, id),
        Source::Python { file, name } => (Some(file), name),
        Source::Object => (None, ""),
        _ => return config.build(),
    };
    let is_pickled = name.is_empty() && !config.is_local();
    let pickle = is_pickled.then(|| caller(&config.id, options)?.pickled_env()).transpose()?;
    let (workers, timeout) = (config.workers.unwrap_or(1), config.timeout.unwrap_or(DEFAULT_TIMEOUT));
    let copies = config.count.unwrap_or(workers);
    let worker = |at: usize| {
        let copies = at * copies / workers..(at + 1) * copies / workers;
        let command = json!({
            "role": "env", "file": file, "name": name, "config": config.config_json(),
            "time_limit": config.time_limit, "endless": endless, "first": copies.start, "pickle": pickle,
        });
        let link = match config.is_local() {
            true => Link::local(&config.id, &command, options),
            false => Link::start(
                &config.id,
                "Find where it waits, or raise `env.timeout` if it is only slow.",
                &command,
                options,
            ),
        }?;
        Ok(Worker { link, copies, names: Vec::new(), made: 1 })
    };
    let mut workers = (0..workers).map(worker).collect::<Result<Vec<_>>>()?;
    let opened = workers.iter_mut().map(|Worker { link, .. }| {
        link.receive(timeout.max(START_SECONDS), || "as it was made and first reset, ".into())?;
        link.json()
    });
    let mut opened = opened.collect::<Result<Vec<Opened>>>()?;
    opened.dedup();
    let Ok([Opened { agents, time_limit }]) = <[_; 1]>::try_from(opened) else {
        return Err(Error::Data(
            Place::in_file(&config.id),
            "its copies differ in their agents or spaces. Make them alike.".into(),
        ));
    };
    let bridge = Bridge {
        env_spec: EnvSpec { agents, copies, time_limit },
        workers,
        timeout,
        steps: vec![0; copies],
        request: Vec::new(),
    };
    Ok(Box::new(CheckedEnv::new(bridge, &config.id)?))
}

impl Worker {
    /// Its share of `all` copies, if it has any.
    fn own(&self, all: usize) -> Range<usize> {
        self.copies.start.min(all)..self.copies.end.min(all)
    }

    fn read(&self, sub_envs: &mut [SubEnv], agents: usize) -> Option<()> {
        let mut numbers = self.link.payload.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes));
        let mut next = || numbers.next();
        for sub_env in sub_envs.iter_mut().filter(|sub_env| sub_env.command != Command::Wait) {
            sub_env.begin();
            sub_env.over = next()? != 0.0;
            let (by_agent, metrics) = (next()? as usize, next()? as usize);
            for _ in 0..by_agent {
                let (agent, reward) = (Some(next()? as usize).filter(|agent| *agent < agents)?, next()?);
                let ends = [next()? != 0.0, next()? != 0.0];
                let obs = (0..next()? as usize).map(|_| next()).collect::<Option<Vec<_>>>()?;
                sub_env.push(agent, &obs, reward, ends);
            }
            for _ in 0..metrics {
                sub_env.info.push((self.names.get(next()? as usize)?.clone(), next()?));
            }
        }
        Some(())
    }
}

impl Environment for Bridge {
    fn env_spec(&self) -> &EnvSpec {
        &self.env_spec
    }

    fn exchange(&mut self, sub_envs: &mut [SubEnv]) -> Result<()> {
        let busy =
            |sub_envs: &[SubEnv]| sub_envs.iter().filter(|sub_env| sub_env.command != Command::Wait).count();
        for (sub_env, steps) in
            sub_envs.iter().zip(&mut self.steps).filter(|(sub_env, _)| sub_env.command != Command::Wait)
        {
            *steps = if sub_env.command == Command::Step { *steps + 1 } else { 0 };
        }
        for worker in self.workers.iter_mut().filter(|worker| busy(&sub_envs[worker.own(sub_envs.len())]) > 0)
        {
            self.request.clear();
            let mut push =
                |numbers: &[f64]| self.request.extend(numbers.iter().flat_map(|number| number.to_ne_bytes()));
            for sub_env in &sub_envs[worker.own(sub_envs.len())] {
                match sub_env.command {
                    Command::Wait => push(&[0.0]),
                    // Many simulators take seeds of 31 bits at most.
                    Command::Reset(seed) => push(&[1.0, (seed >> 33) as f64]),
                    Command::Step => {
                        push(&[2.0, sub_env.actions.len() as f64]);
                        push(&sub_env.actions);
                    }
                }
            }
            worker.link.send(&self.request);
        }
        for worker in &mut self.workers {
            let own = worker.own(sub_envs.len());
            let (steps, sub_envs) = (&self.steps[own.clone()], &mut sub_envs[own]);
            if busy(sub_envs) == 0 {
                continue;
            }
            let to_make = sub_envs.len().saturating_sub(worker.made);
            let seconds = self.timeout + START_SECONDS * to_make as f64;
            worker.made += to_make;
            let when = || match sub_envs
                .iter()
                .zip(steps)
                .filter(|(sub_env, _)| sub_env.command == Command::Step)
                .map(|(_, steps)| steps)
                .max()
            {
                Some(step) => format!("at step {step} of an episode, "),
                None => "at a reset, ".into(),
            };
            while worker.link.receive(seconds, when)? == b'J' {
                worker.names.extend(worker.link.json::<Vec<String>>()?);
            }
            worker.read(sub_envs, self.env_spec.agents.len()).ok_or_else(|| worker.link.garbled())?;
        }
        Ok(())
    }
}
