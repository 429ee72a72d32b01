//! The HTTP front end. `dashboard/` is one site; the other files are what any site needs.

pub mod dashboard;
mod guard;
mod reply;
mod request;
mod server;
mod shell;

pub use guard::Guard;
pub use server::{Server, address};
