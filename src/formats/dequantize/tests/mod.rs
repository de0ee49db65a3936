//! Each scheme against values that were worked out from its description.
//! `scripts/check/dequantize` holds the same decoders against the libraries.

mod fuzz;

use serde_json::{Value, json};

use super::config::Config;
use super::*;
use crate::backend::TaskHandle;
use crate::dtype::DType::*;
use crate::dtype::Scalar;
use crate::formats::Node;
use crate::layout::Layout;

#[derive(Clone, Default)]
struct Checkpoint {
    tensors: Vec<(String, Tensor)>,
    settings: Value,
    nodes: Vec<Node>,
}

/// The values repeat as often as is needed.
fn tensor(dtype: DType, shape: &[usize], values: &[f64]) -> Tensor {
    let layout = Layout::contiguous(shape).unwrap();
    let mut bytes = vec![0; layout.count() * dtype.size()];
    for (element, &value) in bytes.chunks_mut(dtype.size()).zip(values.iter().cycle()) {
        let value = if dtype.is_inexact() { Scalar::Float(value) } else { Scalar::Int(value as i128) };
        value.write(dtype, element);
    }
    Tensor::wrap(bytes, dtype, layout).unwrap()
}

fn words(shape: &[usize], words: &[u32]) -> Tensor {
    tensor(I32, shape, &words.iter().map(|&word| word.into()).collect_vec())
}

fn checkpoint<const N: usize>(settings: Value, tensors: [(&str, Tensor); N]) -> Checkpoint {
    Checkpoint {
        tensors: tensors.map(|(name, tensor)| (format!("l.{name}"), tensor)).into(),
        settings,
        nodes: Vec::new(),
    }
}

impl Checkpoint {
    fn dequantized(&self) -> (Entry, Report) {
        let mut root =
            Entry::named(self.tensors.iter().map(|(name, it)| (name.clone(), Entry::Tensor(it.clone())))).unwrap();
        let surroundings = Surroundings::stated(Config::of(self.settings.clone(), None), &self.nodes);
        let report = dequantize(&mut root, &surroundings).unwrap();
        (root, report)
    }

    /// All that is left.
    #[track_caller]
    fn weight(&self) -> Tensor {
        let (root, report) = self.dequantized();
        match root.leaves()[..] {
            [(ref name, Entry::Tensor(weight))] if name == "l.weight" && report.weights == 1 => weight.clone(),
            ref left => panic!("{left:?}: {:?}", report.notes),
        }
    }

    #[track_caller]
    fn assert_left_as_stored(&self, words: &str) {
        let (root, report) = self.dequantized();
        assert_eq!((root.leaves().len(), report.weights), (self.tensors.len(), 0));
        assert!(report.notes[0].contains(words), "{:?}", report.notes);
    }

    fn with(mut self, name: &str, tensor: Tensor) -> Self {
        self = self.without(name);
        self.tensors.push((format!("l.{name}"), tensor));
        self
    }

    fn without(mut self, name: &str) -> Self {
        self.tensors.retain(|(own, _)| own[2..] != *name);
        self
    }

    fn stating(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings[key] = value.into();
        self
    }

    fn read_by(mut self, op: &str, inputs: &[&str], ints: &[(&str, i64)]) -> Self {
        let inputs = inputs.iter().map(|name| format!("l.{name}")).collect();
        self.nodes.push(Node { op: op.into(), inputs, ints: ints.iter().map(|&(key, it)| (key.into(), it)).collect() });
        self
    }
}

fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.values(&TaskHandle::default()).unwrap().into_iter().map(Scalar::to_f64).collect()
}

/// Eight outputs of eight inputs, whose codes are 0 to 7, in two groups.
fn gptq() -> Checkpoint {
    let tensors = [
        ("qweight", words(&[1, 8], &[0x7654_3210])),
        ("qzeros", words(&[2, 1], &[0x3333_3310, 0])),
        ("scales", tensor(F16, &[2, 8], &[[1.0; 8], [0.5; 8]].concat())),
    ];
    checkpoint(json!({ "quant_method": "gptq", "bits": 4, "group_size": 4 }), tensors)
}

/// Codes 10 and 21 span two words, and are 5 and 6. The others are 0.
fn gptq_of_3_bits() -> Checkpoint {
    let codes = [[1 << 30; 32], [1; 32], [3; 32]].concat();
    let tensors = [
        ("qweight", words(&[3, 32], &codes)),
        ("qzeros", words(&[1, 3], &[0])),
        ("scales", tensor(F32, &[1, 32], &[1.0])),
    ];
    checkpoint(json!({ "quant_method": "gptq", "bits": 3, "checkpoint_format": "gptq_v2" }), tensors)
}

