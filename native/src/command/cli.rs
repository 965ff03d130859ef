//! The command line, and its help.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::RunFolder;
use crate::files::unreadable;
use clap::builder::RangedU64ValueParser;
use clap::{ArgGroup, Args, Parser, Subcommand};
use offbeat_core::Result;
use offbeat_core::run::Demo;
use offbeat_learn::algo::OFFLINE_LABELS;
use offbeat_policy::VARIATION;

use crate::command::data_flags::{DataFlags, SpellingFlags, from};

/// Learns a better policy from logged decisions, and says whether it really beats the log.
#[derive(Parser)]
#[command(
    name = "offbeat",
    version,
    max_term_width = 100,
    after_help = "\
Start here:
  offbeat demo                  see the whole thing on a made-up log
  offbeat train --data logs/    learn from your own, and get a verdict
  offbeat serve                 do the same in a browser

The exit status is 0 on success, 2 for bad input and 1 for any other failure."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object on standard output; progress and warnings stay on standard error
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Log a flawed controller, learn from it, and check the verdict against the simulator
    Demo(DemoArgs),
    /// Describe a log, and list what is wrong with it
    #[command(after_help = "Example:\n  offbeat inspect logs/ 'archive/*.json.gz'")]
    Inspect(InspectArgs),
    /// Learn a policy from a log and judge it on unseen episodes, or train one in a simulator
    #[command(after_help = "\
Examples:
  offbeat train --data logs/
  offbeat train --data sales.csv --action offer --reward profit --rows independent
  offbeat train --data logs/ --normalized-actions --action-low 0,0 --action-high 10,200
  offbeat train job.toml --set params.beta=2 --set model.hidden=[128,128]
  offbeat train --env gym:Pendulum-v1 --algo sac --steps 10000
  offbeat train --env python:desk.py:Desk --set env.config.length=20

OFFBEAT_PYTHON names the interpreter for Python environments and hooks.")]
    Train(TrainArgs),
    /// Go on with a run or a study that was cut off, or make it longer
    #[command(after_help = "\
Examples:
  offbeat resume runs/sac-1
  offbeat resume runs/sac-1 --steps 200000
  offbeat resume runs/study-1 --trials 50")]
    Resume(ResumeArgs),
    /// Search for the best settings of a job, and judge the winner on what no trial saw
    #[command(after_help = r#"Examples:
  offbeat tune job.toml --trials 20
  offbeat tune job.toml --trials 200 --ray 10.0.0.5:6379

The job names what to vary:
  [search]
  "params.lr" = { log_uniform = [1e-4, 1e-2] }
  "params.gamma" = { uniform = [0.9, 1.0] }
  "params.n_step" = { integer = [1, 10] }
  "model.hidden" = { choice = [[], [64], [64, 64]] }"#)]
    #[command(mut_arg("threads", |arg| arg.help("Trials to run at once; only 1 gives the same study each time [default: all cores, or all that the cluster has room for]")))]
    Tune(TuneArgs),
    /// One trial of a study, on a node of a cluster
    #[command(hide = true)]
    Trial,
    /// One job of the server, in a process of its own
    #[command(hide = true)]
    Job,
    /// Judge a policy on a log: would it earn more than the logged behaviour?
    #[command(after_help = "\
The log is read as the policy's own log was, unless flags say otherwise. Episodes that the policy
was trained on are left out.

Examples:
  offbeat evaluate runs/auto-1 --data new-logs/ --report verdict.html
  offbeat evaluate --rule \"if(spend > 200, 'call', 'nothing')\" --data sales.csv
  offbeat evaluate --proposed my_offer --data sales.csv --against runs/auto-1
  offbeat evaluate python:mine.py:choose --data sales.csv")]
    Evaluate(EvaluateArgs),
    /// Measure what a policy earned in a trial, or after a change
    #[command(after_help = "\
