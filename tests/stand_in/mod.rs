//! Builds the stand-in for NVIDIA's driver, for a child process to load in its place.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

/// The folder with a `libcuda.so` whose kernels are tx's own, with `edit` applied to their source.
///
/// Builds are kept beside the test program, under a hash of their sources.
pub fn driver_folder(edit: impl Fn(String) -> String) -> PathBuf {
    static ONE_BUILD_AT_A_TIME: Mutex<()> = Mutex::new(());
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["src/backend/cuda/kernels", "tests/stand_in"].map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let mut sources: Vec<_> = (files.into_iter().flatten().map(Result::unwrap))
        .map(|file| (file.file_name(), edit(fs::read_to_string(file.path()).unwrap())))
        .collect();
    sources.sort();
    let mut hasher = DefaultHasher::new();
    sources.hash(&mut hasher);
    let folder = std::env::current_exe().unwrap().with_file_name(format!("stand-in-{:x}", hasher.finish()));

    let _building = ONE_BUILD_AT_A_TIME.lock();
    if !folder.join("libcuda.so").exists() {
        fs::create_dir_all(&folder).unwrap();
        for (name, source) in sources {
            fs::write(folder.join(name), source).unwrap();
        }
        // What a CPU lets pass and a GPU would get wrong traps. `bounds` guards shared memory.
        let checks = [
            "-fsanitize=alignment,bounds,signed-integer-overflow,shift-exponent,float-cast-overflow",
            "-fsanitize-undefined-trap-on-error",
        ];
        let built = Command::new("c++")
            .args(["-std=c++17", "-O1", "-ffp-contract=off", "-shared", "-fPIC", "driver.cpp", "-o", "built.so"])
            .args(checks)
            .current_dir(&folder)
            .output()
            .expect("the stand-in driver needs a C++ compiler, as `c++`");
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        fs::rename(folder.join("built.so"), folder.join("libcuda.so")).unwrap();
    }
    folder
}