fn nf4() -> Checkpoint {
    let state = r#"{"blocksize": 4, "shape": [2, 3], "nested_blocksize": 256, "nested_offset": 1}"#;
    let tensors = [
        ("weight", tensor(U8, &[3, 1], &[0x12.into(), 0x34.into(), 0x56.into()])),
        ("weight.quant_map", tensor(F32, &[16], &[0.0, -1.0, -2.0, -3.0, -4.0, -5.0, -6.0])),
        ("weight.absmax", tensor(U8, &[2], &[0.0, 1.0])),
        ("weight.nested_quant_map", tensor(F32, &[256], &[0.0, 3.0])),
        ("weight.nested_absmax", tensor(F32, &[1], &[3.0])),
        (
            "weight.quant_state.bitsandbytes__nf4",
            tensor(U8, &[state.len()], &state.bytes().map(f64::from).collect_vec()),
        ),
    ];
    checkpoint(Value::Null, tensors)
}

fn fp8_blocks() -> Checkpoint {
    let tensors =
        [("weight", tensor(F8E4M3FN, &[2, 4], &[1.5])), ("weight_scale_inv", tensor(F32, &[1, 2], &[2.0, 4.0]))];
    checkpoint(json!({ "quant_method": "fp8", "weight_block_size": [3, 3] }), tensors)
}