Examples:
  offbeat compare --data trial.csv --arm arm --control control --policy runs/auto-1
  offbeat compare --before may.csv --after june.csv --policy runs/auto-1")]
    Compare(CompareArgs),
    /// Play a policy in a simulator
    #[command(after_help = "Example:\n  offbeat rollout runs/demo-1 --env cartpole --episodes 50")]
    Rollout(RolloutArgs),
    /// Recommend an action for each row of a table, or for each JSON line on standard input
    #[command(after_help = r#"Example:
  offbeat act runs/auto-1 --data new.csv --out advice.csv

Lines in:
  {"obs": [0.1, 0.0, 0.02, -0.3]}
  {"obs": {"pressure": 12000, "flow": 9.1}}
  {"obs": [0.1, 0.0, 0.02, -0.3], "mask": [true, false]}
  {"obs": [0.1, 0.0, 0.02, -0.3], "reset": true}     an episode begins: forget the history

Lines out:
  {"action": 1}            a discrete action, as its logged code or label
  {"action": [4.2, 118]}   several numbers, in your units and limits
  {"error": "..."}         for a bad line; the rest go on, and the exit status is 2"#)]
    Act(ActArgs),
    /// Write a policy as an ONNX file or as SQL, with its scaling, limits and masks inside
    #[command(
        after_help = "Examples:\n  offbeat export runs/auto-1 --onnx policy.onnx\n  offbeat export runs/tree-1 --sql policy.sql"
    )]
    Export(ExportArgs),
    /// Serve the page on this machine, and run the jobs that it hands over
    #[command(after_help = "\
Open the address that it prints. The server reads logs only under the current folder, and writes
runs to runs/ there.")]
    Serve(ServeArgs),
    /// Show where large logs are kept once they are parsed, or clear that folder
    #[command(after_help = "OFFBEAT_CACHE names another folder, and `off` keeps every log in memory.")]
    Cache(CacheArgs),
    /// Print a script that lets your shell complete these commands
    #[command(
        after_help = "Example:\n  offbeat completions bash > ~/.local/share/bash-completion/completions/offbeat"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Work {
    /// Decides all randomness: the same seed gives the same result [default: 0]
    #[arg(long, value_name = "N", value_parser = from(0))]
    pub seed: Option<u64>,
    /// Threads to work on; the result does not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct Output {
    /// The run folder [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace the run that is in that folder, once the new one has finished
    #[arg(long, requires = "out")]
    pub overwrite: bool,
}

impl Output {
    /// Takes the folder that the user named, or else a numbered one.
    pub fn claim(&self, stem: &str) -> Result<RunFolder> {
        RunFolder::named_or_numbered(self.out.as_deref(), self.overwrite, stem)
    }
}

#[derive(Args)]
pub struct Saving {
    /// Seconds between two checkpoints [default: 10, or 20 times as long as one takes]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub checkpoint_every: Option<Duration>,
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.01..=1e7).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("give a number from 0.01 to 10000000")
}

#[derive(Args)]
pub struct Cluster {
    /// Run the trials on the Ray cluster at this address, such as 10.0.0.5:6379 or auto
    #[arg(long, value_name = "ADDRESS")]
    pub ray: Option<String>,
    /// The CPUs that Ray reserves for a trial [default: 1]
    #[arg(long, value_name = "N", requires = "ray", value_parser = amount)]
    pub ray_cpus: Option<f64>,
    /// The GPUs that Ray reserves for a trial, such as 0.25 [default: 0]
    #[arg(long, value_name = "N", requires = "ray", value_parser = amount)]
    pub ray_gpus: Option<f64>,
    /// Every node has this program and the job's files at the same paths, so do not send them
    #[arg(long, requires = "ray")]
    pub shared_paths: bool,
}

impl Cluster {
    /// `None` unless one is named.
    pub fn named(&self) -> Result<Option<crate::Cluster>> {
        let Some(address) = self.ray.clone() else { return Ok(None) };
        let program = super::program::file().map_err(|cause| unreadable("offbeat".as_ref(), &cause))?;
        let (cpus, gpus) = (self.ray_cpus.unwrap_or(1.0), self.ray_gpus.unwrap_or(0.0));
        Ok(Some(crate::Cluster { address, cpus, gpus, program, shares_paths: self.shared_paths }))
    }
}

