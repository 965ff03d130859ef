//! Requests to one servant of the bridge, and its replies.

use std::sync::Arc;

use offbeat_core::session::Remark;
use offbeat_core::{Error, Place, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::process::Process;
use super::transport::{Caller, Transport};
use crate::options::{Options, Watcher};

/// Importing large packages, or closing, may take this many seconds, whatever the timeout.
pub const START_SECONDS: f64 = 120.0;

pub struct Link {
    /// What the user called it.
    name: String,
    /// What to do if it is too slow.
    remedy: &'static str,
    /// It is told if the servant does not close well.
    watcher: Arc<dyn Watcher>,
    transport: Box<dyn Transport>,
    /// Whether it has answered the last request.
    is_sound: bool,
    /// The payload of the last frame.
    pub payload: Vec<u8>,
}

/// The one that holds what a job has by this `name`.
pub fn caller<'a>(name: &str, options: &'a Options) -> Result<&'a dyn Caller> {
    let message =
        "is an object in Python's memory. Give it again from Python, or name a file that defines it.";
    options.caller.as_deref().ok_or_else(|| Error::Data(Place::in_file(name), message.into()))
}

impl Link {
    /// Starts a process and tells it what to open, without waiting for the answer.
    pub fn start(name: &str, remedy: &'static str, spec: &Value, options: &Options) -> Result<Self> {
        let process = Process::start(name, options.caller.as_ref().map(|own| own.interpreter()))?;
        Ok(Self::over(Box::new(process), name, remedy, spec, options))
    }

    /// The same in the caller's own process.
    pub fn local(name: &str, spec: &Value, options: &Options) -> Result<Self> {
        Ok(Self::over(caller(name, options)?.connect()?, name, "", spec, options))
    }

    fn over(
        mut transport: Box<dyn Transport>,
        name: &str,
        remedy: &'static str,
        spec: &Value,
        options: &Options,
    ) -> Self {
        transport.send(spec.to_string().as_bytes());
        Self {
            name: name.into(),
            remedy,
            watcher: Arc::clone(&options.watcher),
            transport,
            is_sound: false,
            payload: Vec::new(),
        }
    }

    pub fn send(&mut self, payload: &[u8]) {
        self.is_sound = false;
        self.transport.send(payload);
    }

    /// Waits for a frame, and gives its letter. `when` says what was asked, for a message.
    pub fn receive(&mut self, seconds: f64, when: impl FnOnce() -> String) -> Result<u8> {
        let frame = self.transport.receive(seconds, self.remedy, &mut self.payload);
        self.is_sound = matches!(frame, Ok(b'J' | b'N'));
        match frame {
            Ok(b'E') => Err(self.refuse(String::from_utf8_lossy(&self.payload).into_owned())),
            frame => frame.map_err(|problem| self.refuse(when() + &problem)),
        }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.payload).map_err(|_| self.garbled())
    }

    fn refuse(&self, message: String) -> Error {
        Error::Data(Place::in_file(&self.name), message)
    }

    pub fn garbled(&self) -> Error {
        self.refuse("its Python process gave an answer that cannot be read. Let no other thread or process use its pipes.".into())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.is_sound {
            self.send(&[]);
            if let Err(error) = self.receive(START_SECONDS, || "as it closed, ".into()) {
                self.watcher.say(Remark::Warning, &error.to_string());
            }
        }
    }
}
