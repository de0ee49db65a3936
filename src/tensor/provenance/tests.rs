use itertools::Itertools;

use crate::backend::TaskHandle;
use crate::eval::testing::run;

/// In an `arange`, an element's value is its first address.
#[test]
fn every_kind_of_copy_is_traced_to_the_first_address() {
    for code in [
        "x[:, ::2].transpose(1, 2).reshape(2, 8)",
        "x.numpy().reshape(6, 4, order='F')",
        "x.flip(0, 2).roll(1, 1).double().mT.contiguous()",
        "cat([x[1], x[0].T.reshape(3, 4)], 1).to('sim:0').T.flatten()",
        "stack([x[0], x[1]], -1).repeat(2, 1, 2)",
        "x[[1, 0, 1], :, [3, 3, 0]]",
        "x[x % 5 == 0]",
        "x.gather(2, x % 3)",
        "F.pad(x.float(), (2, 1), mode='reflect')",
        "F.pixel_shuffle(x.view(1, 4, 2, 3), 2)",
        "rearrange(x, 'a b (c d) -> (d b) (c a)', d=2)",
        "x.repeat_interleave(2, 1)",
        "where(x >= 0, x, 0)",
        "x.mT.contiguous().view(torch.int32).clone().view(torch.int64) * 1",
    ] {
        let value = run(&format!("x = arange(24).view(2, 3, 4); {code}"));
        let y = value.as_array().unwrap();
        let origins =
            y.layout().positions().map(|at| y.location(at).trail().last().unwrap().position() as f64).collect_vec();
        let values = y.values(&TaskHandle::default()).unwrap().into_iter().map(|value| value.to_f64());
        assert_eq!(origins, values.collect_vec(), "{code}");
    }
}

#[test]
fn a_sum_and_a_product_are_traced_to_all_their_terms() {
    let terms = |code: &str, position| {
        let value = run(&format!("x = arange(12.).view(3, 4); {code}"));
        let ancestors = value.as_array().unwrap().location(position).ancestors(|_| false, 99).unwrap();
        let first = ancestors.iter().map(|location| location.key().0).min().unwrap();
        ancestors.iter().filter(|it| it.key().0 == first).map(|it| it.position()).sorted().collect_vec()
    };
    assert_eq!(terms("x.sum(0)", 1), [1, 5, 9]);
    assert_eq!(terms("x[:2, :2] @ x[1:, 2:]", 1), [0, 1, 7, 11]);
    assert_eq!(terms("x[:, :1] + x[2]", 6), [4, 10]);
}