fn amount(text: &str) -> std::result::Result<f64, &'static str> {
    let fits = |amount: &f64| {
        (0.001..=1.0).contains(amount) || ((0.0..=1024.0).contains(amount) && amount.fract() == 0.0)
    };
    text.parse().ok().filter(fits).ok_or("give a whole number up to 1024, or a fraction from 0.001 to 1")
}

#[derive(Args)]
pub struct Explore {
    /// Run a trial: vary the actions at random within their limits, and give their probabilities
    #[arg(long)]
    explore: bool,
    /// The share of choices made at random, and how far an amount varies each way as a share of half
    /// its range [default: 0.2]
    #[arg(long, value_name = "SHARE", requires = "explore", value_parser = share)]
    variation: Option<f64>,
}

fn share(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a number from 0 to 1")
}

fn open_share(text: &str) -> std::result::Result<f64, &'static str> {
    share(text)
        .ok()
        .filter(|own| *own > 0.0 && *own < 1.0)
        .ok_or("give a number between 0 and 1, such as 0.5")
}

impl Explore {
    /// `None` unless a trial is asked for.
    pub fn variation(&self) -> Option<f64> {
        self.explore.then(|| self.variation.unwrap_or(VARIATION))
    }
}

#[derive(Args)]
pub struct DemoArgs {
    /// The world to log
    #[arg(long, value_name = "ENV", default_value = "cartpole", value_parser = Demo::ALL.map(Demo::name))]
    pub env: String,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub work: Work,
}

#[derive(Args)]
#[command(mut_arg("log_policy", |flag| flag.alias("policy")))]
pub struct InspectArgs {
    /// Tables or logs (CSV, xlsx, Parquet, JSON, HDF5, npz): files, folders, globs, zip or gzip
    #[arg(value_name = "DATA", required = true)]
    pub data: Vec<String>,
    #[command(flatten)]
    pub flags: DataFlags,
}

#[derive(Args)]
#[command(mut_arg("log_policy", |flag| flag.alias("policy")))]
pub struct TrainArgs {
    /// A job file, TOML or JSON; flags overrule it
    #[arg(value_name = "JOB.toml")]
    pub job: Option<PathBuf>,
    /// Tables or logs to learn from: files, folders, globs, zip or gzip
    #[arg(long, value_name = "DATA", num_args = 1..)]
    pub data: Vec<String>,
    /// Logs to judge on [default: 30% of the episodes are held out, or a small log is cross-fitted]
    #[arg(long, value_name = "DATA", num_args = 1..)]
    pub eval_data: Vec<String>,
    #[arg(long, value_name = "NAME", help = algo_help())]
    pub algo: Option<String>,
    /// Gradient updates of each policy [default: 10000], or steps in the simulator [default: ppo 300000,
    /// dqn 100000, sac 50000]
    #[arg(long, value_name = "N", value_parser = from(1))]
    pub steps: Option<u64>,
    /// Set any key of the job, such as params.lr=0.0003
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// The simulator to train in, or to play a log's policy in: cartpole, pendulum, process, inventory,
    /// offers, market, gym:ID or python:FILE.py:NAME
    #[arg(long, value_name = "ENV")]
    pub env: Option<String>,
    /// Go on from this run folder or policy file in the simulator
    #[arg(long, value_name = "POLICY")]
    pub from: Option<String>,
    /// Where to compute: cpu, or wgpu or cuda in a build that has them; auto takes a GPU for large networks
    /// [default: auto]
    #[arg(long, value_name = "DEVICE")]
    pub device: Option<String>,
    /// Give no verdict and hold no episodes out; in a simulator, play no evaluation episodes
    #[arg(long)]
    pub no_evaluate: bool,
    #[command(flatten)]
    pub work: Work,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub saving: Saving,
    #[command(flatten)]
    pub flags: DataFlags,
}

