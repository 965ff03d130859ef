//! A demo's logged controller and the learned policy, playing side by side from the same start.

use std::f64::consts::TAU;
use std::time::Duration;

use leptos::html;
use leptos::prelude::*;
use offbeat_core::Result;
use offbeat_core::run::Demo;
use offbeat_data::rllib::Transition;
use offbeat_learn::env::{Actor, Rollout};
use offbeat_policy::TrainedPolicy;
use offbeat_policy::text::number;
use wasm_bindgen::JsCast;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

use super::parts::button;

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 400.0;
const FRAME: Duration = Duration::from_millis(33);
/// Frames for which the end of an episode stays.
const REST: usize = 45;

fn play(demo: Demo, actor: Actor, seed: u64) -> Result<Vec<Transition>> {
    Ok(Rollout::new(1, seed).step(&mut *demo.env().build()?, actor)?.pop().unwrap_or_default().steps)
}

/// The seed of the episode, its frame, and whether they run.
fn clock() -> (RwSignal<u64>, RwSignal<usize>, RwSignal<bool>, impl Fn() + Copy + 'static) {
    let calm = window()
        .match_media("(prefers-reduced-motion: reduce)")
        .ok()
        .flatten()
        .is_some_and(|query| query.matches());
    let (seed, frame, playing) = (RwSignal::new(0), RwSignal::new(0), RwSignal::new(!calm));
    let next = move || {
        *seed.write() += 1;
        frame.set(0);
    };
    let tick = move || match (playing.get_untracked(), frame.get_untracked()) {
        (false, _) => {}
        (true, now) if now >= Demo::TIME_LIMIT + REST => next(),
        (true, now) => frame.set(now + 1),
    };
    let timer = set_interval_with_handle(tick, FRAME);
    timer.into_iter().for_each(|timer| on_cleanup(move || timer.clear()));
    (seed, frame, playing, next)
}

fn pause_button(playing: RwSignal<bool>) -> AnyView {
    let label = move || if playing.get() { "Pause" } else { "Play" };
    view! { <button type="button" on:click=move |_| playing.set(!playing.get_untracked())>{label}</button> }
        .into_any()
}

/// One player, who begins each episode with the file that `latest` then gives.
pub fn learner(demo: Demo, latest: impl Fn() -> Vec<u8> + Send + Sync + 'static) -> AnyView {
    let (seed, frame, playing, next) = clock();
    let episode = move |_: Option<&_>| {
        let (seed, policy) = (seed.get(), TrainedPolicy::from_bytes(&latest())?);
        play(demo, &|obs, _| Ok((policy.act(obs)?, None)), seed)
    };
    let steps: Signal<Result<Vec<Transition>>> = Memo::new_with_compare(episode, |_, _| true).into();
    // A policy that failed at once need not be looked at for a whole episode.
    Effect::new(move || {
        if frame.get() >= steps.with(|steps| steps.as_ref().map_or(0, Vec::len)) + REST {
            next();
        }
    });
    view! {
        <div class="players">{player(demo, "The policy so far", "first", steps, frame)}</div>
        <div class="row">{pause_button(playing)} {button("", "Play the latest policy", next)}</div>
    }
    .into_any()
}

pub fn view(demo: Demo, policy: TrainedPolicy) -> AnyView {
    let (seed, frame, playing, next) = clock();
    let logged = Signal::derive(move || play(demo, &|obs, random| demo.act(obs, random), seed.get()));
    let learned = Signal::derive(move || play(demo, &|obs, _| Ok((policy.act(obs)?, None)), seed.get()));
    view! {
        <section>
            <h2>"Watch them both"</h2>
            <div class="players">
                {player(demo, "The logged controller", "second", logged, frame)}
                {player(demo, "The learned policy", "first", learned, frame)}
            </div>
            <div class="row">
                {pause_button(playing)}
                {button("repeats", "Another start", next)}
                <span class="quiet">"Both get the same start. One episode can go either way."</span>
            </div>
        </section>
    }
    .into_any()
}

fn player(
    demo: Demo,
    name: &'static str,
    class: &'static str,
    steps: Signal<Result<Vec<Transition>>>,
    frame: RwSignal<usize>,
) -> AnyView {
    let steps = Memo::new_with_compare(move |_| steps.get().unwrap_or_default(), |_, _| true);
    let done = move || steps.with(|steps| steps.len().min(frame.get() + 1));
    let canvas = NodeRef::<html::Canvas>::new();
    Effect::new(move || {
        if let (Some(canvas), Some(step)) = (canvas.get(), steps.read()[..done()].last()) {
            draw(&canvas, demo, step);
        }
    });
    let caption = move || {
        let so_far = &steps.read()[..done()];
        let reward: f64 = so_far.iter().map(|step| step.reward).sum();
        let failed = so_far.last().is_some_and(|step| step.terminated);
        format!(
            "Reward {} after step {}{}",
            number(reward.round() + 0.0),
            so_far.len(),
            if failed { ": it failed" } else { "" }
        )
    };
    view! {
        <figure>
            <canvas node_ref=canvas class=class width=WIDTH height=HEIGHT role="img" aria-label=name></canvas>
            <figcaption><b>{name}</b> {caption}</figcaption>
        </figure>
    }
    .into_any()
}

/// Draws the state after a step, in the canvas's own text colour.
fn draw(canvas: &HtmlCanvasElement, demo: Demo, step: &Transition) -> Option<()> {
    let pen: CanvasRenderingContext2d = canvas.get_context("2d").ok()??.unchecked_into();
    let colour = window().get_computed_style(canvas).ok()??.get_property_value("color").ok()?;
    pen.clear_rect(0.0, 0.0, WIDTH, HEIGHT);
    pen.set_stroke_style_str(&colour);
    pen.set_line_cap("round");
    let stroke = |(x, y): (f64, f64), angle: f64, length: f64, width: f64, alpha: f64| {
        pen.set_global_alpha(if step.terminated { alpha / 2.0 } else { alpha });
        pen.set_line_width(width);
        pen.begin_path();
        pen.move_to(x, y);
        pen.line_to(x + length * angle.sin(), y - length * angle.cos());
        pen.stroke();
    };
    match (demo, &step.next_obs[..]) {
        (Demo::CartPole, &[position, _, angle, _]) => {
            // The track is 4.8 long, and the pole 1.
            let (scale, y) = (WIDTH / 5.6, 0.7 * HEIGHT);
            let x = WIDTH / 2.0 + scale * position;
            stroke((WIDTH / 2.0 - 2.4 * scale, y + 38.0), TAU / 4.0, 4.8 * scale, 4.0, 0.3);
            stroke((x - 34.0, y + 12.0), TAU / 4.0, 68.0, 46.0, 0.5);
            stroke((x, y), angle, 1.4 * scale, 14.0, 1.0);
        }
        (Demo::Pendulum, &[cos, sin, _]) => {
            let centre = (WIDTH / 2.0, HEIGHT / 2.0);
            stroke(centre, 0.0, 0.45 * HEIGHT, 3.0, 0.3);
            stroke(centre, 0.0, 0.1, 44.0, 0.5);
            stroke(centre, -sin.atan2(cos), 0.4 * HEIGHT, 22.0, 1.0);
        }
        _ => {}
    }
    Some(())
}
