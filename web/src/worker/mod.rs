//! The worker's loop: it takes one request after another, and can be paused during one.

mod blob;
mod finish;
mod helpers;
mod logs;
mod online_run;
mod study;
mod tasks;

use std::cell::Cell;

use futures::StreamExt;
use futures::channel::mpsc;
use js_sys::Promise;
use logs::Logs;
use offbeat_core::Result;
use offbeat_learn::nn::Device;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{DedicatedWorkerGlobalScope, MessageChannel, MessageEvent};

use crate::protocol::{Failure, LogFile, Reply, Request, blob_of};
use crate::seconds;

/// Seconds between two reports of progress, which is also how long a pause takes to begin.
const REPORT_SECONDS: f64 = 0.2;

thread_local! {
    static PAUSED: Cell<bool> = const { Cell::new(false) };
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn send(reply: &Reply) {
    let sent = serde_wasm_bindgen::to_value(reply)
        .map_err(JsValue::from)
        .and_then(|value| scope().post_message(&value));
    if let (Err(cause), false) = (sent, matches!(reply, Reply::Failed(_))) {
        send(&Reply::Failed(Failure::other(format!("the result cannot be passed to the page: {cause:?}"))));
    }
}

/// Says when the next report is due.
#[derive(Default)]
struct Throttle(f64);

impl Throttle {
    fn is_due(&mut self) -> bool {
        let now = seconds();
        let due = (now - self.0).abs() >= REPORT_SECONDS;
        if due {
            self.0 = now;
        }
        due
    }
}

/// Lets waiting messages in, and stays while the page wants a pause.
async fn listen() {
    // A message to oneself comes back at once, where a timer would take 4 ms.
    if let Ok(channel) = MessageChannel::new() {
        let arrived = Promise::new(&mut |resolve, _| channel.port1().set_onmessage(Some(&resolve)));
        if channel.port2().post_message(&JsValue::NULL).is_ok() {
            let _ = JsFuture::from(arrived).await;
        }
        channel.port1().close();
    }
    while PAUSED.get() {
        let timer = Promise::new(&mut |resolve, _| {
            let _ = scope().set_timeout_with_callback_and_timeout_and_arguments_0(
                &resolve,
                (1000.0 * REPORT_SECONDS) as i32,
            );
        });
        let _ = JsFuture::from(timer).await;
    }
}

/// Serves the page's requests, training on the device that `open` gives with its name.
pub fn start(open: impl Future<Output = Result<(Device, &'static str)>> + 'static) {
    offbeat_policy::wording::install(crate::flags::flag);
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
                Ok(request) => drop(sender.unbounded_send(request)),
                Err(cause) => send(&Reply::Failed(Failure::other(format!(
                    "the page and its worker differ ({cause}). Reload the page."
                )))),
            },
        );
    scope().set_onmessage(Some(receive.into_js_value().unchecked_ref()));
    spawn_local(async move {
        let device = match open.await {
            Ok(device) => device,
            Err(error) => return send(&Reply::Failed(error.into())),
        };
        send(&Reply::Ready);
        let (mut logs, mut context) = (Logs::default(), None);
        while let Some(request) = requests.next().await {
            let reply = match request {
                Request::Example(demo) => demo.log(0).map(|log| {
                    Reply::Example(LogFile {
                        name: format!("{}-example.json", demo.name()),
                        blob: blob_of(log.as_bytes()),
                    })
                }),
                Request::Check(order) => tasks::check(&order, &device.0, &mut logs).await.map(Reply::Checked),
                Request::Train(order) => tasks::train(&order, &device, &mut logs).await.map(Reply::Finished),
                Request::Help(order, work) => {
                    tasks::help(&order, work, &device.0, &mut logs, &mut context).await.map(Reply::Helped)
                }
                Request::Advise(order, policy) => tasks::advise(&order, &policy, &mut logs),
                Request::TrainOnline(job) => online_run::train(&job, &device.0).await.map(Reply::Finished),
                Request::Pause(_) => continue,
            };
            send(&reply.unwrap_or_else(|error| Reply::Failed(logs.explain(error))));
        }
    });
}
