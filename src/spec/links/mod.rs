//! What ties source files and tests to items: markers, test names, a mapping file, and the paths
//! that the specs name.

mod locate;
mod mapping;
mod markers;
mod mentions;
mod outline;
mod resolve;
mod scan;
mod source;

pub use locate::{Located, Locator};
pub use mapping::{MAPPING_FILE, Mapping};
pub use markers::Reference;
pub use mentions::{Mentions, Naming};
pub use resolve::{Fault, Problem, Resolver};
pub use scan::{Scanner, Sources};
pub use source::{Source, is_test_file, subject};
