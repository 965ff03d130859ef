//! One call that may take long. The package makes it on a thread of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use offbeat::command::describe;
use offbeat::job_file::{paths, read_job};
use offbeat::python::PythonFunction;
use offbeat::report_file::without_folders;
use offbeat::rollout::Play;
use offbeat::sources::Sources;
use offbeat::start::{self, Request, Resumption};
use offbeat::{Cluster, Job, Options, Run, RunFolder};
use offbeat_core::Result;
use offbeat_core::judging::{Design, Judged, Subject};
use offbeat_core::run::JobText;
use offbeat_core::session::Remark;
use offbeat_data::table::{AdviceForm, AdviceOptions, Assignment};
use offbeat_data::{Given, Loader, MemorySink, Severity, Shared};
use offbeat_policy::random::Random;
use offbeat_policy::{TrainedPolicy, VARIATION};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::caller::Objects;
use crate::errors::{detached, parse};
use crate::monitor::{self, Monitor};
use crate::policy::Policy;
use crate::table::{Table, column};

/// How it is run.
#[derive(Deserialize)]
struct Running {
    threads: Option<NonZeroUsize>,
    checkpoint_every: Option<f64>,
    ray: Option<(String, f64, f64, bool)>,
}

/// A result as JSON, in words, and as a page.
type Found = (String, String, String);

type Columns<'py> = Vec<(String, Bound<'py, PyAny>)>;

/// A policy to judge, with what the user called it.
#[derive(FromPyObject)]
enum Named<'py> {
    Trained(String, Bound<'py, Policy>),
    Rules(String, Vec<String>),
    /// A file, or the key of one of the caller's objects.
    Function(String, Option<String>),
}

#[pyclass(frozen, module = "offbeat._native")]
pub struct Work {
    options: Options,
    monitor: Arc<monitor::Shared>,
    /// By dotted key.
    settings: Map<String, Value>,
}

#[pyfunction]
pub fn copy_run(py: Python, folder: PathBuf, out: PathBuf, overwrite: bool) -> PyResult<()> {
    detached(py, || RunFolder::at(&folder).copy_to(&out, overwrite))
}

fn verdict(judged: &Judged, job: &Job) -> Found {
    let text = describe::verdict::describe(&judged.assessment, None);
    (json!(judged.assessment).to_string(), text, without_folders(&judged.report(), &paths(job)))
}

impl Work {
    fn text(&self, mut text: JobText) -> Result<JobText> {
        if ["data.reward", "data.cost"].iter().any(|key| self.settings.contains_key(*key)) {
            ["reward", "cost"].into_iter().for_each(|key| text.remove("data", key));
        }
        self.settings.iter().try_for_each(|(key, value)| text.set_json(key, value.clone())).map(|()| text)
    }

    fn job(&self) -> Result<Job> {
        self.text(JobText::default())?.unchecked_job()
    }

    fn finish(&self, (run, folder): (Run, RunFolder)) -> Result<Found> {
        let home = folder.home.clone();
        self.monitor.works_in(folder.path.display().to_string());
        let finished = run.finish(Some(folder))?;
        Ok((json!(finished).to_string(), describe::outcome(&finished.outcome, &home), String::new()))
    }

    fn subject(&self, py: Python, named: Named) -> PyResult<Subject> {
        let options = &self.options;
        Ok(match named {
            Named::Trained(name, policy) => Subject::Trained(Arc::clone(&policy.get().0), name),
            Named::Rules(kind, names) if kind == "proposed" => Subject::Given(Given::Columns(names)),
            Named::Rules(_, rules) => Subject::Given(Given::Rules(rules)),
            Named::Function(name, key) => detached(py, || {
                let function = match key {
                    Some(key) => Some(PythonFunction::of_caller(&name, &key, options)?),
                    None => PythonFunction::open(&name, options)?,
                };
                Ok(match function {
                    Some(function) => Subject::Given(Given::Function(Shared(Arc::new(function)))),
                    None => {
                        Subject::Trained(offbeat::policies::read_policy(name.as_ref(), None)?.into(), name)
                    }
                })
            })?,
        })
    }
}

#[pymethods]
impl Work {
    #[new]
    fn new(
        settings: &str,
        running: &str,
        tables: BTreeMap<String, Bound<Table>>,
        caller: (Py<PyAny>, OsString),
        monitor: &Bound<Monitor>,
    ) -> PyResult<Self> {
        let (settings, running) =
            crate::errors::guarded(|| Ok((parse(settings)?, parse::<Running>(running)?)))?;
        let monitor = Arc::clone(&monitor.get().0);
        let cluster = |(address, cpus, gpus, shares_paths)| Cluster {
            address,
            cpus,
            gpus,
            program: None,
            shares_paths,
        };
        let options = Options {
            end_trials: Default::default(),
            threads: running.threads,
            owns_thread: true,
            cancel: Arc::clone(&monitor.cancel),
            watcher: Arc::<monitor::Shared>::clone(&monitor),
            logs: tables.into_iter().map(|(name, table)| (name, table.get().0.clone())).collect(),
            inside: None,
            checkpoint_every: running.checkpoint_every.and_then(|own| Duration::try_from_secs_f64(own).ok()),
            cluster: running.ray.map(cluster),
            caller: Some(Arc::new(Objects { objects: caller.0, interpreter: caller.1 })),
        };
        Ok(Self { options, monitor, settings })
    }

