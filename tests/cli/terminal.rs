//! The binary on a pseudo-terminal, with the screen that a person would see.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use crate::support::{Sandbox, TX};

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Terminal {
    pub parser: vt100::Parser,
    pub child: Box<dyn Child + Send + Sync>,
    pub master: Box<dyn MasterPty>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
}

impl Terminal {
    /// Starts tx on 80×24.
    pub fn start(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        let pair = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(TX);
        command.args(arguments);
        command.cwd(sandbox.path(""));
        command.env("TERM", "xterm-256color");
        command.env("NO_PROXY", "*");
        command.env("TX_STATE_DIR", sandbox.path(".state"));
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                sender.send(buffer[..count].to_vec()).ok();
            }
        });
        let keyboard = pair.master.take_writer().unwrap();
        let [rows, columns] = [24, 80].map(|count| std::num::NonZero::new(count).unwrap());
        Self { parser: vt100::Parser::new(rows, columns, 0), child, master: pair.master, keyboard, output }
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn wait_until(&mut self, is_ready: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        let deadline = Instant::now() + TIMEOUT;
        while !is_ready(self.parser.screen()) {
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.parser.process(&bytes),
                Err(_) => panic!("waited in vain, with this on the screen:\n{}", self.parser.screen().contents()),
            }
        }
        self
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(|screen| screen.contents().contains(text))
    }

    /// Reads the last of the output, and gives the exit code.
    pub fn finish(&mut self) -> u32 {
        while let Ok(bytes) = self.output.recv_timeout(TIMEOUT) {
            self.parser.process(&bytes);
        }
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.child.kill().ok();
        }
    }
}
