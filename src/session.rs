//! The library's way to run a script.

use crate::error::{Result, bail};
use crate::eval::Rules;
use crate::syntax;
use crate::tensor::Tensor;
use crate::workspace::{Event, Workspace};

/// Variables that tx code runs against, which tensors can be put into and taken out of.
///
/// ```
/// let mut session = tensor_explorer::Session::new();
/// let printed = session.run("y = arange(6).reshape(2, 3).T\ny.stride()")?;
/// assert_eq!(printed, "(1, 3)\n");
/// assert_eq!(session.get("y").unwrap().shape(), [3, 2]);
/// # Ok::<(), tensor_explorer::Error>(())
/// ```
#[derive(Default)]
pub struct Session(Workspace);

impl Session {
    /// A session with nothing bound.
    pub fn new() -> Self {
        Self::default()
    }

    /// Binds a tensor, without copying it, under PyTorch's rules.
    pub fn set(&mut self, name: &str, tensor: Tensor) -> Result<()> {
        if !syntax::is_identifier(name) {
            bail!("{name:?} is no name for a variable");
        }
        self.0.set(name, Rules::Torch.value(tensor));
        Ok(())
    }

    /// The tensor that a name holds, if it holds one.
    pub fn get(&self, name: &str) -> Option<Tensor> {
        Some(self.0.get(name)?.as_array()?.tensor.clone())
    }

    /// Runs a script, and gives what it printed. A statement that fails changes nothing, and
    /// those before it stand.
    pub fn run(&mut self, script: &str) -> Result<String> {
        let mut printed = String::new();
        let result = self.0.run(script, &mut |event| {
            if let Event::Value { text, .. } | Event::Text(text) = event {
                printed.extend([&text, "\n"]);
            }
        });
        result.map(|()| printed).map_err(|failure| match failure.places().next() {
            Some((_, excerpt)) => failure.error.clone().about(format_args!("line {}", excerpt.first_line)),
            None => failure.error.clone(),
        })
    }
}
