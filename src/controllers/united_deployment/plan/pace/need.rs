//! What a workload needs of its brake.

#[derive(Debug, Clone, Copy)]
pub struct Need {
    /// The brake while the limit has room for the subset.
    pub wanted: i32,
    /// The brake while other subsets are down and use the limit up.
    pub halted: i32,
    /// The loosest brake that takes no available pod away.
    pub safe: i32,
}

impl Need {
    /// A brake that is right however the other subsets are.
    pub fn fixed(brake: i32) -> Self {
        Self { wanted: brake, halted: brake, safe: brake }
    }

    pub fn takes_pods(self) -> bool {
        self.wanted < self.safe
    }
}