    fn train(
        &self,
        py: Python,
        file: Option<PathBuf>,
        out: PathBuf,
        overwrite: bool,
        is_study: bool,
    ) -> PyResult<Found> {
        detached(py, || {
            let mut text = self.text(file.as_deref().map(read_job).transpose()?.unwrap_or_default())?;
            text.choose_online();
            let (request, options) =
                (Request { text, file: file.as_deref(), out: Some(&out), overwrite }, self.options.clone());
            self.finish(if is_study { request.tune(options) } else { request.train(options) }?)
        })
    }

    fn resume(&self, py: Python, folder: PathBuf, asked: &str) -> PyResult<Found> {
        detached(py, || {
            self.finish(start::resume(
                &folder,
                &Resumption { settings: self.settings.clone(), ..parse(asked)? },
                self.options.clone(),
            )?)
        })
    }

    fn inspect(&self, py: Python) -> PyResult<Found> {
        detached(py, || {
            let config = self.job()?.data;
            let summary = self.options.read(&config.train, &config)?.summary();
            Ok((json!(summary).to_string(), describe::log::describe(&summary), String::new()))
        })
    }

    fn evaluate(&self, py: Python, policy: Named, against: Option<Named>) -> PyResult<Found> {
        let subjects = (self.subject(py, policy)?, against.map(|own| self.subject(py, own)).transpose()?);
        // A function's link closes when it is dropped, which needs the interpreter again.
        detached(py, move || {
            let ((policy, against), job) = (subjects, self.job()?);
            Ok(verdict(&offbeat::evaluate(&policy, against.as_ref(), &job, self.options.clone())?, &job))
        })
    }

    fn compare(
        &self,
        py: Python,
        arms: Option<(String, String, Option<f64>)>,
        policy: Option<Bound<Policy>>,
    ) -> PyResult<Found> {
        let policy = policy.map(|own| Arc::clone(&own.get().0));
        let design = arms.map_or(Design::BeforeAndAfter, |(column, control, share)| Design::Arms {
            column,
            control,
            share,
        });
        detached(py, || {
            let job = self.job()?;
            Ok(verdict(&offbeat::compare(&design, policy.as_ref(), &job, self.options.clone())?, &job))
        })
    }

    fn rollout(
        &self,
        py: Python,
        policies: Vec<Bound<Policy>>,
        size: (usize, u64),
        exploring: (bool, Option<f64>),
        record: Option<(PathBuf, usize)>,
    ) -> PyResult<Found> {
        let ((episodes, seed), (explores, variation)) = (size, exploring);
        let policies: Vec<_> = policies.iter().map(|own| TrainedPolicy::clone(&own.get().0)).collect();
        detached(py, || {
            let (text, variation) =
                (self.text(JobText::default())?, explores.then_some(variation.unwrap_or(VARIATION)));
            let record = record.as_ref().map(|(path, policy)| (&**path, *policy));
            let played = Play { text, episodes, seed, variation, record }.run(policies, &self.options)?;
            Ok((played.to_json().to_string(), played.describe(), String::new()))
        })
    }

    /// Gives the columns, how many of them are the table's own, and how many rows have a note.
    fn advise<'py>(
        &self,
        py: Python<'py>,
        policy: &Bound<Policy>,
        exploring: (bool, Option<f64>, u64),
        assignment: Option<(f64, Option<u64>)>,
        expected: bool,
    ) -> PyResult<(Columns<'py>, usize, usize)> {
        let (policy, options, (explores, variation, seed)) = (&*policy.get().0, &self.options, exploring);
        let advice = detached(py, || {
            let mut config = self.job()?.data;
            let (data, is_in_memory) = (std::mem::take(&mut config.train), !options.logs.is_empty());
            let loader = Loader::for_advice(&config, MemorySink::default())?;
            let loader = match is_in_memory {
                true => options.feed_memory(loader, &data),
                false => options.feed(loader, &Sources::find(&data, None)?.files),
            }?;
            let asked = AdviceOptions {
                variation: explores.then(|| (variation.unwrap_or(VARIATION), Random::new(seed, "act"))),
                assignment: assignment.map(|(share, seed)| Assignment { share, seed }),
                expected,
                separator: None,
                form: if is_in_memory { AdviceForm::AddedColumns } else { AdviceForm::Columns },
            };
            loader.advise(policy, asked)
        })?;
        for finding in &advice.findings {
            let remark = if finding.severity == Severity::Note { Remark::Note } else { Remark::Warning };
            options.watcher.say(remark, &finding.to_string());
        }
        let columns = advice.columns.into_iter().map(|(name, cells)| Ok((name, column(py, &cells)?)));
        Ok((columns.collect::<PyResult<_>>()?, advice.own, advice.noted))
    }
}
