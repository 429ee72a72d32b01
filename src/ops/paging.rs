//! One page of a long list.

use crate::base::error::Result;

pub struct Paged<T> {
    pub rows: Vec<T>,
    /// From 1.
    pub page: usize,
    pub pages: usize,
    /// The rows on all pages.
    pub total: usize,
}

impl<T> Paged<T> {
    /// A page past the end is the last one, since a list may shrink while it is being read.
    pub fn of(all: Vec<T>, page: usize, size: usize) -> Self {
        let (total, pages) = (all.len(), all.len().div_ceil(size).max(1));
        let page = page.clamp(1, pages);
        Self {
            rows: all.into_iter().skip((page - 1) * size).take(size).collect(),
            page,
            pages,
            total,
        }
    }

    pub fn try_map<U>(self, change: impl FnMut(T) -> Result<U>) -> Result<Paged<U>> {
        let Self { rows, page, pages, total } = self;
        Ok(Paged { rows: rows.into_iter().map(change).collect::<Result<_>>()?, page, pages, total })
    }
}
