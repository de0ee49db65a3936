//! Products of matrices and vectors, under each of their names.

use itertools::Itertools;

use crate::backend::Binary::Mul;
use crate::backend::Unary::Conj;
use crate::dtype::{Family, Scalar};
use crate::error::{Result, bail, error};
use crate::eval::arithmetic::{Math, term};
use crate::eval::builtins::Effect::{Computes, ViewsOrCopies};
use crate::eval::builtins::{Builtin, row};
use crate::eval::call::Call;
use crate::eval::{Rules, Value, convert};
use crate::layout::row_major;
use crate::tensor::Tensor;

const PAIR: &str = "x|input|a, other|b|mat2|vec|vec2|tensor, *, out=None";

#[rustfmt::skip]
pub const ROWS: &[Builtin] = &[
    row! { spellings: "*.matmul Tensor.matmul", signature: PAIR, effect: Computes,
        summary: "x @ other: leading axes broadcast, and a vector is a row or a column.",
        example: "torch.matmul(torch.ones(5, 2, 3), torch.ones(3, 4))",
        run: |call| product(call, |math, a, b| math.matmul(a, b)) },
    row! { spellings: "torch.mm Tensor.mm", signature: PAIR, effect: Computes,
        summary: "The product of two matrices, without broadcasting.",
        example: "torch.mm(torch.ones(2, 3), torch.ones(3, 4))", run: |call| strict_product(call, MATRICES) },
    row! { spellings: "torch.bmm Tensor.bmm", signature: PAIR, effect: Computes,
        summary: "The product of two stacks of matrices, without broadcasting.",
        example: "torch.bmm(torch.ones(5, 2, 3), torch.ones(5, 3, 4))", run: |call| strict_product(call, STACKS) },
    row! { spellings: "torch.mv Tensor.mv", signature: PAIR, effect: Computes,
        summary: "The product of a matrix and a vector, without broadcasting.",
        example: "torch.mv(torch.eye(2, 3), torch.arange(3.0))", run: |call| strict_product(call, MATRIX_AND_VECTOR) },
    row! { spellings: "torch.dot Tensor.dot", signature: PAIR, effect: Computes,
        summary: "The product of two vectors, without broadcasting.",
        example: "torch.dot(torch.arange(3), torch.arange(3))", run: |call| strict_product(call, VECTORS) },
    row! { spellings: "torch.addmm Tensor.addmm", signature: "x|input, a|mat1, b|mat2, *, beta=1, alpha=1",
        effect: Computes,
        summary: "beta·x + alpha·(a @ b), for matrices.",
        example: "torch.addmm(torch.ones(4), torch.ones(2, 3), torch.ones(3, 4))",
        run: |call| add_product(call, MATRICES) },
    row! { spellings: "torch.baddbmm Tensor.baddbmm", signature: "x|input, a|batch1, b|batch2, *, beta=1, alpha=1",
        effect: Computes,
        summary: "beta·x + alpha·(a @ b), for stacks of matrices.",
        example: "torch.baddbmm(torch.ones(4), torch.ones(2, 1, 3), torch.ones(2, 3, 4), alpha=2)",
        run: |call| add_product(call, STACKS) },
    row! { spellings: "np.dot ndarray.dot", signature: PAIR, effect: Computes,
        summary: "Sums over the last axis of x and the last but one of other.",
        example: "np.dot(np.ones((2, 3)), np.ones((3, 4)))",
        run: |call| product(call, |math, a, b| over_last(math, a, b, b.rank().saturating_sub(2))) },
    row! { spellings: "*.inner Tensor.inner", signature: PAIR, effect: Computes,
        summary: "Sums over the last axis of each.",
        example: "np.inner([1, 2], [3, 4])",
        run: |call| product(call, |math, a, b| over_last(math, a, b, b.rank().saturating_sub(1))) },
    row! { spellings: "*.vdot Tensor.vdot", signature: PAIR, effect: Computes,
        summary: "The dot product with x conjugated; NumPy flattens both.",
        example: "np.vdot([1j, 2], [1j, 2])", run: |call| product(call, |math, a, b| {
        let (a, b) = (as_vector(math, a)?, as_vector(math, b)?);
        let a = if a.dtype().family() == Family::Complex { math.unary(Conj, &a)? } else { a };
        math.matmul(&a, &b)
    }) },
    row! { spellings: "*.outer Tensor.outer torch.ger", signature: PAIR, effect: Computes,
        summary: "Each element of one vector times each of another; NumPy flattens both.",
        example: "torch.outer(torch.arange(3), torch.arange(4))", run: |call| product(call, |math, a, b| {
        let (column, row) = (as_vector(math, a)?.unsqueeze(1)?, as_vector(math, b)?);
        math.binary(Mul, column, row)
    }) },
    row! { spellings: "*.kron Tensor.kron", signature: PAIR, effect: Computes,
        summary: "The Kronecker product: a block of other for each element of x.",
        example: "torch.kron(torch.eye(2), torch.ones(2, 2))", run: |call| product(call, kronecker) },
    row! { spellings: "*.tensordot", signature: "x|a, other|b, dims|axes=2", effect: Computes,
        summary: "Sums over pairs of axes: two lists, or the last n of x and the first n of other.",
        example: "torch.tensordot(torch.ones(2, 3, 4), torch.ones(3, 4, 5))", run: tensordot },
    row! { spellings: "*.einsum", signature: "equation|subscripts, *operands, optimize=False", effect: ViewsOrCopies,
        summary: "Multiplies along shared letters and sums those that the result lacks; a view where it only reorders one tensor.",
        example: "torch.einsum(\"bqd,bkd->bqk\", torch.ones(2, 3, 8), torch.ones(2, 4, 8))", run: einsum },
];

