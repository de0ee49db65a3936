//! Builds the stand-in for NVIDIA's driver, for a child process to load in its place.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// What has a child process load the stand-in, as its driver and as its cuBLAS.
pub fn environment() -> [(&'static str, PathBuf); 2] {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(build);
    [("LD_LIBRARY_PATH", LIBRARY.parent().unwrap().to_owned()), ("TX_CUBLAS", LIBRARY.clone())]
}

/// Builds are kept beside the test program, under a hash of their sources.
fn build() -> PathBuf {
    let mut hasher = DefaultHasher::new();
    [include_str!("driver.cpp"), include_str!("machine.h"), include_str!("arithmetic.h"), include_str!("ptx.h")]
        .hash(&mut hasher);
    let folder = std::env::current_exe().unwrap().with_file_name(format!("stand-in-{:x}", hasher.finish()));
    let (library, unfinished) = (folder.join("libcuda.so.1"), folder.join(std::process::id().to_string()));
    if !library.exists() {
        fs::create_dir_all(&folder).unwrap();
        let built = Command::new("c++")
            .args(["-std=c++17", "-O2", "-ffp-contract=off", "-frounding-math", "-fvisibility-inlines-hidden"])
            .args(["-shared", "-fPIC", "-o"])
            .args([&unfinished, &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stand_in/driver.cpp")])
            .output()
            .expect("the stand-in driver needs a C++ compiler, as `c++`");
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        fs::rename(unfinished, &library).unwrap();
    }
    library
}
