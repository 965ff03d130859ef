//! A Python process that runs the bridge, with a watchdog on its replies. `python/offbeat_bridge/wire.py`
//! describes the frames.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use offbeat_core::session::Remark;
use offbeat_core::{Error, Place, Result};
use offbeat_policy::text::number;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::options::Watcher;

const BOOT: &str = include_str!("../../python/boot.py");
/// The watchdog counts these and not the clock, so that a computer that slept has not hung.
const TICK: Duration = Duration::from_millis(100);
/// The supervisor ends its worker well within this.
const GRACE: Duration = Duration::from_secs(4);
const MAX_FRAME: usize = 1 << 30;
/// Importing large packages, or closing, may take this many seconds, whatever the timeout.
pub const START_SECONDS: f64 = 120.0;

macro_rules! modules {
    ($($name:literal),*) => {
        json!({ "offbeat_bridge": "", $(concat!("offbeat_bridge.", $name): include_str!(concat!("../../python/offbeat_bridge/", $name, ".py"))),* })
    };
}

struct Shared {
    child: Mutex<Child>,
    input: Mutex<Option<ChildStdin>>,
    /// Those that the awaited reply may still take, or 0 if none is awaited.
    ticks: AtomicU64,
    hung: AtomicBool,
}

impl Shared {
    /// Hangs up, which ends the worker, and waits for that.
    fn end(&self) -> Option<ExitStatus> {
        drop(self.input.try_lock().map(|mut input| input.take()));
        let (mut child, pause) = (self.child.lock().ok()?, Duration::from_millis(2));
        for _ in 0..GRACE.as_millis() / pause.as_millis() {
            if let Ok(Some(status)) = child.try_wait() {
                return Some(status);
            }
            thread::sleep(pause);
        }
        child.kill().and_then(|()| child.wait()).ok()
    }
}

fn watch(shared: &Weak<Shared>) {
    while let Some(shared) = shared.upgrade() {
        if shared.ticks.fetch_update(Relaxed, Relaxed, |ticks| ticks.checked_sub(1)) == Ok(1) {
            shared.hung.store(true, Relaxed);
            shared.end();
        }
        drop(shared);
        thread::sleep(TICK);
    }
}

fn spawn(name: &str) -> Result<Child> {
    let named = std::env::var_os("OFFBEAT_PYTHON").filter(|named| !named.is_empty());
    let usual = if cfg!(windows) { ["python", "py"] } else { ["python3", "python"] }.map(OsString::from);
    let mut failure = String::new();
    for python in named.as_ref().map_or(&usual[..], std::slice::from_ref).iter() {
        // Unbuffered, so that what the user prints shows at once; and their folders get no `__pycache__`.
        match Command::new(python)
            // Sets of text then have the same order in every process and run.
            .env("PYTHONHASHSEED", std::env::var_os("PYTHONHASHSEED").unwrap_or("0".into()))
            .args(["-u", "-B", "-c", BOOT])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
        {
            Ok(child) => return Ok(child),
            Err(cause) => failure = format!("{} cannot be started ({cause})", python.display()),
        }
    }
    let message = format!(
        "it needs a Python interpreter, and {failure}. Set OFFBEAT_PYTHON to the one that has your packages."
    );
    Err(Error::Data(Place::in_file(name), message))
}

pub struct Process {
    /// What the user called it.
    name: String,
    /// What to do if it is too slow.
    remedy: &'static str,
    /// It is told if the process does not close well.
    watcher: Arc<dyn Watcher>,
    shared: Arc<Shared>,
    output: BufReader<ChildStdout>,
    has_greeted: bool,
    /// Whether it has answered the last request.
    is_sound: bool,
    /// The payload of the last frame.
    pub payload: Vec<u8>,
}

