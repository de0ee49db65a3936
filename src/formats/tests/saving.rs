use super::*;
use crate::error::error;
use crate::formats::{load, save_named, write_atomically};
use crate::layout::Layout;

fn ramp(dtype: DType, layout: Layout) -> Tensor {
    let bytes = (0..layout.extent().end as usize * dtype.size()).map(|n| n as u8 % 61).collect_vec();
    Tensor::wrap(bytes, dtype, layout).unwrap()
}

fn vector(len: usize) -> Tensor {
    ramp(DType::U8, Layout::contiguous(&[len]).unwrap())
}

#[test]
fn what_is_saved_loads_again_whatever_its_strides() {
    let folder = Folder::new();
    let layouts = [([3, 1], 0), ([1, 2], 0), ([-7, 2], 8), ([0, -1], 2)];
    for (strides, offset) in layouts {
        let layout = Layout::new(&[2, 3], &strides, offset).unwrap();
        for (name, dtypes) in [
            ("x.npy", &[DType::Bool, DType::I16, DType::BF16, DType::C128][..]),
            ("x.npz", &[DType::U64]),
            ("x.safetensors", &[DType::F8E5M2, DType::F16, DType::C64]),
            ("x.png", &[DType::U8, DType::U16]),
            ("x.csv", &[DType::I8, DType::F32, DType::F64]),
        ] {
            for tensor in dtypes.iter().map(|&dtype| ramp(dtype, layout.clone())) {
                tensor.save(folder.path(name)).unwrap();
                let loaded = Tensor::load(folder.path(name)).unwrap();
                let dtype = if name == "x.csv" { DType::F64 } else { tensor.dtype() };
                assert_eq!((loaded.dtype(), loaded.shape(), values(&loaded)), (dtype, &[2, 3][..], values(&tensor)));
            }
        }
    }
}

#[test]
fn a_container_keeps_its_names_and_their_order() {
    let (folder, narrow, wide) = (Folder::new(), vector(3), ramp(DType::F64, Layout::scalar()));
    for path in ["x.npz", "x.safetensors"].map(|name| folder.path(name)) {
        save_named(&path, [("z/\"é\"", &narrow), ("a.b", &wide)]).unwrap();
        let loaded = load(&path).unwrap().into_iter().map(|(name, tensor)| (name, values(&tensor))).collect_vec();
        assert_eq!(loaded, [("z/\"é\"".into(), values(&narrow)), ("a.b".into(), values(&wide))]);
        assert_fails(save_named(&path, [("a", &narrow), ("a", &wide)]), "used twice");
    }
}

#[test]
fn a_save_that_fails_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new();
    folder.write("x.npy", "old");
    let half_way = write_atomically(&folder.path("x.npy"), |out| {
        out.write_all(&[0; 100_000])?;
        Err(error!("the disk is full"))
    });
    assert_fails(half_way, "x.npy: the disk is full");
    assert_fails(ramp(DType::F8E4M3FN, Layout::scalar()).save(folder.path("x.npy")), "cannot record");
    assert_fails(vector(3).save(folder.path("x.png")), "a PNG needs");
    assert_fails(vector(3).save(folder.path("x.pt")), "names no format");
    assert_fails(vector(3).save(folder.path("gone/x.npy")), "its folder does not exist");
    assert_eq!((folder.names(), fs::read(folder.path("x.npy")).unwrap()), (vec!["x.npy".into()], b"old".into()));
}

#[cfg(unix)]
#[test]
fn a_mapped_file_can_be_saved_over_through_a_link() {
    let (folder, original) = (Folder::new(), vector(1_100_000));
    original.save(folder.path("x.npy")).unwrap();
    std::os::unix::fs::symlink("x.npy", folder.path("link.npy")).unwrap();
    let mapped = Tensor::load(folder.path("link.npy")).unwrap();
    mapped.window(Layout::new(&[2], &[-1], 9).unwrap()).unwrap().save(folder.path("link.npy")).unwrap();
    assert_eq!(folder.open("x.npy").unwrap().values(""), [9.0, 8.0]);
    assert!(folder.path("link.npy").is_symlink());
    assert!(mapped.to_bytes().unwrap() == original.to_bytes().unwrap());
}
