//! The worker's loop: it takes one request after another, and can be paused during one.

mod blob;
mod channel;
mod driver;
mod examples;
mod helpers;
mod logs;
mod tasks;

use std::cell::{Cell, RefCell};

use channel::{ENDS_TRIALS, PAUSED, scope, send};
use driver::Driver;
use futures::StreamExt;
use futures::channel::mpsc;
use logs::Logs;
use offbeat_core::Result;
use offbeat_core::run::Opened;
use offbeat_learn::nn::Device;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::MessageEvent;

use crate::protocol::{Failure, Reply, Request};

/// Serves the page's requests, training on the device that `open` gives with its name.
pub fn start(open: impl Future<Output = Result<(Device, &'static str)>> + 'static) {
    offbeat_policy::wording::install(crate::controls::wording);
    std::panic::set_hook(Box::new(|panic| {
        send(&Reply::Failed(Failure::other(format!("the worker stopped: {panic}"))));
    }));
    let (sender, mut requests) = mpsc::unbounded();
    let receive =
        Closure::<dyn Fn(MessageEvent)>::new(
            move |event: MessageEvent| match serde_wasm_bindgen::from_value(event.data()) {
                Ok(Request::Pause(paused)) => {
                    PAUSED.set(paused);
                    helpers::pause(paused);
                }
                Ok(Request::EndTrials) => ENDS_TRIALS.set(true),
                Ok(request) => drop(sender.unbounded_send(request)),
                Err(cause) => send(&Reply::Failed(Failure::other(format!(
                    "the page and its worker differ ({cause}). Reload the page."
                )))),
            },
        );
    scope().set_onmessage(Some(receive.into_js_value().unchecked_ref()));
    spawn_local(async move {
        let device = match open.await {
            Ok((device, name)) => Opened { device, name, note: None },
            Err(error) => return send(&Reply::Failed(error.into())),
        };
        send(&Reply::Ready);
        let (logs, mut context) = (RefCell::new(Logs::default()), None);
        while let Some(request) = requests.next().await {
            let shown = Cell::new(None);
            ENDS_TRIALS.set(false);
            let driver = |inputs| Driver {
                inputs,
                device: &device,
                logs: &logs,
                shown: &shown,
                has_helpers: false,
                runs_trials: false,
            };
            let reply = match &request {
                Request::Example(example) => examples::log(*example).map(Reply::Example),
                Request::Check(inputs) => tasks::check(driver(inputs)).await.map(Reply::Checked),
                Request::Train(inputs) => tasks::train(driver(inputs)).await.map(Reply::Finished),
                Request::Help(inputs, id) => {
                    tasks::help(driver(inputs), *id, &mut context).await.map(Reply::Helped)
                }
                Request::Advise(inputs, policy, extras) => {
                    tasks::advise(driver(inputs), policy, *extras).map(Reply::Advised)
                }
                Request::Evaluate(inputs, policy, against) => {
                    tasks::evaluate(driver(inputs), policy, against.as_ref()).await.map(Reply::Judged)
                }
                Request::Compare(inputs, design, policy) => {
                    tasks::compare(driver(inputs), design, policy.as_deref()).map(Reply::Judged)
                }
                Request::Pause(_) | Request::EndTrials => continue,
            };
            send(&reply.unwrap_or_else(|error| Reply::Failed(logs.borrow_mut().explain(error))));
        }
    });
}
