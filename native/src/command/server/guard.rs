//! Keeps other sites and other users of this machine away from the server.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::{Answer, Context, Refusal, Shared};

const ON_EVERY_ANSWER: [(HeaderName, &str); 5] = [
    // The policy in the page's own HTML does not reach its workers.
    (header::CONTENT_SECURITY_POLICY, "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'"),
    (header::CACHE_CONTROL, "no-cache"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub async fn check(State(shared): Context, request: Request, next: Next) -> Response {
    let mut response = match admit(&shared, &request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    response
        .headers_mut()
        .extend(ON_EVERY_ANSWER.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn admit(Shared { port, token, .. }: &Shared, request: &Request) -> Answer<()> {
    let header = |name: HeaderName| request.headers().get(name).map(HeaderValue::as_bytes);
    // A site that points its own name at 127.0.0.1 still sends that name.
    let suffix = if *port == 80 { String::new() } else { format!(":{port}") };
    let host = header(header::HOST).unwrap_or_default();
    if !["127.0.0.1", "localhost"]
        .iter()
        .any(|name| host.eq_ignore_ascii_case(format!("{name}{suffix}").as_bytes()))
    {
        let message = format!(
            "this server answers only as 127.0.0.1:{port} or localhost:{port}. Use the address that it printed."
        );
        return Err(Refusal(StatusCode::FORBIDDEN, message));
    }
    if header(header::ORIGIN).is_some_and(|origin| origin.strip_prefix(b"http://") != Some(host)) {
        let message = "this server takes no requests from other sites. Open the address that it printed.";
        return Err(Refusal(StatusCode::FORBIDDEN, message.into()));
    }
    // The page's own files hold nothing private, and a browser asks for them without a token.
    let given =
        header(header::AUTHORIZATION).and_then(|value| value.strip_prefix(b"Bearer ")).unwrap_or_default();
    if request.uri().path().starts_with("/api") && !bool::from(given.ct_eq(token.as_bytes())) {
        let message = "the token is missing, or is from an earlier start. Open the address that `offbeat serve` printed.";
        return Err(Refusal(StatusCode::UNAUTHORIZED, message.into()));
    }
    Ok(())
}
