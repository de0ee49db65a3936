//! Moving tensors between devices, and asking where things are.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Effect::{Acts, Answers, ViewsOrCopies};
use super::{Builtin, row};
use crate::backend::{self, Device, DeviceFacts};
use crate::error::{Error, Result, error};
use crate::eval::call::Call;
use crate::eval::rules::MemoryFormat;
use crate::eval::{Object, Value, convert};
use crate::tensor::{Tensor, Transfer};

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row("Tensor.cuda", "x, device=0, non_blocking=False", ViewsOrCopies,
        "The tensor on a real GPU: itself if it is there, or else a copy.",
        "x = ones(2); x.cuda() if torch.cuda.is_available() else x", cuda),
    row("Tensor.cpu", "x", ViewsOrCopies,
        "The tensor in host memory: itself if it is there, or else a copy.",
        "ones(2, device=\"sim:0\").cpu()", |call| moved(call, Device::Cpu)),
    row("Tensor.pin_memory", "x", ViewsOrCopies,
        "The tensor in page-locked host memory, which a GPU can copy in the background; a copy unless it is there.",
        "ones(2).pin_memory()", |call| call.x()?.pinned(call.context).and_then(|x| call.returns(x))),
    row("Tensor.is_pinned", "x", Answers,
        "Whether the storage is page-locked, or marked so where there is no GPU.",
        "ones(2).pin_memory().is_pinned()", |call| Ok(call.x()?.is_pinned().into())),
    row("Tensor.is_cuda", "self", Answers,
        "Whether the tensor is on a real GPU.",
        "ones(2).is_cuda", |call| Ok(home(call)?.is_cuda().into())),
    row("Tensor.is_cpu", "self", Answers,
        "Whether the tensor is in host memory.",
        "ones(2).is_cpu", |call| Ok((home(call)? == Device::Cpu).into())),
    row("Tensor.is_meta", "self", Answers,
        "Whether the tensor is a layout without data.",
        "ones(2, device=\"meta\").is_meta", |call| Ok((home(call)? == Device::Meta).into())),
    row("Tensor.get_device", "x", Answers,
        "The index of the tensor's GPU, or -1 if it is on none.",
        "ones(2, device=\"sim:1\").get_device()", get_device),
    row(".stream", "self", Answers,
        "The queue that orders all work on the tensor's GPU; None if it is on none.",
        "ones(2, device=\"sim:0\").stream", |call| Ok(Stream::of(home(call)?))),
    row("torch.device", "type, index=None", Answers,
        "A device by name: cpu, cuda:N, sim:N, gpu or meta.",
        "torch.device(\"sim\", 1)", device),
    row("device.type", "self", Answers,
        "A device's name without its index.",
        "torch.device(\"sim:1\").type", device_type),
    row("device.index", "self", Answers,
        "The index of a GPU, real or simulated; None for other devices.",
        "torch.device(\"sim:1\").index", |call| Ok(named(call, "self")?.and_then(Device::index).into())),
    row("devices", "", Answers,
        "The host and each GPU, real or simulated, with the memory that tensors hold there.",
        "devices()", devices),
    row("transfers", "", Answers,
        "Every move between devices that the code so far has caused, oldest first.",
        "ones(4).to(\"sim:0\"); transfers()", |call| Ok(Value::list(call.context.state.transfers.iter().map(transfer)))),
    row("synchronize torch.cuda.synchronize", "device=None", Acts,
        "Waits for the work that is queued on a GPU, or on all of them.",
        "synchronize()", |call| backend::synchronize(call.optional("device")?).map(Value::from)),
    row("stream.synchronize", "stream", Acts,
        "Waits for the work that is queued on a stream.",
        "ones(2, device=\"sim:0\").stream.synchronize()", synchronize_stream),
    row("torch.cuda.current_stream torch.cuda.default_stream", "device=0", Answers,
        "A GPU's one stream.",
        "torch.cuda.current_stream(\"sim:0\")", |call| Ok(Stream::of(gpu(call)?))),
    row("torch.cuda.is_available", "", Answers,
        "Whether there is a real GPU.",
        "torch.cuda.is_available()", |call| Ok((gpu_count(call)? > 0).into())),
    row("torch.cuda.device_count", "", Answers,
        "How many real GPUs there are.",
        "torch.cuda.device_count()", |call| Ok(gpu_count(call)?.into())),
    row("torch.cuda.get_device_name", "device=0", Answers,
        "A GPU's model.",
        "torch.cuda.get_device_name(\"sim:0\")", |call| Ok(facts(call)?.name.into())),
    row("torch.cuda.memory_allocated", "device=0", Answers,
        "The bytes that tensors hold on a GPU, those kept for undo included.",
        "torch.cuda.memory_allocated(\"sim:0\")", |call| Ok(facts(call)?.bytes_in_use.into())),
    row("torch.cuda.empty_cache", "", Acts,
        "Gives the GPU memory that no tensor holds back to other programs.",
        "torch.cuda.empty_cache()", |_| backend::release_unused().map(Value::from)),
];

