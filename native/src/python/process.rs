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

use offbeat_core::{Error, Place, Result};
use offbeat_policy::text::number;
use serde_json::Value;

use super::transport::{MODULES, Transport};

const BOOT: &str = include_str!("../../python/boot.py");
/// The watchdog counts these and not the clock, so that a computer that slept has not hung.
const TICK: Duration = Duration::from_millis(100);
/// The supervisor ends its worker well within this.
const GRACE: Duration = Duration::from_secs(4);
const MAX_FRAME: usize = 1 << 30;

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

fn spawn(name: &str, interpreter: Option<OsString>) -> Result<Child> {
    let named = std::env::var_os("OFFBEAT_PYTHON").filter(|named| !named.is_empty()).or(interpreter);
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
    shared: Arc<Shared>,
    output: BufReader<ChildStdout>,
    has_greeted: bool,
}

impl Process {
    /// `name` is what it is for. OFFBEAT_PYTHON overrules the `interpreter`.
    pub fn start(name: &str, interpreter: Option<OsString>) -> Result<Self> {
        let mut child = spawn(name, interpreter)?;
        let (input, output) = (child.stdin.take(), child.stdout.take());
        let shared = Arc::new(Shared {
            child: child.into(),
            input: input.into(),
            ticks: 0.into(),
            hung: false.into(),
        });
        let (output, weak) =
            (output.ok_or_else(|| Error::Failed("Python has no pipe".into()))?, Arc::downgrade(&shared));
        let process = Self { shared, output: BufReader::new(output), has_greeted: false };
        thread::Builder::new()
            .spawn(move || watch(&weak))
            .map_err(|cause| Error::Failed(format!("no thread can be started: {cause}")))?;
        let sources = MODULES.iter().copied().collect::<Value>().to_string();
        process.write(format!("{:10}{sources}", sources.len()).as_bytes());
        Ok(process)
    }

    fn write(&self, bytes: &[u8]) {
        if let Ok(Some(input)) = self.shared.input.lock().as_deref_mut() {
            let _ = input.write_all(bytes);
        }
    }

    fn read_frame(&mut self, payload: &mut Vec<u8>) -> io::Result<u8> {
        while !self.has_greeted {
            payload.clear();
            if (&mut self.output).take(1 << 16).read_until(b'\n', payload)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            self.has_greeted = payload == b"offbeat-bridge\n";
        }
        let mut header = [0; 5];
        self.output.read_exact(&mut header)?;
        let [letter, size @ ..] = header;
        let size = Some(u32::from_ne_bytes(size) as usize).filter(|size| *size <= MAX_FRAME);
        payload.resize(size.ok_or(ErrorKind::InvalidData)?, 0);
        self.output.read_exact(payload).map(|()| letter)
    }

    fn cause_of_end(&self) -> String {
        let how = match self.shared.end().and_then(|status| status.code()) {
            Some(code @ 129..=192) => format!("on signal {}", code - 128),
            Some(code) => format!("with exit status {code}"),
            None => "on a signal".into(),
        };
        match self.has_greeted {
            true => format!(
                "its Python process died {how}. Look for a crash in native code, an exit, or a lack of memory."
            ),
            false => format!(
                "the interpreter ended {how} before it was ready. Set OFFBEAT_PYTHON to Python 3.9 or later."
            ),
        }
    }
}

impl Transport for Process {
    fn send(&mut self, payload: &[u8]) {
        self.write(&[b"R", &(payload.len() as u32).to_ne_bytes()[..], payload].concat());
    }

    fn receive(
        &mut self,
        seconds: f64,
        remedy: &str,
        payload: &mut Vec<u8>,
    ) -> std::result::Result<u8, String> {
        self.shared.ticks.store((seconds / TICK.as_secs_f64()) as u64 + 2, Relaxed);
        let frame = self.read_frame(payload);
        self.shared.ticks.store(0, Relaxed);
        frame.map_err(|_| match self.shared.hung.load(Relaxed) {
            true => format!(
                "its Python process hung: it gave no answer for {} s, and was stopped. {remedy}",
                number(seconds)
            ),
            false => self.cause_of_end(),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.shared.input.lock().map(|mut input| input.take()));
        self.shared.end();
    }
}
