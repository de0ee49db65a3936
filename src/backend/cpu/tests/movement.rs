//! Copies, joins, gathers and scatters.

use itertools::Itertools;
use rand::RngExt;

use super::{Array, Dice, check, every_cpu, reference};
use crate::backend::cpu::isa::Isa;
use crate::backend::cpu::memory::{Scratch, Shared};
use crate::backend::cpu::mover::{Axis, Mover, finish_streaming};
use crate::backend::cpu::{Target, join, run};
use crate::backend::{Kernel, TaskHandle};
use crate::dtype::DType::{self, *};
use crate::dtype::Scalar;
use crate::error::ErrorKind;
use crate::layout::Layout;

const WIDTHS: [DType; 5] = [U8, I16, I32, I64, C128];

#[test]
fn copies_between_random_layouts() {
    let mut dice = Dice::new(1);
    for _ in 0..600 {
        let (dtype, shape) = (dice.pick(&WIDTHS), dice.shape(12_000));
        check(Kernel::Copy, &dice.output(dtype, &shape), &[&dice.input(dtype, &shape)], 0.0);
    }
}

#[test]
fn transposes_and_channel_patterns_of_every_width_with_ragged_edges() {
    let mut dice = Dice::new(2);
    for (dtype, short) in WIDTHS.into_iter().cartesian_product([2, 3, 4, 5, 9, 17, 35, 67]) {
        let (pixels, planes) = (Layout::contiguous(&[203, short]).unwrap(), Layout::contiguous(&[short, 203]).unwrap());
        let stepped = Layout::new(&[301], &[short as isize], 0).unwrap();
        let repeated = Layout::new(&[203, short], &[1, 0], 0).unwrap();
        let turned = [pixels.permute(&[1, 0]), planes.permute(&[1, 0]), pixels.flip(1).permute(&[1, 0])];
        for layout in turned.into_iter().chain([pixels.flip(1), pixels.flip(0), planes.flip(1), stepped, repeated]) {
            let out = dice.array(dtype, Layout::contiguous(layout.shape()).unwrap());
            check(Kernel::Copy, &out, &[&dice.array(dtype, layout)], 0.0);
        }
    }
}

#[test]
fn pictures_with_pixels_of_any_size_are_transposed_and_nothing_beside_them_is_written() {
    let mut dice = Dice::new(11);
    for (pixel, [height, width]) in [3, 5, 8, 12, 16, 17, 33, 63].into_iter().cartesian_product([[17, 40], [41, 24]]) {
        let picture = Layout::contiguous(&[height, width, pixel]).unwrap();
        let padded = Layout::new(&[width, height, pixel], &[((height + 1) * pixel) as isize, pixel as isize, 1], 0);
        let out = dice.array(U8, padded.unwrap());
        for input in [picture.flip(0), picture.flip(1), picture] {
            check(Kernel::Copy, &out, &[&dice.array(U8, input.permute(&[1, 0, 2]))], 0.0);
        }
    }
}

#[test]
fn a_copy_of_many_tiles_is_shared_among_threads() {
    let mut dice = Dice::new(3);
    for (dtype, shape) in [(I64, [3, 261, 259]), (I32, [2, 331, 407])] {
        let layout = Layout::contiguous(&shape).unwrap().permute(&[0, 2, 1]);
        let out = dice.array(dtype, Layout::contiguous(layout.shape()).unwrap());
        check(Kernel::Copy, &out, &[&dice.array(dtype, layout)], 0.0);
    }
}

#[test]
fn streaming_writes_exactly_its_run_at_any_alignment() {
    let input = (0..1100).map(|at| (at % 251) as u8 + 1).collect_vec();
    for ((isa, start), len) in Isa::available().cartesian_product(0..64).cartesian_product([64, 256, 511, 577, 1100]) {
        let mover = Mover::new(isa, [Axis { size: len, to: 1, from: 1 }].into_iter(), 1, true);
        let mut out = vec![0; start + len + 64];
        // SAFETY: no other thread has `out`.
        unsafe { mover.run(Shared::new(&mut out), start as isize, &input, 0, &mut Scratch::default()) };
        finish_streaming();
        assert_eq!(out, [&vec![0; start], &input[..len], &[0; 64]].concat());
    }
}