/// A checkpoint of each kind, with the scheme, the shape and the first values of its weight.
fn examples() -> Vec<(Checkpoint, &'static str, &'static [usize], Vec<f64>)> {
    let awq = [
        ("qweight", words(&[2, 1], &[0x7531_6420, 0])),
        ("qzeros", words(&[1, 1], &[0x0001_0000])),
        ("scales", tensor(F16, &[1, 8], &[2.0])),
    ];
    let awq_gemv = [
        ("qweight", words(&[1, 1], &[0x7654_3210])),
        ("qzeros", words(&[1, 1], &[0x21])),
        ("scales", tensor(F16, &[1, 8], &[1.0, 2.0])),
    ];
    let compressed = [
        ("weight_packed", words(&[2, 1], &[0xa98])),
        ("weight_shape", tensor(I64, &[2], &[2.0, 3.0])),
        ("weight_scale", tensor(BF16, &[2, 1], &[1.0, 2.0])),
        ("weight_zero_point", words(&[1, 1], &[0x97])),
    ];
    let four_bits = json!({ "config_groups": { "0": { "weights": { "num_bits": 4 } } } });
    let by_column = checkpoint(four_bits.clone(), compressed.clone()).without("weight_zero_point");
    let by_column =
        by_column.with("weight_scale", tensor(F32, &[2, 2], &[1.0, 5.0])).with("weight_g_idx", words(&[3], &[0, 1, 0]));
    let nv = [("weight", tensor(U8, &[1, 8], &[0xf1.into()])), ("weight_scale", tensor(F8E4M3FN, &[1, 1], &[4.0]))];
    let (nv, two) = (checkpoint(Value::Null, nv), tensor(F32, &[], &[2.0]));
    let mx = [
        ("weight_blocks", tensor(U8, &[1, 2, 1, 16], &[0x53.into()])),
        ("weight_scales", tensor(U8, &[1, 2, 1], &[127.0, 129.0])),
    ];
    let int8 = [
        ("weight", tensor(I8, &[2, 1], &[-127.0])),
        ("SCB", tensor(F32, &[2], &[1.0, 3.0])),
        ("weight_format", tensor(U8, &[], &[0.0])),
    ];
    let mlx = [
        ("weight", tensor(U32, &[1, 3], &[0o321.into()])),
        ("scales", tensor(F16, &[1, 1], &[2.0])),
        ("biases", tensor(F16, &[1, 1], &[-1.0])),
    ];
    let onnx = [
        ("weight_quantized", tensor(U8, &[2, 2], &[10.0])),
        ("weight_scale", tensor(F32, &[2], &[1.0, 2.0])),
        ("weight_zero_point", tensor(U8, &[2], &[9.0, 12.0])),
    ];
    let (names, onnx) = (onnx.clone().map(|(name, _)| name), checkpoint(Value::Null, onnx));
    let n_bits = [("weight_Q4", tensor(U8, &[2, 1, 2], &[0xa9.into()])), ("s", tensor(F32, &[2], &[1.0, 3.0]))];
    let n_bits = checkpoint(Value::Null, n_bits).read_by(
        "MatMulNBits",
        &["x", "weight_Q4", "s"],
        &[("K", 3), ("N", 2), ("block_size", 4)],
    );
    vec![
        (gptq(), "gptq4", &[8, 8], vec![-1.0, 0.0, 1.0, 2.0, 1.5, 2.0, 2.5, 3.0, -2.0]),
        (gptq().stating("checkpoint_format", "gptq_v2"), "gptq4", &[8, 8], vec![0.0, 1.0, 2.0, 3.0, 2.0]),
        (gptq().with("g_idx", words(&[8], &[1, 0])), "gptq4", &[8, 8], vec![-0.5, 0.0, 0.5, 2.0, 1.5, 4.0]),
        (gptq_of_3_bits(), "gptq3", &[32, 32], [&[0.0; 10][..], &[5.0], &[0.0; 10], &[6.0, 0.0]].concat()),
        (checkpoint(Value::Null, awq), "awq4", &[8, 2], vec![0.0, 0.0, 0.0, -2.0, 4.0, 0.0, 6.0]),
        (
            checkpoint(json!({ "quant_method": "awq", "version": "GEMV", "group_size": 4 }), awq_gemv),
            "awq4",
            &[1, 8],
            vec![-1.0, 0.0, 1.0, 2.0, 4.0, 6.0],
        ),
        (checkpoint(four_bits, compressed), "int4", &[2, 3], vec![1.0, 2.0, 3.0, -2.0, 0.0, 2.0]),
        (by_column, "int4", &[2, 3], vec![0.0, 5.0, 2.0]),
        (fp8_blocks(), "fp8", &[2, 4], vec![3.0, 3.0, 3.0, 6.0, 3.0]),
        (nv.clone().with("weight_global_scale", two.clone()), "nvfp4", &[1, 16], vec![1.0, -12.0]),
        (nv.with("weight_scale_2", two), "nvfp4", &[1, 16], vec![4.0, -48.0]),
        (checkpoint(Value::Null, mx), "mxfp4", &[1, 32, 2], vec![1.5, 6.0, 3.0, 12.0]),
        (nf4(), "nf4", &[2, 3], vec![-1.0, -2.0, -3.0, -4.0, -50.0, -60.0]),
        (checkpoint(Value::Null, int8), "int8", &[2, 1], vec![-1.0, -3.0]),
        (checkpoint(json!({ "bits": 3, "group_size": 32 }), mlx), "mlx3", &[1, 32], vec![1.0, 3.0, 5.0, -1.0]),
        (onnx.clone().read_by("DequantizeLinear", &names, &[("axis", 0)]), "int8", &[2, 2], vec![1.0, 1.0, -4.0, -4.0]),
        (onnx.read_by("MatMulInteger", &["x", names[0]], &[]), "int8", &[2, 2], vec![1.0, -4.0, 1.0, -4.0]),
        (n_bits, "int4", &[3, 2], vec![1.0, 3.0, 2.0, 6.0, 1.0, 3.0]),
    ]
}

#[test]
fn each_scheme_gives_its_weight() {
    for (number, (checkpoint, scheme, shape, first)) in examples().into_iter().enumerate() {
        let weight = checkpoint.weight();
        let found = (weight.storage().packing().unwrap().name, weight.shape(), &values(&weight)[..first.len()]);
        assert_eq!(found, (scheme, shape, &first[..]), "example {number}");
    }
}

#[test]
fn a_pytorch_layer_gets_the_names_of_a_plain_one() {
    let parts = [
        ("int_repr", tensor(I8, &[2, 2], &[5.0])),
        ("q_scale", tensor(F64, &[2], &[1.0, 2.0])),
        ("q_zero_point", tensor(I64, &[2], &[1.0])),
    ];
    let parts = parts.map(|(name, part)| (name.into(), Entry::Tensor(part)));
    let weight = Entry::named(parts.into_iter().chain([("q_axis".into(), Entry::Scalar(Scalar::Int(1)))])).unwrap();
    let plain = Entry::Tensor(tensor(F32, &[], &[1.0]));
    let packed = Entry::Tuple(vec![weight, plain.clone()]);
    let mut root =
        Entry::named([("l.scale".into(), plain), ("l._packed_params._packed_params".into(), packed)]).unwrap();
    let report = dequantize(&mut root, &Surroundings::default()).unwrap();
    let leaves =
        root.leaves().into_iter().map(|(name, entry)| (name, values(entry.as_tensor().unwrap()))).collect_vec();
    assert_eq!(leaves, [("l.weight".into(), vec![4.0, 8.0, 4.0, 8.0]), ("l.bias".into(), vec![1.0])]);
    assert_eq!(report.spare[0].0, "l.scale");
}

