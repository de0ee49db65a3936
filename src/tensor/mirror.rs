//! One set of values kept on the host and on a device, and copied only when a stale side is asked for.
//!
//! A mirror stores no state. Every write gives its storage a later version than any before, and a
//! sync gives the stale side the version of the current one. So the versions say which side is
//! current, and whatever puts back a storage's data and version puts back the state too.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::placement::Place;
use super::{Context, Record, StepKind, Tensor};
use crate::backend::{Device, Storage};
use crate::dtype::Scalar;
use crate::error::{Result, bail, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MirrorState {
    /// Made from a meta tensor, and not yet written.
    Empty,
    Synced,
    /// Only this side is current.
    Only(Side),
}

impl MirrorState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Synced => "synced",
            Self::Only(Side::Host) => "host",
            Self::Only(Side::Device) => "device",
        }
    }
}

pub struct Mirror {
    /// In the order of [`Side`].
    sides: [Tensor; 2],
    /// The least version that each side counts as having: more than 0 for one that began with values.
    floors: [u64; 2],
    /// The versions at which the sides have agreed. A stale side at any other has writes to lose.
    agreed: Mutex<HashSet<u64>>,
}

impl Mirror {
    /// `x` becomes the side of its own device, and the other is allocated but not filled.
    pub fn new(context: &mut Context, x: &Tensor, device: Device) -> Result<Self> {
        if matches!(device, Device::Cpu | Device::Meta) {
            return Err(error!("a mirror pairs the host with a GPU, and {device} is none")
                .with_fix("give \"gpu\", \"cuda:N\" or \"sim:N\""));
        }
        if ![Device::Cpu, Device::Meta, device].contains(&x.device()) {
            bail!("a mirror between cpu and {device} cannot start from a tensor on {}", x.device());
        }
        let mut side = |device| if x.device() == device { own_storage(context, x) } else { blank(context, x, device) };
        let sides = [side(Device::Cpu)?, side(device)?];
        let now = Storage::next_version();
        let floors = sides.each_ref().map(|side| if side.device() == x.device() { now } else { 0 });
        Ok(Self { sides, floors, agreed: Mutex::new(HashSet::from([0])) })
    }

    /// The host's side as it is, current or not.
    pub fn host(&self) -> &Tensor {
        &self.sides[Side::Host as usize]
    }

    /// The device's side as it is, current or not.
    pub fn device(&self) -> &Tensor {
        &self.sides[Side::Device as usize]
    }

    fn versions(&self) -> [u64; 2] {
        [0, 1].map(|k| self.sides[k].storage.version().max(self.floors[k]))
    }

    pub fn state(&self) -> MirrorState {
        match self.versions() {
            [0, 0] => MirrorState::Empty,
            [host, device] if host == device => MirrorState::Synced,
            [host, device] => MirrorState::Only(if host > device { Side::Host } else { Side::Device }),
        }
    }

    /// One side, brought up to date.
    pub fn current(&self, context: &mut Context, side: Side) -> Result<Tensor> {
        let (wanted, other) = (&self.sides[side as usize], &self.sides[1 - side as usize]);
        let (versions, op) = (self.versions(), if side == Side::Host { "on_host" } else { "on_device" });
        let (version, latest) = (versions[side as usize], versions[1 - side as usize]);
        if version >= latest {
            return wanted.alias(op, "this side of the mirror is current, so nothing moves");
        }
        let (from, to) = (other.device(), wanted.device());
        if !self.agreed.lock().contains(&version) {
            context.note(format!("both sides of the mirror were written: {from}, the later, replaces what {to} held"));
        }
        let storage = if context.is_preview() {
            // Here the write is only planned, and the side's stale values must not pass for the result.
            wanted.write(context, other)?;
            Arc::new(Storage::absent(to, wanted.storage.len()))
        } else {
            self.sync(context, wanted, other, latest)?;
            Arc::clone(&wanted.storage)
        };
        let record = Record::new(StepKind::Transfer, op, format!("the mirror was current only on {from}"));
        let synced =
            Tensor::bind(storage, wanted.dtype, wanted.layout.clone(), record.keeping_axes(wanted.rank()), &[other]);
        Ok(synced?.named_after(wanted))
    }

    fn sync(&self, context: &mut Context, stale: &Tensor, current: &Tensor, latest: u64) -> Result<()> {
        let (before, logged) = (stale.storage.version(), context.state.transfers.len());
        // A 0-d tensor on the host would pass for a number, whose move is not logged.
        let lifted = |side: &Tensor| {
            side.window(side.layout.broadcast_to(if side.rank() == 0 { &[1] } else { side.shape() })?)
        };
        let written = lifted(stale)?.write(context, &lifted(current)?);
        // A side that failed halfway stays stale, even where it is too large to roll back.
        stale.storage.restore_version(if written.is_ok() { latest } else { before });
        written?;
        self.agreed.lock().insert(latest);
        context.state.transfers[logged..].iter_mut().for_each(|transfer| transfer.cause = "mirror");
        Ok(())
    }
}

/// `x` itself, if a write to its storage is always a write to it; or else a copy.
fn own_storage(context: &mut Context, x: &Tensor) -> Result<Tensor> {
    let is_whole = x.nbytes() == x.storage.len() && x.layout.is_dense() && !x.is_remapped();
    if is_whole && x.read_only.is_none() {
        return Ok(x.clone());
    }
    context.note("the mirror holds a copy: the tensor is read-only, or is not the whole of its storage");
    x.copy(context, x.dtype, x.packed_layout()?, "each side of a mirror is a whole storage")
}

/// Zeros like `x` on `device`. Those on the host are pinned, as they are there to be transferred.
fn blank(context: &mut Context, x: &Tensor, device: Device) -> Result<Tensor> {
    let layout = x.packed_layout()?;
    let zeros = match device {
        Device::Cpu => Tensor::full(context, Place { device, pinned: true }, x.dtype, layout, Scalar::Int(0))?,
        _ => Tensor::zeros(context, device, x.dtype, &layout)?,
    };
    Ok(zeros.named_after(x))
}
