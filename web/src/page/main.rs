//! The page: Data, Train, Verdict and Use.
//!
//! `browser` wraps what the browser offers, `flow` holds the state and what changes it, and `views`
//! draws it. Each uses only those before it.

mod browser;
mod flow;
mod views;

use leptos::prelude::*;

fn main() {
    offbeat_policy::wording::install(offbeat_web::controls::wording);
    if let Some(notice) = document().get_element_by_id("not-started") {
        notice.remove();
    }
    leptos::mount::mount_to_body(|| views::shell(flow::App::start()));
}
