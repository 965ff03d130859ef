//! A form's fields, each with the message that is about it.

use leptos::prelude::*;
use offbeat_core::report::html::prose;
use offbeat_web::controls::{Field, Kind, find, named_in};
use offbeat_web::protocol::Failure;

use super::parts::{Tone, message};
use crate::flow::form::Form;

/// Draws the fields of a form, and shows a failure once: at its field if that is drawn, and else in [`Fields::rest`].
#[derive(Clone, Copy)]
pub struct Fields {
    pub form: Form,
    failure: Memo<Option<Failure>>,
    drawn: RwSignal<Vec<String>>,
    place: Memo<Option<String>>,
}

/// A message is about its key, or else about the first control that it names as the remedy.
fn place(failure: &Failure, drawn: &[String]) -> Option<String> {
    let control =
        failure.key.as_deref().map_or_else(|| named_in(&failure.message), |key| find(key).or(find("more")));
    let wanted = failure.key.as_deref().into_iter().chain(control.map(|field| field.key));
    wanted.map(str::to_owned).find(|key| drawn.contains(key))
}

/// With the name of its setting, unless it stands at the field `place`.
pub fn worded(failure: &Failure, place: Option<&str>) -> String {
    let mut text = failure.message.clone();
    match failure.key.as_deref().map(|key| (key, find(key))) {
        Some((key, _)) if Some(key) == place || key == "data.cost" => {
            text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            text
        }
        Some((key, Some(field))) if field.key == key || key.contains('[') => {
            format!("“{}”: {text}", field.label)
        }
        Some((key, _)) => format!("`{key}`: {text}"),
        None => text,
    }
}

impl Fields {
    pub fn new(form: Form, failure: impl Fn() -> Option<Failure> + Send + Sync + 'static) -> Self {
        let (failure, drawn) = (Memo::new(move |_| failure()), RwSignal::new(Vec::new()));
        Self {
            form,
            failure,
            drawn,
            place: Memo::new(move |_| place(failure.read().as_ref()?, &drawn.read())),
        }
    }

    fn message_at(self, place: Option<String>) -> AnyView {
        let text = Memo::new(move |_| {
            let failure = self.failure.get().filter(|_| self.place.get() == place)?;
            Some(worded(&failure, place.as_deref()))
        });
        (move || text.get().map(|text| message(Tone::Error, &text))).into_any()
    }

    /// Where messages about a key stand.
    pub fn about(self, key: &str) -> AnyView {
        let own = key.to_owned();
        self.drawn.write().push(own.clone());
        on_cleanup(move || {
            self.drawn.try_update(|all| all.iter().position(|other| *other == own).map(|at| all.remove(at)));
        });
        self.message_at(Some(key.into()))
    }

    /// Where all other messages stand.
    pub fn rest(self) -> AnyView {
        self.message_at(None)
    }

    /// `settled` is called when it has been changed and left.
    pub fn one(
        self,
        key: String,
        [label, default, hint]: [&str; 3],
        kind: &'static Kind,
        settled: Callback<()>,
    ) -> AnyView {
        let (form, said, key) = (self.form, self.about(&key), StoredValue::new(key));
        let id = key.get_value().replace(char::is_whitespace, "_");
        let value = move || form.get(&key.read_value());
        let is_wrong = move || self.place.get() == Some(key.get_value());
        let control = match kind {
            Kind::Choice(choices) => {
                let option = |&(code, text): &(&'static str, &'static str)| {
                    view! { <option value=code prop:selected=move || value() == code>{text}</option> }
                };
                view! { <select id=id.clone()>{choices.iter().map(option).collect_view()}</select> }.into_any()
            }
            Kind::Lines | Kind::Table | Kind::Texts => view! {
                <textarea id=id.clone() rows="2" spellcheck="false" placeholder=default.to_owned() prop:value=value></textarea>
            }
            .into_any(),
            _ => view! { <input id=id.clone() autocomplete="off" placeholder=default.to_owned() prop:value=value /> }.into_any(),
        };
        let own = NodeRef::<leptos::html::Div>::new();
        let about = format!("{id}-about");
        let described = about.clone();
        Effect::new(move || {
            if let Some(control) =
                own.get().and_then(|own| own.query_selector("input, select, textarea").ok()?)
            {
                let _ = control.set_attribute("aria-describedby", &described);
                let _ = control.set_attribute("aria-invalid", &is_wrong().to_string());
            }
        });
        view! {
            <div node_ref=own class="field" class:wide=matches!(kind, Kind::Table)
                on:input=move |event| form.set(&key.read_value(), event_target_value(&event))
                on:change=move |_| settled.run(())
            >
                <label for=id>{label.to_owned()}</label>
                {control}
                <div id=about><small inner_html=prose(hint)></small> {said}</div>
            </div>
        }
        .into_any()
    }

    pub fn all(self, fields: &'static [Field], settled: impl Fn() + Send + Sync + 'static) -> AnyView {
        self.grid(fields, Callback::new(move |()| settled()))
    }

    fn grid(self, fields: &'static [Field], settled: Callback<()>) -> AnyView {
        let one = |own: &'static Field| {
            self.one(own.key.into(), [own.label, own.default, own.hint], &own.kind, settled)
        };
        view! { <div class="fields">{fields.iter().map(one).collect_view()}</div> }.into_any()
    }
}
