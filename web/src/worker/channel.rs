//! The worker's side of the line to the page: replies, their pace, and pauses.

use std::cell::Cell;

use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{DedicatedWorkerGlobalScope, MessageChannel};

use crate::protocol::{Failure, Reply};
use crate::seconds;

/// Seconds between two reports of progress, which is also how long a pause takes to begin.
const REPORT_SECONDS: f64 = 0.2;

thread_local! {
    pub static PAUSED: Cell<bool> = const { Cell::new(false) };
    pub static ENDS_TRIALS: Cell<bool> = const { Cell::new(false) };
}

pub fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

pub fn send(reply: &Reply) {
    let sent = serde_wasm_bindgen::to_value(reply)
        .map_err(JsValue::from)
        .and_then(|value| scope().post_message(&value));
    if let (Err(cause), false) = (sent, matches!(reply, Reply::Failed(_))) {
        send(&Reply::Failed(Failure::other(format!("the result cannot be passed to the page: {cause:?}"))));
    }
}

/// Says when the next report is due.
#[derive(Default)]
pub struct Throttle(f64);

impl Throttle {
    pub fn is_due(&mut self) -> bool {
        let now = seconds();
        let due = (now - self.0).abs() >= REPORT_SECONDS;
        if due {
            self.0 = now;
        }
        due
    }
}

/// Lets waiting messages in, and stays while the page wants a pause.
pub async fn listen() {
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
