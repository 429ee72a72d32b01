//! A persona as an OpenClaw agent: its workspace, and its place in `openclaw.json`.

pub mod roster;
pub mod workspace;
