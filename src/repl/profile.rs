//! Where an evaluation's time went, as sampled stacks.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Profile {
    pub millis: u64,
    /// The same frames may come more than once. A stack with none stands for those past the limit.
    pub stacks: Vec<Stack>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Stack {
    /// The outermost comes first.
    pub frames: Vec<Frame>,
    pub samples: usize,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Frame {
    pub name: String,
    /// Only the project's own code has its `path:line` here.
    pub place: Option<String>,
}