#[test]
fn what_is_not_understood_stays_as_it_is() {
    gptq().stating("quant_method", "spqr").assert_left_as_stored("\"spqr\"");
    gptq().stating("quant_method", "aqlm").without("qweight").assert_left_as_stored("\"aqlm\"");
    gptq().stating("checkpoint_format", "marlin").assert_left_as_stored("\"marlin\"");
    gptq().without("qzeros").assert_left_as_stored("\"l.qzeros\" is missing");
    gptq().with("scales", tensor(F16, &[3, 8], &[1.0])).assert_left_as_stored("\"l.scales\" is f16 [3, 8]");
    gptq().with("weight", tensor(F16, &[1], &[1.0])).assert_left_as_stored("\"l.weight\" is taken");
    gptq().with("qweight", words(&[2, 8], &[0])).with("g_idx", words(&[8], &[0])).assert_left_as_stored("l.g_idx");
    // Two blocks of 3, or one of 4 and a short one.
    let unstated = Checkpoint { settings: Value::Null, ..fp8_blocks() };
    unstated.with("weight", tensor(F8E4M3FN, &[2, 6], &[1.0])).assert_left_as_stored("does not fit");
}

#[test]
fn a_scale_beside_plain_floats_is_no_quantisation() {
    let (root, report) = fp8_blocks().with("weight", tensor(F32, &[2, 4], &[1.0])).dequantized();
    assert_eq!((root.leaves().len(), report.notes.len()), (2, 0));
}

#[test]
fn a_guess_is_noted_and_damage_is_an_error() {
    assert!(Checkpoint { settings: Value::Null, ..gptq() }.dequantized().1.notes[0].contains("first format"));
    let beyond = gptq().with("g_idx", words(&[8], &[0, 2])).weight();
    assert!(beyond.to_bytes().unwrap_err().message().contains("names group 2, and there are 2"));
}

#[test]
fn a_weight_does_not_follow_a_write_to_its_parts() {
    let checkpoint = gptq();
    let weight = checkpoint.weight();
    checkpoint.tensors[2].1.storage().bump_version();
    assert!(weight.to_bytes().unwrap_err().message().contains("\"l.scales\" was written to"));
}

#[test]
fn the_error_of_integer_codes_follows_from_their_scales() {
    let parts = [("weight", tensor(I8, &[8, 4], &[10.0, -10.0])), ("weight_scale", tensor(F32, &[], &[0.25]))];
    let error = |tensor: &Tensor| normal_error(tensor, &TaskHandle::default()).unwrap();
    assert!((error(&checkpoint(Value::Null, parts).weight()).unwrap() - 0.1 / 12f64.sqrt()).abs() < 1e-9);
    assert_eq!([error(&nf4().weight()), error(&tensor(F32, &[1], &[1.0]))], [Some(0.095), None]);
}

#[test]
fn a_derivation_names_the_bits_and_the_numbers() {
    let made = derivation(&gptq().weight(), &[1, 2]).unwrap().unwrap();
    let slots = made.code.words[0].iter().map(|slot| (slot.nth, slot.bits, slot.is_own)).collect_vec();
    assert_eq!(
        (&made.code.index[..], &slots[4..6], made.value),
        (&[0, 1][..], &[(3, 3, false), (2, 2, true)][..], 0.0)
    );
    let (Op::Subtract, 2.0, Some(zero)) = &made.steps[0] else { panic!("the zero point comes first") };
    assert_eq!((&*zero.name, &zero.code, zero.shared_by), ("l.qzeros", &Some((1, Meaning::Plus(1.0))), 4));

    let spanning = derivation(&gptq_of_3_bits().weight(), &[0, 10]).unwrap().unwrap().code;
    let own = spanning.words.iter().flatten().filter(|slot| slot.is_own).map(|slot| (slot.lowest_bit, slot.width));
    assert_eq!((own.collect_vec(), spanning.code.unwrap().0), (vec![(30, 2), (0, 1)], 5));
    let nested = derivation(&nf4().weight(), &[1, 1]).unwrap().unwrap().steps.remove(0).2.unwrap();
    assert_eq!(nested.inner.unwrap().value, 10.0);
}
