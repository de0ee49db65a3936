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
    row! { spellings: "Tensor.cuda", signature: "x, device=0, non_blocking=False", effect: ViewsOrCopies,
        summary: "The tensor on a real GPU: itself if it is there, or else a copy.",
        example: "x = ones(2); x.cuda() if torch.cuda.is_available() else x", run: cuda },
    row! { spellings: "Tensor.cpu", signature: "x", effect: ViewsOrCopies,
        summary: "The tensor in host memory: itself if it is there, or else a copy.",
        example: "ones(2, device=\"sim:0\").cpu()", run: |call| moved(call, Device::Cpu) },
    row! { spellings: "Tensor.pin_memory", signature: "x", effect: ViewsOrCopies,
        summary: "The tensor in page-locked host memory, which a GPU can copy in the background; a copy unless it is there.",
        example: "ones(2).pin_memory()", run: |call| call.x()?.pinned(call.context).and_then(|x| call.returns(x)) },
    row! { spellings: "Tensor.is_pinned", signature: "x", effect: Answers,
        summary: "Whether the storage is page-locked, or marked so where there is no GPU.",
        example: "ones(2).pin_memory().is_pinned()", run: |call| Ok(call.x()?.is_pinned().into()) },
    row! { spellings: "Tensor.is_cuda", signature: "self", effect: Answers,
        summary: "Whether the tensor is on a real GPU.",
        example: "ones(2).is_cuda", run: |call| Ok(home(call)?.is_cuda().into()) },
    row! { spellings: "Tensor.is_cpu", signature: "self", effect: Answers,
        summary: "Whether the tensor is in host memory.",
        example: "ones(2).is_cpu", run: |call| Ok((home(call)? == Device::Cpu).into()) },
    row! { spellings: "Tensor.is_meta", signature: "self", effect: Answers,
        summary: "Whether the tensor is a layout without data.",
        example: "ones(2, device=\"meta\").is_meta", run: |call| Ok((home(call)? == Device::Meta).into()) },
    row! { spellings: "Tensor.get_device", signature: "x", effect: Answers,
        summary: "The index of the tensor's GPU, or -1 if it is on none.",
        example: "ones(2, device=\"sim:1\").get_device()", run: get_device },
    row! { spellings: ".stream", signature: "self", effect: Answers,
        summary: "The queue that orders all work on the tensor's GPU; None if it is on none.",
        example: "ones(2, device=\"sim:0\").stream", run: |call| Ok(Stream::of(home(call)?)) },
    row! { spellings: "torch.device", signature: "type, index=None", effect: Answers,
        summary: "A device by name: cpu, cuda:N, sim:N, gpu or meta.",
        example: "torch.device(\"sim\", 1)", run: device },
    row! { spellings: "device.type", signature: "self", effect: Answers,
        summary: "A device's name without its index.", example: "torch.device(\"sim:1\").type", run: device_type },
    row! { spellings: "device.index", signature: "self", effect: Answers,
        summary: "The index of a GPU, real or simulated; None for other devices.",
        example: "torch.device(\"sim:1\").index", run: |call| Ok(named(call, "self")?.and_then(Device::index).into()) },
    row! { spellings: "devices", signature: "", effect: Answers,
        summary: "The host and each GPU, real or simulated, with the memory that tensors hold there.",
        example: "devices()", run: devices },
    row! { spellings: "transfers", signature: "", effect: Answers,
        summary: "Every move between devices that the code so far has caused, oldest first.",
        example: "ones(4).to(\"sim:0\"); transfers()",
        run: |call| Ok(Value::list(call.context.state.transfers.iter().map(transfer))) },
    row! { spellings: "synchronize torch.cuda.synchronize", signature: "device=None", effect: Acts,
        summary: "Waits for the work that is queued on a GPU, or on all of them.",
        example: "synchronize()", run: |call| backend::synchronize(call.optional("device")?).map(Value::from) },
    row! { spellings: "stream.synchronize", signature: "stream", effect: Acts,
        summary: "Waits for the work that is queued on a stream.",
        example: "ones(2, device=\"sim:0\").stream.synchronize()", run: synchronize_stream },
    row! { spellings: "torch.cuda.current_stream torch.cuda.default_stream", signature: "device=0", effect: Answers,
        summary: "A GPU's one stream.",
        example: "torch.cuda.current_stream(\"sim:0\")", run: |call| Ok(Stream::of(gpu(call)?)) },
    row! { spellings: "torch.cuda.is_available", signature: "", effect: Answers,
        summary: "Whether there is a real GPU.",
        example: "torch.cuda.is_available()", run: |call| Ok((gpu_count(call)? > 0).into()) },
    row! { spellings: "torch.cuda.device_count", signature: "", effect: Answers,
        summary: "How many real GPUs there are.",
        example: "torch.cuda.device_count()", run: |call| Ok(gpu_count(call)?.into()) },
    row! { spellings: "torch.cuda.get_device_name", signature: "device=0", effect: Answers,
        summary: "A GPU's model.",
        example: "torch.cuda.get_device_name(\"sim:0\")", run: |call| Ok(facts(call)?.name.into()) },
    row! { spellings: "torch.cuda.memory_allocated", signature: "device=0", effect: Answers,
        summary: "The bytes that tensors hold on a GPU, those kept for undo included.",
        example: "torch.cuda.memory_allocated(\"sim:0\")", run: |call| Ok(facts(call)?.bytes_in_use.into()) },
    row! { spellings: "torch.cuda.empty_cache", signature: "", effect: Acts,
        summary: "Gives the GPU memory that no tensor holds back to other programs.",
        example: "torch.cuda.empty_cache()", run: |_| backend::release_unused().map(Value::from) },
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
    let device = call.value("device");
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
    let (x, non_blocking) = (call.x()?, call.get("non_blocking")?);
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
