//! How slow work tells a front end what it is doing, without printing.

pub trait Progress: Send + Sync {
    /// Begins a task, which ends when the handle is dropped.
    fn start(&self, label: &str) -> Box<dyn Task>;
}

pub trait Task: Send + Sync {
    fn advance(&self, done: u64, total: u64);
}

/// For servers and tests, which have nobody watching.
pub struct Silent;

impl Progress for Silent {
    fn start(&self, _label: &str) -> Box<dyn Task> {
        Box::new(Silent)
    }
}

impl Task for Silent {
    fn advance(&self, _done: u64, _total: u64) {}
}
