//! Which bits of a block an element is made from.
//!
//! The decoders are code and not data, so each is probed: a bit feeds the elements that change when it is flipped.

use std::sync::OnceLock;

use itertools::Itertools;
use rand::prelude::*;
use rand_pcg::Pcg64;

use super::blocks::Blocks;
use super::schemes::{SCHEMES, SUPER_BLOCK, Scheme};
use crate::dtype::DType;
use crate::error::Result;
use crate::formats::blob::Blob;
use crate::tensor::Tensor;

/// One block can hide a dependence, as a code of 0 hides its scale, so many random ones are tried.
const TRIALS: usize = 16;

pub struct BlockOrigin {
    pub scheme: &'static str,
    pub block: usize,
    /// The element's place in the block.
    pub nth: usize,
    /// From the bits that are its own to those that the whole block shares.
    pub parts: Vec<BlockPart>,
}

/// Some bits of one byte, or a run of whole bytes.
#[derive(Debug, PartialEq)]
pub struct BlockPart {
    /// In the block.
    pub start: usize,
    pub bytes: Vec<u8>,
    pub mask: u8,
    pub shared_by: usize,
}

/// For the element at `index` of a tensor of blocks, or of any `float32` view of one.
pub fn block_origin(tensor: &Tensor, index: &[usize]) -> Result<Option<BlockOrigin>> {
    let blocks = tensor.storage().source::<Blob>().and_then(|blob| blob.decoder::<Blocks>());
    let Some(blocks) = blocks.filter(|blocks| !blocks.big_endian && tensor.dtype() == DType::F32) else {
        return Ok(None);
    };
    let (scheme, position) = (blocks.scheme, tensor.layout().position(index) as usize);
    let (block, nth) = (position / scheme.elements, position % scheme.elements);
    let stored = blocks.bytes.scan(block * scheme.bytes, scheme.bytes)?;
    Ok(Some(BlockOrigin { scheme: scheme.name, block, nth, parts: parts(scheme, &stored, nth) }))
}

fn parts(scheme: &Scheme, stored: &[u8], nth: usize) -> Vec<BlockPart> {
    let feeding = fed(scheme).iter().enumerate().filter(|(_, elements)| elements[nth]);
    let bits = feeding.map(|(bit, elements)| BlockPart {
        start: bit / 8,
        bytes: vec![stored[bit / 8]],
        mask: 1 << (bit % 8),
        shared_by: elements.iter().filter(|&&is_fed| is_fed).count(),
    });
    let bytes = bits.sorted_by_key(|part| part.shared_by).coalesce(|part, next| match part {
        _ if (part.shared_by, part.start) != (next.shared_by, next.start) => Err((part, next)),
        _ => Ok(BlockPart { mask: part.mask | next.mask, ..part }),
    });
    let runs = bytes.coalesce(|part, next| match part.mask & next.mask {
        u8::MAX if (part.shared_by, part.start + part.bytes.len()) == (next.shared_by, next.start) => {
            Ok(BlockPart { bytes: [part.bytes, next.bytes].concat(), ..part })
        }
        _ => Err((part, next)),
    });
    runs.collect()
}

/// For each bit of a block, whether it feeds each element.
fn fed(scheme: &Scheme) -> &'static [[bool; SUPER_BLOCK]] {
    static FED: [OnceLock<Vec<[bool; SUPER_BLOCK]>>; SCHEMES.len()] = [const { OnceLock::new() }; SCHEMES.len()];
    let nth = SCHEMES.iter().position(|known| known.kind == scheme.kind).expect("every scheme is in the table");
    FED[nth].get_or_init(|| {
        let (mut fed, mut random) = (vec![[false; SUPER_BLOCK]; 8 * scheme.bytes], Pcg64::seed_from_u64(0));
        let (mut block, mut before, mut after) = (vec![0; scheme.bytes], [0.0; SUPER_BLOCK], [0.0; SUPER_BLOCK]);
        for _ in 0..TRIALS {
            random.fill(&mut block[..]);
            (scheme.expand)(&block, &mut before[..scheme.elements]);
            for (bit, elements) in fed.iter_mut().enumerate() {
                block[bit / 8] ^= 1 << (bit % 8);
                (scheme.expand)(&block, &mut after[..scheme.elements]);
                block[bit / 8] ^= 1 << (bit % 8);
                for nth in (0..scheme.elements).filter(|&nth| before[nth].is_finite()) {
                    elements[nth] |= before[nth] != after[nth];
                }
            }
        }
        fed
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probing_finds_the_fields_that_ggml_declares() {
        let found = |name, nth| {
            let scheme = SCHEMES.iter().find(|scheme| scheme.name == name).unwrap();
            let parts = parts(scheme, &vec![0; scheme.bytes], nth).into_iter();
            parts.map(|part| (part.start, part.bytes.len(), part.mask, part.shared_by)).collect_vec()
        };
        assert_eq!(found("Q4_0", 17), [(3, 1, 0xf0, 1), (0, 2, 0xff, 32)]);
        assert_eq!(found("Q5_0", 9), [(3, 1, 0x02, 1), (15, 1, 0x0f, 1), (0, 2, 0xff, 32)]);
        assert_eq!(found("Q4_K", 37), [(21, 1, 0xf0, 1), (5, 1, 0x3f, 32), (9, 1, 0x3f, 32), (0, 4, 0xff, 256)]);
    }
}
