//! Looks at a camera frame that this program owns, without copying it: `cargo run --example frame`.

use tensor_explorer::{DType, Layout, Result, Session, Tensor};

const HEIGHT: usize = 2;
const WIDTH: usize = 3;
/// Each row of three RGB pixels is padded to this many bytes.
const PITCH: usize = 16;

fn main() -> Result<()> {
    let frame: Vec<u8> = (0..=u8::MAX).take(HEIGHT * PITCH).collect();
    let pixels = Tensor::wrap(frame, DType::U8, Layout::new(&[HEIGHT, WIDTH, 3], &[PITCH as isize, 3, 1], 0)?)?;

    let planes = pixels.permute(&[2, 0, 1])?;
    assert!(planes.shares_storage(&pixels));
    assert_eq!(planes.to_bytes()?[..6], [0, 3, 6, 16, 19, 22], "the red plane skips the padding");

    let mut session = Session::new();
    session.set("planes", planes)?;
    print!("{}", session.run("planes\nexplain(planes.reshape(3, -1)).reason")?);
    Ok(())
}
