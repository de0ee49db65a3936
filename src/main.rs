//! The `tx` program.

fn main() -> std::process::ExitCode {
    tensor_explorer::main()
}
