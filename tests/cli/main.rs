//! Tests of the real `tx` binary. They are one program, so that linking stays quick.

mod arguments;
mod devices;
mod diff;
mod documents;
#[cfg(unix)]
mod explorer;
mod files;
mod layers;
mod released;
mod remote;
#[cfg(unix)]
mod repl;
mod server;
mod snapshots;
mod support;
#[cfg(unix)]
mod terminal;
