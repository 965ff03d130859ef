//! What the browser offers, behind small Rust interfaces.

pub mod files;
pub mod server;
pub mod store;

use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{AbortHandle, abortable};
use js_sys::{Function, Promise, Reflect};
use leptos::prelude::{document, set_timeout, window};
pub use offbeat_web::seconds;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};

/// A column is copied whenever it grows, so a log can briefly take three times this of wasm's 4 GB.
const MOST_MEMORY: f64 = 1e9;

/// A property that only some browsers have.
fn property(object: &JsValue, name: &str) -> Option<JsValue> {
    Reflect::get(object, &name.into()).ok().filter(|value| !value.is_undefined() && !value.is_null())
}

pub async fn sleep(duration: Duration) {
    let (wake, woken) = oneshot::channel();
    set_timeout(move || wake.send(()).unwrap_or(()), duration);
    let _ = woken.await;
}

/// A name that no other tab will choose. It is no secret.
pub fn unique_name() -> String {
    format!("{:x}-{:08x}", js_sys::Date::now() as u64, (js_sys::Math::random() * f64::from(u32::MAX)) as u32)
}

/// The bytes that a job may take in this tab: at most an eighth of the machine's, where the browser tells.
pub fn memory() -> f64 {
    let gigabytes = property(&window().navigator(), "deviceMemory").and_then(|value| value.as_f64());
    gigabytes.map_or(MOST_MEMORY, |gigabytes| MOST_MEMORY.min(gigabytes * 1e9 / 8.0))
}

/// Whether the user's language writes 1,5 for one and a half.
pub fn has_decimal_comma() -> bool {
    let language = window().navigator().language().unwrap_or_default();
    String::from(js_sys::Number::from(1.5).to_locale_string(&language)).contains(',')
}

pub fn cores() -> usize {
    (window().navigator().hardware_concurrency() as usize).max(1)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gpu {
    Missing,
    /// The page was built without its WebGPU worker.
    Unbuilt,
    /// WebGPU that the CPU imitates, far more slowly than it trains by itself.
    Software,
    Real,
}

pub async fn find_gpu() -> Gpu {
    let adapter = async {
        let gpu = property(&window().navigator(), "gpu")?;
        let request = property(&gpu, "requestAdapter")?.unchecked_into::<Function>().call0(&gpu).ok()?;
        property(&JsFuture::from(Promise::from(request)).await.ok()?, "info")
    };
    match adapter.await {
        None => Gpu::Missing,
        Some(_) if !document().document_element().is_some_and(|root| root.has_attribute("data-webgpu")) => {
            Gpu::Unbuilt
        }
        Some(info) if property(&info, "isFallbackAdapter").is_some_and(|flag| flag.is_truthy()) => {
            Gpu::Software
        }
        Some(_) => Gpu::Real,
    }
}

/// Starts work that the handle can stop. Stopping drops it, with its worker or its request.
pub fn spawn(work: impl Future<Output = ()> + 'static) -> AbortHandle {
    let (work, handle) = abortable(work);
    spawn_local(async { work.await.unwrap_or(()) });
    handle
}