fn product(call: &mut Call, multiply: impl FnOnce(&mut Math, &Tensor, &Tensor) -> Result<Tensor>) -> Result<Value> {
    let (a, b) = (call.tensor("x")?, call.tensor("other")?);
    let result = call.math().fused(|math| multiply(math, &a, &b))?;
    call.returns_via_out(result)
}

/// The ranks that a product without broadcasting takes, and how to say so.
type Factors = ([usize; 2], &'static str);

const MATRICES: Factors = ([2, 2], "two matrices");
const STACKS: Factors = ([3, 3], "two stacks of as many matrices");
const MATRIX_AND_VECTOR: Factors = ([2, 1], "a matrix and a vector");
const VECTORS: Factors = ([1, 1], "two vectors");

fn check_factors(name: &str, (ranks, takes): Factors, a: &Tensor, b: &Tensor) -> Result<()> {
    if [a.rank(), b.rank()] != ranks || (a.rank() == 3 && a.shape()[0] != b.shape()[0]) {
        return Err(
            error!("{name} takes {takes}, not {} and {}", a.summary(), b.summary()).with_fix("a @ b broadcasts")
        );
    }
    Ok(())
}

fn strict_product(call: &mut Call, factors: Factors) -> Result<Value> {
    let name = call.name;
    product(call, |math, a, b| check_factors(name, factors, a, b).and_then(|()| math.matmul(a, b)))
}

fn add_product(call: &mut Call, factors: Factors) -> Result<Value> {
    let (x, a, b) = (call.tensor("x")?, call.tensor("a")?, call.tensor("b")?);
    check_factors(call.name, factors, &a, &b)?;
    let (beta, alpha) = (call.get::<Scalar>("beta")?, call.get::<Scalar>("alpha")?);
    let result = call.math().fused(|math| {
        math.of_one_dtype(&x, &a)?;
        let product = math.matmul(&a, &b)?;
        let x = x.broadcast_to(product.shape())?;
        let scaled = term(product) * alpha;
        // With beta=0 x is not read, so that it may hold anything.
        math.evaluate(if beta.is_nonzero() { scaled + term(x) * beta } else { scaled })
    })?;
    call.returns(result)
}

fn over_last(math: &mut Math, a: &Tensor, b: &Tensor, axis_of_b: usize) -> Result<Tensor> {
    match a.rank().checked_sub(1).filter(|_| b.rank() > 0) {
        Some(last) => math.contract(a, b, &[last], &[axis_of_b]),
        None => math.binary(Mul, a, b),
    }
}

fn as_vector(math: &mut Math, x: &Tensor) -> Result<Tensor> {
    if math.is_torch() && x.rank() != 1 {
        return Err(error!("PyTorch needs a vector here, not {}", x.summary()).with_fix("flatten it first"));
    }
    x.reshape(math.context, &[x.count()], math.rules.reshape())
}

fn kronecker(math: &mut Math, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let rank = a.rank().max(b.rank());
    let spread = |x: &Tensor, gap: usize| {
        let x = (x.rank()..rank).try_fold(x.clone(), |x, _| x.unsqueeze(0))?;
        (0..rank).try_fold(x, |x, axis| x.unsqueeze(2 * axis + gap))
    };
    let blocks = math.binary(Mul, spread(a, 1)?, spread(b, 0)?)?;
    let shape = blocks.shape().chunks(2).map(|pair| pair[0] * pair[1]).collect_vec();
    blocks.reshape(math.context, &shape, math.rules.reshape())
}

fn tensordot(call: &mut Call) -> Result<Value> {
    let (a, b) = (call.tensor("x")?, call.tensor("other")?);
    let (of_a, of_b) = match &call.get::<Value>("dims")?.parts()[..] {
        [of_a, of_b] => {
            (convert::axes(call.context, of_a, &a, a.rank())?, convert::axes(call.context, of_b, &b, b.rank())?)
        }
        _ => match call.get::<usize>("dims")? {
            count if count <= a.rank().min(b.rank()) => ((a.rank() - count..a.rank()).collect(), row_major(count)),
            count => bail!("{} and {} do not both have {count} axes", a.summary(), b.summary()),
        },
    };
    product(call, |math, a, b| math.contract(a, b, &of_a, &of_b))
}

fn einsum(call: &mut Call) -> Result<Value> {
    let (equation, given) = (call.get::<String>("equation")?, call.get_or("operands", Vec::<Value>::new())?);
    let given = match &given[..] {
        [only] if call.rules == Rules::Torch => only.parts().to_vec(),
        _ => given,
    };
    let operands: Vec<Tensor> = given.iter().map(|operand| call.convert(operand)).try_collect()?;
    let result = call.math().einsum(&equation, &operands)?;
    call.returns(result)
}