fn home(call: &mut Call) -> Result<Device> {
    Ok(call.get::<Tensor>("self")?.device())
}

/// A device argument, whether or not this machine has that device.
fn named(call: &mut Call, parameter: &str) -> Result<Option<Device>> {
    call.given(parameter).map(|value| convert::device(call.context, &value)).transpose()
}

/// The `device` argument of a function in `torch.cuda`.
fn gpu(call: &mut Call) -> Result<Device> {
    let device = call.given("device").unwrap_or(Value::Int(0));
    match call.convert(&device)? {
        device @ (Device::Cpu | Device::Meta) => Err(error!("{} needs a GPU, not {device}", call.name)),
        device => Ok(device),
    }
}

fn cuda(call: &mut Call) -> Result<Value> {
    let home = call.x()?.device();
    let device = if home.is_cuda() && call.given("device").is_none() { home } else { gpu(call)? };
    if !device.is_cuda() {
        return Err(error!("cuda() moves to a real GPU, and {device} is none").with_fix(format!(".to(\"{device}\")")));
    }
    moved(call, device)
}

fn moved(call: &mut Call, device: Device) -> Result<Value> {
    let (x, non_blocking) = (call.x()?, call.get_or("non_blocking", false)?);
    if x.device() == device {
        return call.returns(x.itself(call.name, &format!("already on {device}, so nothing moves"))?);
    }
    let layout = call.rules.copy_layout(x.layout(), MemoryFormat::Preserve)?;
    let moved = call.context.non_blocking(non_blocking, |context| x.transfer(context, device, layout))?;
    call.returns(moved)
}

fn get_device(call: &mut Call) -> Result<Value> {
    Ok(call.x()?.device().index().map_or(Value::Int(-1), Value::from))
}

fn device(call: &mut Call) -> Result<Value> {
    let Some(index) = call.optional::<usize>("index")? else {
        let name: Value = call.get("type")?;
        return convert::device(call.context, &name).map(Value::from);
    };
    let name = format!("{}:{index}", call.get::<String>("type")?);
    convert::device_named(call.context, &name).map(Value::from)
}

fn device_type(call: &mut Call) -> Result<Value> {
    Ok(named(call, "self")?.map(Device::kind).into())
}

/// Starts the driver, which a preview must not do.
fn gpu_count(call: &Call) -> Result<usize> {
    match call.context.is_preview() && backend::driver_awaits_start() {
        true => Err(Error::known_after_enter()),
        false => Ok(backend::gpu_count().unwrap_or(0)),
    }
}

fn facts(call: &mut Call) -> Result<DeviceFacts> {
    let device = gpu(call)?;
    if let Device::Cuda(index) = device {
        gpu_count(call)?;
        backend::expect_gpu(index)?;
    }
    Ok(DeviceFacts::of(device))
}

fn devices(call: &mut Call) -> Result<Value> {
    gpu_count(call)?;
    let describe = |facts: DeviceFacts| {
        Value::record([
            ("device", facts.device.into()),
            ("name", facts.name.into()),
            ("simulated", facts.device.is_simulated().into()),
            ("bytes", facts.bytes_in_use.into()),
            ("buffers", facts.buffers.into()),
            ("total_bytes", facts.total_bytes.into()),
        ])
    };
    Ok(Value::list(backend::devices().into_iter().map(describe)))
}

fn transfer(transfer: &Transfer) -> Value {
    let always = [
        ("from", transfer.from.to_string().into()),
        ("to", transfer.to.to_string().into()),
        ("bytes", transfer.bytes.into()),
        ("pinned", transfer.pinned.into()),
        ("simulated", transfer.is_simulated().into()),
        ("cause", transfer.cause.into()),
    ];
    let measured =
        [("seconds", transfer.time.map(|time| time.as_secs_f64())), ("bytes_per_second", transfer.bandwidth())];
    Value::record(
        always.into_iter().chain(measured.into_iter().filter_map(|(name, value)| Some((name, value?.into())))),
    )
}

struct Stream(Device);

impl Stream {
    /// Each GPU has one stream, and so one object: streams are equal when they are the same.
    fn of(device: Device) -> Value {
        static STREAMS: Mutex<BTreeMap<Device, Arc<Stream>>> = Mutex::new(BTreeMap::new());
        match device.index() {
            Some(_) => Value::Object(STREAMS.lock().entry(device).or_insert_with(|| Arc::new(Self(device))).clone()),
            None => Value::None,
        }
    }
}

impl Object for Stream {
    fn type_name(&self) -> &'static str {
        "stream"
    }

    fn describe(&self) -> String {
        format!("the stream of {}", self.0.labelled())
    }

    fn fields(&self) -> Vec<(String, Value)> {
        vec![("device".to_owned(), self.0.into())]
    }
}

fn synchronize_stream(call: &mut Call) -> Result<Value> {
    backend::synchronize(Some(call.object::<Stream>("stream")?.0)).map(Value::from)
}

#[cfg(test)]
mod tests;
