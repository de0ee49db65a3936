//! The state of every random number generator. It lives in the context, so that a preview or a
//! failed statement draws nothing that lasts.

use std::sync::Arc;

use rand_mt::Mt;

/// The Mersenne Twister that both PyTorch's CPU and NumPy's `np.random` functions draw from.
#[derive(Clone, PartialEq)]
pub struct Stream {
    twister: Mt,
    /// Normal values come in pairs, and the second waits here.
    pub spare_normal: Option<f64>,
}

impl Stream {
    pub fn new(seed: u32) -> Self {
        Self { twister: Mt::new(seed), spare_normal: None }
    }

    pub fn bits32(&mut self) -> u64 {
        self.twister.next_u32().into()
    }

    pub fn bits64(&mut self) -> u64 {
        self.bits32() << 32 | self.bits32()
    }
}

/// Streams by number. One that was never seeded starts from seed 0.
#[derive(Clone, Default, PartialEq)]
pub struct Streams(Vec<Option<Arc<Stream>>>);

impl Streams {
    pub fn get(&self, number: usize) -> Stream {
        self.0.get(number).and_then(Option::as_deref).cloned().unwrap_or_else(|| Stream::new(0))
    }

    pub fn set(&mut self, number: usize, stream: Stream) {
        self.0.resize(self.0.len().max(number + 1), None);
        self.0[number] = Some(Arc::new(stream));
    }

    /// A number past all that are in use.
    pub fn unused(&self) -> usize {
        self.0.len()
    }
}
