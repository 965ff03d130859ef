//! Small pieces of HTML. Every function here escapes the text that it is given.

/// The first sections of a run's report, which give the verdict and the gain.
pub const VERDICT_SECTIONS: usize = 2;

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// Text in which `backticks` mark code.
pub fn prose(text: &str) -> String {
    let parts: Vec<_> = text.split('`').collect();
    if parts.len() % 2 == 0 {
        return escape(text);
    }
    parts
        .iter()
        .enumerate()
        .map(
            |(index, part)| {
                if index % 2 == 1 { format!("<code>{}</code>", escape(part)) } else { escape(part) }
            },
        )
        .collect()
}

pub fn paragraph(class: &str, text: &str) -> String {
    format!("<p class=\"{class}\">{}</p>", prose(text))
}

pub fn table(class: &str, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let head: String = headings.iter().map(|heading| format!("<th>{}</th>", escape(heading))).collect();
    let row = |cells: Vec<String>| {
        format!(
            "<tr>{}</tr>",
            cells.iter().map(|cell| format!("<td>{}</td>", escape(cell))).collect::<String>()
        )
    };
    format!(
        "<div class=\"scroll\" tabindex=\"0\"><table class=\"{class}\"><thead><tr>{head}</tr></thead><tbody>{}</tbody></table></div>",
        rows.into_iter().map(row).collect::<String>()
    )
}

/// Whether HTML has only such elements as a report has. Those load nothing, lead nowhere and take no input.
pub fn is_inert(html: &str) -> bool {
    const ELEMENTS: &str = "b circle code dd details div dl dt figcaption figure g h1 h2 h3 i li line p polyline pre rect section span summary svg table tbody td text th thead title tr ul";
    html.split('<').skip(1).all(|rest| {
        let name = rest.strip_prefix('/').unwrap_or(rest).split([' ', '>']).next();
        ELEMENTS.split(' ').any(|own| Some(own) == name)
    })
}

/// A row of large figures, each given as its label, its value and a line below it.
pub fn figures(items: impl IntoIterator<Item = [String; 3]>) -> String {
    let item = |parts: [String; 3]| {
        let [label, value, detail] = parts.map(|part| escape(&part));
        format!("<div><span>{label}</span><b>{value}</b><span>{detail}</span></div>")
    };
    format!("<div class=\"figures\">{}</div>", items.into_iter().map(item).collect::<String>())
}
