//! `offbeat tune`

use offbeat_core::Result;

use super::train::{finish, request};
use crate::Options;
use crate::command::cli::TuneArgs;
use crate::command::terminal::options;

pub fn run(TuneArgs { train: args, trials, cluster }: &TuneArgs, json: bool) -> Result<()> {
    let mut request = request(args)?;
    request.text.set("tune.trials", trials.map(u64::cast_signed))?;
    let options = Options {
        checkpoint_every: args.saving.checkpoint_every,
        cluster: cluster.named()?,
        ..options(args.work.threads)
    };
    finish(|options| request.tune(options), options, json)
}
