//! The page's files, which are part of the binary.

use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};

use super::{Answer, Refusal};

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

const TYPES: [(&str, &str); 4] = [
    (".js", "text/javascript"),
    (".wasm", "application/wasm"),
    (".css", "text/css"),
    (".svg", "image/svg+xml"),
];

const WITHOUT_PAGE: &str = "<!DOCTYPE html><html lang=\"en\"><meta charset=\"utf-8\"><title>Offbeat</title>\
    <h1>This Offbeat was built without its page</h1>\
    <p>In Offbeat's source folder, run <code>web/serve</code>. It builds the page, builds it into the binary, and serves it.</p>\
    <p>The job API works without the page.</p></html>";

pub fn is_embedded() -> bool {
    !FILES.is_empty()
}

pub async fn file(uri: Uri) -> Answer<Response> {
    answer(FILES, uri.path())
}

fn answer(files: &[(&str, &'static [u8])], path: &str) -> Answer<Response> {
    let name = match path.trim_start_matches('/') {
        "" => "index.html",
        name => name,
    };
    match (name, files.iter().find(|(known, _)| *known == name)) {
        ("index.html", None) => Ok(Html(WITHOUT_PAGE).into_response()),
        // This tells the page that it has a server to hand jobs to, so that it never has to probe a host.
        ("index.html", Some((_, bytes))) => {
            Ok(Html(String::from_utf8_lossy(bytes).replace("data-host=\"static\"", "data-host=\"offbeat\""))
                .into_response())
        }
        (_, Some((_, bytes))) => {
            let kind = TYPES
                .iter()
                .find(|(ending, _)| name.ends_with(ending))
                .map_or("application/octet-stream", |found| found.1);
            Ok(([(header::CONTENT_TYPE, kind)], *bytes).into_response())
        }
        (_, None) => {
            Err(Refusal(StatusCode::NOT_FOUND, "there is nothing at this address. The page is at /.".into()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_without_the_page_says_how_to_get_it() {
        let body = answer(&[], "/").ok().unwrap().into_body();
        let text = pollster::block_on(axum::body::to_bytes(body, 10_000)).unwrap();
        assert!(String::from_utf8_lossy(&text).contains("run <code>web/serve</code>"));
    }
}
