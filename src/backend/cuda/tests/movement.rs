//! Copies, gathers and transfers.

use itertools::{Itertools, iproduct};

use super::array::{Array, GPU, check, dense, layouts};
use crate::backend::{self, Device, Kernel, Operand, Pinning, Storage, TaskHandle, Wait};
use crate::dtype::{DType, Scalar};
use crate::layout::Layout;

const WIDTHS: [DType; 5] = [DType::U8, DType::F16, DType::F32, DType::I64, DType::C128];

fn check_copy(dtype: DType, out: &Layout, input: &Layout) {
    check(Kernel::Copy, (dtype, out), &[&Array::noise(dtype, input, 1)], 0.0);
}

#[test]
#[ignore = "needs a GPU"]
fn transposes() {
    let cases: [(&[usize], &[usize]); 6] = [
        (&[70, 131], &[1, 0]),
        (&[2, 3, 1500], &[0, 2, 1]),
        (&[2, 1500, 3], &[0, 2, 1]),
        (&[17, 2, 300], &[2, 1, 0]),
        (&[40, 33, 2], &[1, 0, 2]),
        (&[2, 700], &[1, 0]),
    ];
    for (dtype, (shape, order)) in iproduct!(WIDTHS, cases) {
        let input = dense(shape).permute(order);
        check_copy(dtype, &dense(input.shape()), &input);
        check_copy(dtype, &layouts(input.shape())[3], &input.flip(0).flip(1));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn transposes_of_whole_vectors() {
    let channels = [2, 3, 4].into_iter().flat_map(|channels| [[2, channels, 2200], [2, 2200, channels]]);
    let shapes = channels.chain([[2, 136, 152], [1, 16, 1000], [1, 1000, 16]]);
    for (dtype, shape) in iproduct!([DType::U8, DType::F16, DType::F32], shapes) {
        let input = dense(&shape).permute(&[0, 2, 1]);
        let out = dense(input.shape());
        check_copy(dtype, &out, &input);
        check_copy(dtype, &out, &input.flip(2));
        check_copy(dtype, &out.flip(1), &input.flip(0));
        // Each of these spoils the alignment of some vectors, in one way.
        for (batch, row, offset) in [(1, 0, 0), (0, 1, 0), (0, 0, 2)] {
            let skewed = |[_, rows, columns]: [usize; 3]| {
                let pitch = columns as isize + row;
                let plane = (rows * pitch as usize).next_multiple_of(8) as isize + batch;
                Layout::new(&[shape[0], rows, columns], &[plane, pitch, 1], offset).unwrap()
            };
            check_copy(dtype, &out, &skewed(shape).permute(&[0, 2, 1]));
            check_copy(dtype, &skewed([shape[0], shape[2], shape[1]]), &input);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn transposes_of_words_at_every_alignment() {
    let sizes = [[25, 27], [124, 125], [125, 62], [127, 63], [129, 24], [251, 130]];
    for (dtype, [rows, columns], skew) in iproduct!([DType::U8, DType::F16], sizes, 0..4) {
        let padded = |lines: usize, length: usize, gap, offset| {
            let pitch = (length + gap) as isize;
            Layout::new(&[lines, length], &[pitch, 1], offset as isize).unwrap()
        };
        let input = padded(rows, columns, skew / 2, skew).permute(&[1, 0]);
        let out = padded(columns, rows, skew % 2, 3 - skew);
        check_copy(dtype, &if skew == 3 { out.flip(0) } else { out }, &if skew == 2 { input.flip(1) } else { input });
    }
}

#[test]
#[ignore = "needs a GPU"]
fn copies_between_any_strides() {
    let shape = [5, 7, 48];
    let repeated = [dense(&[]), dense(&[48]), dense(&[7, 1])].map(|small| small.broadcast_to(&shape).unwrap());
    let padded = [(64, 0), (64, 1), (50, 16)]
        .map(|(pitch, offset)| Layout::new(&shape, &[7 * pitch, pitch, 1], offset).unwrap());
    for dtype in WIDTHS {
        for (out, input) in
            iproduct!(layouts(&shape).iter().chain(&padded), [&layouts(&shape)[..], &repeated, &padded].concat())
        {
            check_copy(dtype, out, &input);
        }
        check_copy(dtype, &dense(&[]), &dense(&[]));
        check_copy(dtype, &dense(&[2; 12]), &layouts(&[2; 12])[1]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gathers_and_scatters() {
    let offsets = Array::of(
        DType::I64,
        &dense(&[40, 1]).broadcast_to(&[40, 30]).unwrap(),
        (0..40).map(|n| Scalar::Int(n * 7 % 40 * 30 - 600)),
    );
    let middle_row = Layout::new(&[40, 30], &[0, 1], 600).unwrap();
    for dtype in WIDTHS {
        let table = Array { layout: middle_row.clone(), ..Array::noise(dtype, &dense(&[40, 30]), 1) };
        check(Kernel::Gather, (dtype, &layouts(&[40, 30])[1]), &[&table, &offsets], 0.0);
        let rows = Array::noise(dtype, &layouts(&[40, 30])[2], 2);
        let last_row = Layout::new(&[40, 30], &[0, 1], 1170).unwrap();
        let upwards = Array::of(DType::I64, &offsets.layout, (0..40).map(|n| Scalar::Int(n * 7 % 40 * -30)));
        check(Kernel::Scatter, (dtype, &last_row), &[&rows, &upwards], 0.0);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn positions_past_32_bits() {
    let (task, dtype) = (TaskHandle::default(), DType::U8);
    let storage = &Storage::for_overwrite(GPU, (1 << 32) + (1 << 28)).unwrap();
    for strides in [[1 << 26, 1], [1, 1 << 26]] {
        let far = Operand { storage, dtype, layout: &Layout::new(&[67, 67], &strides, 5).unwrap() };
        let (near, mut back) = (Array::noise(dtype, &dense(&[67, 67]), 1), vec![0; 67 * 67]);
        backend::transfer(far, near.operand(), Wait::UntilDone, &task).unwrap();
        backend::fetch(far, &mut back, &task).unwrap();
        assert_eq!(back, near.bytes());
        // One element is read by the driver, with no kernel that could repeat a mistake.
        let last = Layout::new(&[], &[], far.layout.position(&[66, 66])).unwrap();
        backend::fetch(Operand { layout: &last, ..far }, &mut back[..1], &task).unwrap();
        assert_eq!(back[0], back[67 * 67 - 1]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn transfers_between_any_layouts_and_places() {
    let (task, dtype, shape) = (TaskHandle::default(), DType::I16, [6, 10]);
    let last_gpu = Device::Cuda(backend::gpu_count().unwrap() - 1);
    let places = [Some(Device::Cpu), None, Some(Device::Sim(0)), Some(GPU), Some(last_gpu)];
    let put = |array: &Array, place: Option<Device>| match place {
        Some(device) => array.on(device),
        None => array.copied_to(Storage::pinned(array.storage.len()).unwrap()),
    };
    let inputs = layouts(&shape).into_iter().chain([dense(&[10]).broadcast_to(&shape).unwrap()]).collect_vec();
    for (out, input) in iproduct!(layouts(&shape), inputs) {
        let (out, input) = (Array::noise(dtype, &out, 1), Array::noise(dtype, &input, 2));
        let want = out.on(Device::Cpu);
        backend::run(Kernel::Copy, want.operand(), &[input.operand()], &task).unwrap();
        for (to, from, wait) in iproduct!(places, places, [Wait::UntilDone, Wait::NonBlocking]) {
            let got = put(&out, to);
            // The source is dropped at once, perhaps with the copy still waiting.
            backend::transfer(got.operand(), put(&input, from).operand(), wait, &task).unwrap();
            assert_eq!(got.bytes(), want.bytes(), "{from:?} {:?} to {to:?} {:?}", input.layout, out.layout);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_write_to_pinned_memory_waits_for_its_upload() {
    let (task, values) = (TaskHandle::default(), Array::noise(DType::U8, &dense(&[1 << 20]), 1));
    let pinned = values.copied_to(Storage::pinned(1 << 20).unwrap());
    assert_eq!(pinned.storage.pinning(), Pinning::Pinned);
    let target = Array { storage: Storage::zeroed(GPU, 1 << 20).unwrap(), ..values.on(Device::Cpu) };
    assert!(target.bytes().iter().all(|&byte| byte == 0));
    backend::transfer(target.operand(), pinned.operand(), Wait::NonBlocking, &task).unwrap();
    pinned.storage.write(&task).unwrap().fill(0);
    assert!(target.bytes() == values.bytes());
}

#[test]
#[ignore = "needs a GPU"]
fn a_refused_allocation_leaves_the_gpu_working() {
    let values = Array::noise(DType::U8, &dense(&[100]), 1);
    let kept = values.on(GPU);
    let refusal = Storage::for_overwrite(GPU, 1 << 42).err().unwrap();
    assert_eq!(refusal.message(), "cuda:0 is out of memory: it cannot hold 4.0 TiB more");
    assert_eq!(kept.bytes(), values.bytes());
}