#[derive(Args)]
pub struct TuneArgs {
    /// How many settings to try [default: 20, or all of a grid]
    #[arg(long, value_name = "N", value_parser = from(1))]
    pub trials: Option<u64>,
    #[command(flatten)]
    pub cluster: Cluster,
    #[command(flatten)]
    pub train: TrainArgs,
}

#[derive(Args)]
pub struct ResumeArgs {
    /// The folder of a run or a study
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// A run's new total of steps
    #[arg(long, value_name = "N", value_parser = from(1))]
    pub steps: Option<u64>,
    /// A study's new total of trials
    #[arg(long, value_name = "N", value_parser = from(1))]
    pub trials: Option<u64>,
    /// Give up the latest checkpoint, and go on from the one before it
    #[arg(long)]
    pub previous: bool,
    /// Go on elsewhere: auto, cpu, wgpu or cuda [default: as the run began]
    #[arg(long, value_name = "DEVICE")]
    pub device: Option<String>,
    /// Threads to work on, or trials to run at once [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    #[command(flatten)]
    pub saving: Saving,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).args(["policy", "rule", "proposed"]))]
pub struct EvaluateArgs {
    /// A run folder or its policy.safetensors, FILE.onnx, or python:FILE.py:NAME
    pub policy: Option<PathBuf>,
    /// Which of a run's several policies
    #[arg(long = "policy", value_name = "NAME", requires = "policy")]
    pub name: Option<String>,
    /// In place of POLICY: a formula for the action; one for each of its columns, in the order of --action
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    pub rule: Vec<String>,
    /// In place of POLICY, for single decisions: the column that holds your policy's action in each row
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub proposed: Vec<String>,
    /// Give the gain over this policy, in place of the log: any POLICY, or a formula for each of the action's columns
    #[arg(long, value_name = "POLICY", allow_hyphen_values = true)]
    pub against: Vec<String>,
    /// Tables or logs to judge on: files, folders, globs, zip or gzip
    #[arg(long, value_name = "DATA", num_args = 1.., required = true)]
    pub data: Vec<String>,
    /// Also write the verdict as a report, to a new file
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Where to fit the models: cpu, wgpu or cuda; they are small, so auto takes the CPU [default: auto]
    #[arg(long, value_name = "DEVICE")]
    pub device: Option<String>,
    #[command(flatten)]
    pub work: Work,
    #[command(flatten)]
    pub flags: DataFlags,
}

#[derive(Args)]
#[command(group = ArgGroup::new("design").required(true).args(["data", "before"]))]
pub struct CompareArgs {
    /// The table of a trial
    #[arg(long, value_name = "DATA", num_args = 1..)]
    pub data: Vec<String>,
    /// Its column that says which arm each row was in
    #[arg(long, value_name = "COLUMN", default_value = "arm", conflicts_with = "before")]
    pub arm: String,
    /// The arm that went on as before
    #[arg(long, value_name = "LABEL", default_value = "control", conflicts_with = "before")]
    pub control: String,
    /// The chance that the policy's arm was to have [default: the nearest round share]
    #[arg(long, value_name = "SHARE", conflicts_with = "before", value_parser = open_share)]
    pub share: Option<f64>,
    /// Without a trial: the log from before the change
    #[arg(long, value_name = "DATA", num_args = 1.., requires = "after")]
    pub before: Vec<String>,
    /// And that from after it
    #[arg(long, value_name = "DATA", num_args = 1.., requires = "before", conflicts_with = "data")]
    pub after: Vec<String>,
    /// The run folder or policy.safetensors that was tried: the logs are read as its own, and set beside its promise
    #[arg(long, value_name = "POLICY")]
    pub policy: Option<PathBuf>,
    /// Also write the verdict as a report, to a new file
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub flags: DataFlags,
}

