//! `offbeat evaluate`

use std::path::Path;
use std::sync::Arc;

use crate::files::AtomicFile;
use crate::policies::read_policy;
use crate::python::PythonFunction;
use crate::{Options, report_file};
use offbeat_core::judging::{Judged, Subject};
use offbeat_core::run::JobText;
use offbeat_core::{Error, Result};
use offbeat_data::{Given, Shared};

use crate::command::cli::EvaluateArgs;
use crate::command::describe::verdict;
use crate::command::terminal::{options, print_result};

fn open(path: &Path, name: Option<&str>, options: &Options) -> Result<Subject> {
    let text = path.display().to_string();
    match PythonFunction::open(&text, options)? {
        Some(_) if name.is_some() => Err(Error::Setting(
            "policy".into(),
            "names one of a run's several policies. Leave it out.".into(),
        )),
        Some(function) => Ok(Subject::Given(Given::Function(Shared(Arc::new(function))))),
        None => Ok(Subject::Trained(read_policy(path, name)?.into(), text)),
    }
}

/// Writes the report, if a file is open for one, and prints the verdict. `paths` are those that the user gave.
pub fn finish(judged: &Judged, report: Option<AtomicFile>, paths: &[String], json: bool) -> Result<()> {
    if let Some(mut file) = report {
        file.write(report_file::without_folders(&judged.report(), paths).as_bytes())?;
        file.finish()?;
    }
    print_result(json, &judged.assessment, || verdict::describe(&judged.assessment, None))
}

pub fn run(args: &EvaluateArgs, json: bool) -> Result<()> {
    let options = options(args.work.threads);
    let policy = match &args.policy {
        Some(path) => open(path, args.name.as_deref(), &options)?,
        None if args.rule.is_empty() => Subject::Given(Given::Columns(args.proposed.clone())),
        None => Subject::Given(Given::Rules(args.rule.clone())),
    };
    let is_file = |text: &str| {
        text.starts_with("python:")
            || [".onnx", ".safetensors"].iter().any(|end| text.ends_with(end))
            || Path::new(text).exists()
    };
    let against = match &args.against[..] {
        [] => None,
        [only] if is_file(only) => Some(open(only.as_ref(), None, &options)?),
        rules => Some(Subject::Given(Given::Rules(rules.to_vec()))),
    };
    let mut text = JobText::default();
    args.flags.apply(&mut text)?;
    text.set_list("data.eval", &args.data)?;
    text.set("device", args.device.clone())?;
    text.set("seed", args.work.seed.map(u64::cast_signed))?;
    let (job, report) = (text.unchecked_job()?, args.report.as_deref().map(AtomicFile::create).transpose()?);
    let files = args.against.iter().map(|own| own.trim_start_matches("python:").to_owned());
    finish(
        &crate::evaluate(&policy, against.as_ref(), &job, options)?,
        report,
        &args.data.iter().cloned().chain(files).collect::<Vec<_>>(),
        json,
    )
}
