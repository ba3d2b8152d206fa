//! Where an evaluation's time went, as sampled stacks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A flame graph leaves out the calls that have less than one sample in this many.
const FLAME_RESOLUTION: usize = 500;

#[derive(Clone, Debug, Deserialize)]
pub struct Profile {
    pub millis: u64,
    /// The same frames may come more than once. A stack with none stands for those past the limit.
    pub stacks: Vec<Stack>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Stack {
    /// The outermost comes first.
    pub frames: Vec<Frame>,
    pub samples: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Frame {
    pub name: String,
    /// Only the project's own code has its `path:line` here.
    pub place: Option<String>,
}

/// A profile as a tree of calls, which is small enough to keep.
#[derive(Serialize)]
pub struct Flame {
    millis: u64,
    root: FlameNode,
}

#[derive(Serialize)]
struct FlameNode {
    name: String,
    /// Of the function's lines, this is the one in its most sampled stack.
    place: Option<String>,
    samples: usize,
    children: Vec<FlameNode>,
}

impl Profile {
    /// Gives `None` if nothing was sampled.
    pub fn flame(&self) -> Option<Flame> {
        let stacks: Vec<&Stack> = self.stacks.iter().collect();
        let least = samples(&stacks).div_ceil(FLAME_RESOLUTION);
        let root = node(&Frame { name: "all".into(), place: None }, &stacks, 0, least);
        (root.samples > 0).then_some(Flame { millis: self.millis, root })
    }
}

fn samples(stacks: &[&Stack]) -> usize {
    stacks.iter().map(|stack| stack.samples).sum()
}

/// `stacks` agree in their first `depth` frames, of which `frame` is the last.
fn node(frame: &Frame, stacks: &[&Stack], depth: usize, least: usize) -> FlameNode {
    let mut by_callee = BTreeMap::<&str, Vec<&Stack>>::new();
    for stack in stacks {
        if let Some(callee) = stack.frames.get(depth) {
            by_callee.entry(&callee.name).or_default().push(stack);
        }
    }
    let child = |group: &Vec<&Stack>| {
        let heaviest = group.iter().max_by_key(|stack| stack.samples).filter(|_| samples(group) >= least)?;
        Some(node(&heaviest.frames[depth], group, depth + 1, least))
    };
    let mut children: Vec<FlameNode> = by_callee.values().filter_map(child).collect();
    children.sort_by_key(|child| std::cmp::Reverse(child.samples));
    FlameNode { name: frame.name.clone(), place: frame.place.clone(), samples: samples(stacks), children }
}