#[derive(Args)]
pub struct RolloutArgs {
    /// A run folder, or its policy.safetensors
    pub policy: PathBuf,
    /// cartpole, pendulum, process, inventory, offers, market, gym:ID or python:FILE.py:NAME
    #[arg(long, value_name = "ENV")]
    pub env: String,
    /// Set a key of [env], such as env.config.length=20 [default: as the policy was trained]
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// How many episodes to play
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = RangedU64ValueParser::<usize>::from(1..=10_000_000))]
    pub episodes: usize,
    /// Decides the starts
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Cut episodes off after this many steps [default: the simulator's own]
    #[arg(long, value_name = "STEPS")]
    pub time_limit: Option<usize>,
    #[command(flatten)]
    pub explore: Explore,
    /// Write the episodes to a new file, as a log that `train` reads
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Which of a run's several policies to record
    #[arg(long = "policy", value_name = "NAME", requires = "record")]
    pub name: Option<String>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("draws").multiple(true).args(["explore", "share"]))]
pub struct ActArgs {
    /// A run folder, or its policy.safetensors
    pub policy: PathBuf,
    /// Which of a run's several policies
    #[arg(long = "policy", value_name = "NAME")]
    pub name: Option<String>,
    #[command(flatten)]
    pub explore: Explore,
    /// Assign a trial: add the column `arm`, in which this share of rows, clusters or blocks of time get the policy
    #[arg(long, value_name = "SHARE", requires = "data", value_parser = open_share)]
    pub share: Option<f64>,
    /// The column whose rows get the same arm [default: the policy's clusters or episodes]
    #[arg(long, value_name = "COLUMN", requires = "share")]
    pub cluster: Option<String>,
    /// Decides those draws [default: different each time for --explore, and the same for --share]
    #[arg(long, value_name = "N", requires = "draws")]
    pub seed: Option<u64>,
    /// Add the reward that is expected of each choice
    #[arg(long, requires = "data")]
    pub expected: bool,
    /// A table of situations, whose columns are matched by name
    #[arg(long, value_name = "DATA", num_args = 1..)]
    pub data: Vec<String>,
    /// Write that table with its actions to a new .csv or .tsv file [default: standard output]
    #[arg(long, value_name = "FILE", requires = "data")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub spelling: SpellingFlags,
}

#[derive(Args)]
#[command(group = ArgGroup::new("format").required(true).args(["onnx", "sql"]))]
pub struct ExportArgs {
    /// A run folder, or its policy.safetensors
    pub policy: PathBuf,
    /// Which of a run's several policies
    #[arg(long = "policy", value_name = "NAME")]
    pub name: Option<String>,
    /// Write a model for any ONNX runtime
    #[arg(long, value_name = "FILE")]
    pub onnx: Option<PathBuf>,
    /// Write a SQL expression over the table's own columns, for SQLite and DuckDB
    #[arg(long, value_name = "FILE")]
    pub sql: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    pub overwrite: bool,
}

#[derive(Args)]
pub struct ServeArgs {
    /// The port on 127.0.0.1, or 0 for any free one; a browser keeps its runs by port
    #[arg(long, value_name = "N", default_value_t = 8741)]
    pub port: u16,
    /// Threads for a job [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct CacheArgs {
    /// Remove the parsed logs; the logs themselves are not touched
    #[arg(long)]
    pub clear: bool,
}

fn algo_help() -> String {
    let offline: String = OFFLINE_LABELS.iter().map(|(name, label)| format!("{name}: {label}. ")).collect();
    format!(
        "auto trains several and keeps the surest gain. {offline}In a simulator: ppo for any action, sac for amounts, \
         dqn for one choice [default: auto, or ppo with --env and no log]"
    )
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    /// clap checks this only in a debug build, and otherwise gives the value to the first of the two.
    #[test]
    fn no_command_has_two_flags_of_one_name() {
        for command in super::Cli::command().get_subcommands() {
            let names = command.get_arguments().flat_map(|flag| {
                flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default())
            });
            let mut seen = std::collections::HashSet::new();
            let twice: Vec<_> = names.filter(|name| !seen.insert(*name)).collect();
            assert!(twice.is_empty(), "{}: {twice:?}", command.get_name());
        }
    }
}