impl Process {
    /// Starts one and tells it what to open, without waiting for the answer.
    pub fn start(name: &str, remedy: &'static str, spec: &Value, watcher: &Arc<dyn Watcher>) -> Result<Self> {
        let mut child = spawn(name)?;
        let (input, output) = (child.stdin.take(), child.stdout.take());
        let shared = Arc::new(Shared {
            child: child.into(),
            input: input.into(),
            ticks: 0.into(),
            hung: false.into(),
        });
        let (output, weak) =
            (output.ok_or_else(|| Error::Failed("Python has no pipe".into()))?, Arc::downgrade(&shared));
        let mut process = Self {
            name: name.to_owned(),
            remedy,
            watcher: Arc::clone(watcher),
            shared,
            output: BufReader::new(output),
            has_greeted: false,
            is_sound: false,
            payload: Vec::new(),
        };
        thread::Builder::new()
            .spawn(move || watch(&weak))
            .map_err(|cause| Error::Failed(format!("no thread can be started: {cause}")))?;
        let sources = modules!(
            "adapters",
            "cluster",
            "supervisor",
            "function",
            "hooks",
            "onnx_policy",
            "loading",
            "main",
            "node",
            "spaces",
            "wire",
            "worker"
        )
        .to_string();
        process.write(format!("{:10}{sources}", sources.len()).as_bytes());
        process.send(spec.to_string().as_bytes());
        Ok(process)
    }

    /// A failure shows in the reply.
    fn write(&self, bytes: &[u8]) {
        if let Ok(Some(input)) = self.shared.input.lock().as_deref_mut() {
            let _ = input.write_all(bytes);
        }
    }

    pub fn send(&mut self, payload: &[u8]) {
        self.is_sound = false;
        self.write(&[b"R", &(payload.len() as u32).to_ne_bytes()[..], payload].concat());
    }

    fn read_frame(&mut self) -> io::Result<u8> {
        while !self.has_greeted {
            self.payload.clear();
            if (&mut self.output).take(1 << 16).read_until(b'\n', &mut self.payload)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            self.has_greeted = self.payload == b"offbeat-bridge\n";
        }
        let mut header = [0; 5];
        self.output.read_exact(&mut header)?;
        let [letter, size @ ..] = header;
        let size = Some(u32::from_ne_bytes(size) as usize).filter(|size| *size <= MAX_FRAME);
        self.payload.resize(size.ok_or(ErrorKind::InvalidData)?, 0);
        self.output.read_exact(&mut self.payload).map(|()| letter)
    }

    /// Waits for a frame, and gives its letter. `when` says what was asked, for a message.
    pub fn receive(&mut self, seconds: f64, when: impl FnOnce() -> String) -> Result<u8> {
        self.shared.ticks.store((seconds / TICK.as_secs_f64()) as u64 + 2, Relaxed);
        let frame = self.read_frame();
        self.shared.ticks.store(0, Relaxed);
        self.is_sound = matches!(frame, Ok(b'J' | b'N'));
        let problem = match frame {
            Ok(b'E') => return Err(self.refuse(String::from_utf8_lossy(&self.payload).into_owned())),
            Ok(letter) => return Ok(letter),
            Err(_) if self.shared.hung.load(Relaxed) => {
                format!(
                    "its Python process hung: it gave no answer for {} s, and was stopped. {}",
                    number(seconds),
                    self.remedy
                )
            }
            Err(_) => {
                let how = match self.shared.end().and_then(|status| status.code()) {
                    Some(code @ 129..=192) => format!("on signal {}", code - 128),
                    Some(code) => format!("with exit status {code}"),
                    None => "on a signal".into(),
                };
                if !self.has_greeted {
                    return Err(self.refuse(format!("the interpreter ended {how} before it was ready. Set OFFBEAT_PYTHON to Python 3.9 or later.")));
                }
                format!(
                    "its Python process died {how}. Look for a crash in native code, an exit, or a lack of memory."
                )
            }
        };
        Err(self.refuse(when() + &problem))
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

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_sound {
            self.send(&[]);
            if let Err(error) = self.receive(START_SECONDS, || "as it closed, ".into()) {
                self.watcher.say(Remark::Warning, &error.to_string());
            }
        }
        drop(self.shared.input.lock().map(|mut input| input.take()));
        self.shared.end();
    }
}