#[test]
fn a_join_equals_a_copy_of_each_part() {
    let mut dice = Dice::new(4);
    for _ in 0..150 {
        let (dtype, mut shape) = (dice.pick(&WIDTHS), dice.shape(3000));
        let axis = dice.0.random_range(0..shape.len());
        let lengths = (0..dice.pick(&[1, 2, 3, 4])).map(|_| dice.pick(&[0, 1, 1, 1, 2, shape[axis]])).collect_vec();
        shape[axis] = lengths.iter().sum();
        let (out, mut start) = (dice.array(dtype, Layout::contiguous(&shape).unwrap()), 0);
        let window = |&length| {
            start += length;
            out.layout.slice(axis, start - length, length, 1).unwrap()
        };
        let windows = lengths.iter().map(window).collect_vec();
        let parts = windows.iter().map(|window| dice.output(dtype, window.shape())).collect_vec();
        let (sources, mut expected) = (parts.iter().map(Array::source).collect_vec(), out.clone());
        for (layout, &source) in windows.iter().zip(&sources) {
            reference::run(Kernel::Copy, Target { layout, ..expected.target() }, &[source]).unwrap();
        }
        for cpu in every_cpu(&TaskHandle::default()) {
            let (mut actual, isa) = (out.clone(), cpu.isa);
            join::join(cpu, actual.target(), axis, &windows, &sources).unwrap();
            assert!(actual.memory == expected.memory, "{isa:?} {dtype} {shape:?} along {axis}");
        }
    }
}

#[test]
fn gathers_and_scatters_follow_their_jumps_and_the_later_write_wins() {
    let mut dice = Dice::new(5);
    for _ in 0..100 {
        let (dtype, shape) = (dice.pick(&WIDTHS), dice.shape(6000));
        let axis = dice.0.random_range(0..shape.len());
        let mut table = dice.output(dtype, &shape);
        let (mut strides, mut picked) = (table.layout.strides().to_vec(), shape.clone());
        let stride = std::mem::take(&mut strides[axis]);
        table.layout = Layout::new(&shape, &strides, table.layout.offset()).unwrap();
        if dice.0.random() {
            picked[axis + 1..].fill(1);
        }
        let mut offsets = dice
            .input(I64, &picked)
            .filled(|| Scalar::Int(dice.0.random_range(0..shape[axis]) as i128 * stride as i128));
        offsets.layout = offsets.layout.broadcast_to(&shape).unwrap();
        let values = dice.output(dtype, &shape);
        check(Kernel::Gather, &values, &[&table, &offsets], 0.0);
        check(Kernel::Scatter, &table, &[&values, &offsets], 0.0);
    }
}

#[test]
fn endless_work_stops_when_interrupted() {
    use crate::backend::{Lane, MapOp, ReduceOp};
    let mut dice = Dice::new(6);
    let mut endless = |shape: &[usize]| dice.array(F32, Layout::new(shape, &vec![0; shape.len()], 0).unwrap());
    let (line, one, wide, tall) = (endless(&[1 << 50]), endless(&[]), endless(&[1, 1 << 50]), endless(&[1 << 50, 1]));
    let cases = [
        (Kernel::Copy, line.clone(), vec![&line]),
        (Kernel::Map(MapOp::Cast, Lane::F32), line.clone(), vec![&line]),
        (Kernel::Scan(ReduceOp::Sum, Lane::F32), line.clone(), vec![&line]),
        (Kernel::Reduce(ReduceOp::Sum, Lane::F32), one, vec![&line]),
        (Kernel::Matmul(Lane::F32), endless(&[1, 1]), vec![&wide, &tall]),
    ];
    for (kernel, mut out, inputs) in cases {
        let (task, sources) = (TaskHandle::default(), inputs.into_iter().map(Array::source).collect_vec());
        let result = std::thread::scope(|scope| {
            let running = scope.spawn(|| run(kernel, out.target(), &sources, &task));
            std::thread::sleep(std::time::Duration::from_millis(20));
            task.cancel();
            running.join().unwrap()
        });
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Interrupted, "{kernel:?}");
    }
}
