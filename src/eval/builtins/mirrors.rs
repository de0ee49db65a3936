//! Mirrors as values.

use super::Effect::{Answers, Creates, ViewsOrCopies};
use super::{Builtin, row};
use crate::error::{Error, Result};
use crate::eval::call::Call;
use crate::eval::{Array, Object, Rules, Value, convert};
use crate::tensor::{Mirror, Side, Tensor};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "mirror", signature: "x, device=\"gpu\"", effect: Creates,
        summary: "Keeps x's values on both the host and a GPU, and copies only when a stale side is asked for.",
        example: "mirror(arange(4), \"sim:0\")", run: mirror },
    row! { spellings: "mirror.on_host", signature: "m", effect: ViewsOrCopies,
        summary: "The host's side of a mirror, brought up to date first.",
        example: "mirror(arange(4), \"sim:0\").on_host()", run: |call| side(call, Side::Host) },
    row! { spellings: "mirror.on_device", signature: "m", effect: ViewsOrCopies,
        summary: "The GPU's side of a mirror, brought up to date first.",
        example: "mirror(arange(4), \"sim:0\").on_device()", run: |call| side(call, Side::Device) },
    row! { spellings: "mirror.state", signature: "self", effect: Answers,
        summary: "\"host\" or \"device\" (the side that is current), \"synced\", or \"empty\" (never written).",
        example: "mirror(arange(4), \"sim:0\").state", run: state },
];

pub struct MirrorValue {
    pub mirror: Mirror,
    rules: Rules,
}

impl MirrorValue {
    fn tagged(&self, tensor: Tensor) -> Value {
        Array { tensor, rules: self.rules }.into()
    }
}

impl Object for MirrorValue {
    fn type_name(&self) -> &'static str {
        "mirror"
    }

    fn describe(&self) -> String {
        let (side, state) = (self.mirror.device(), self.mirror.state().name());
        format!("mirror of {} on cpu and {}, state \"{state}\"", side.summary(), side.device().labelled())
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let fields = [
            ("state", self.mirror.state().name().into()),
            ("device", self.mirror.device().device().into()),
            ("host_side", self.tagged(self.mirror.host().clone())),
            ("device_side", self.tagged(self.mirror.device().clone())),
        ];
        fields.map(|(name, value)| (name.to_owned(), value)).into()
    }
}

fn mirror(call: &mut Call) -> Result<Value> {
    let x = call.x()?;
    let device = match call.optional("device")? {
        Some(device) => device,
        None if x.device().index().is_some() => x.device(),
        None => convert::device_named(call.context, "gpu")?,
    };
    Ok(Value::object(MirrorValue { mirror: Mirror::new(call.context, &x, device)?, rules: call.rules }))
}

fn side(call: &mut Call, side: Side) -> Result<Value> {
    let m = call.object::<MirrorValue>("m")?;
    Ok(m.tagged(m.mirror.current(call.context, side)?))
}

fn state(call: &mut Call) -> Result<Value> {
    if call.context.transaction.journal.has_planned_writes() {
        return Err(Error::known_after_enter());
    }
    Ok(call.object::<MirrorValue>("self")?.mirror.state().name().into())
}
