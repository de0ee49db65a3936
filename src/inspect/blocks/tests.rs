use super::*;
use crate::eval::testing::run;

fn of(code: &str, size: [usize; 2]) -> Blocks {
    blocks(&run(code).as_array().unwrap(), size, &TaskHandle::default()).unwrap()
}

#[test]
fn blocks_are_means_across_tiles_and_at_ragged_edges() {
    let found = of("arange(500 * 300).view(500, 300).T", [200, 300]);
    let mean = |rows: f64, columns: f64| rows + 300.0 * columns;
    assert_eq!(found.values, [mean(99.5, 149.5), mean(99.5, 399.5), mean(249.5, 149.5), mean(249.5, 399.5)]);
}

#[test]
fn values_that_cancel_give_their_size_and_no_nan_is_lost() {
    let found = of("tensor([[3., -3.1, 4.1, -4, inf, -inf, 0, nan]])", [1, 2]);
    assert!(found.is_rms && (found.values[0] - 3.05).abs() < 0.01 && (found.values[1] - 4.05).abs() < 0.01);
    assert!(found.values[2].is_infinite() && found.values[3].is_nan());
}
