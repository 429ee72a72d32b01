//! The specs a page at a time, with their totals and their evidence.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;

use super::items::{self, Filter, PastEvent};
use super::trend::{Point, trend};
use crate::base::error::Result;
use crate::ops::Context;
use crate::ops::paging::Paged;
use crate::spec::board::{Board, FeatureState, ItemState};
use crate::spec::model::{Kind, TaskProgress, Warning};
use crate::spec::status::Status;

const CARDS_A_PAGE: usize = 60;
const ITEMS_A_PAGE: usize = 200;
const RECENT_EVENTS: usize = 5;

pub struct Selection<'a> {
    pub text: &'a str,
    pub standing: Option<Standing>,
    pub page: usize,
}

#[derive(Clone, Copy)]
pub enum Standing {
    Is(Status),
    Stale,
}

/// Of criteria.
#[derive(Default)]
pub struct Tally {
    pub total: usize,
    pub verified: usize,
    pub failing: usize,
    pub stale: usize,
}

pub struct Card {
    pub feature: FeatureState,
    pub purpose: String,
    pub tally: Tally,
    pub tasks: usize,
    pub tasks_done: usize,
}

pub struct Entry {
    pub item: ItemState,
    /// The newest few, first.
    pub events: Vec<PastEvent>,
    pub has_older: bool,
}

pub struct Overview {
    pub root: PathBuf,
    pub feature_count: usize,
    pub tally: Tally,
    pub trend: Vec<Point>,
    /// Failing features first.
    pub cards: Paged<Card>,
    /// Empty unless something was searched for.
    pub matches: Paged<Entry>,
    pub warnings: Vec<Warning>,
}

pub struct FeaturePage {
    pub card: Card,
    pub file: Option<String>,
    pub trend: Vec<Point>,
    /// Each requirement is followed by those of its children that match.
    pub entries: Paged<Entry>,
}

pub struct ItemPage {
    pub feature_name: String,
    pub entry: Entry,
    pub children: Paged<Entry>,
    pub events: Vec<PastEvent>,
}

#[derive(Serialize)]
pub struct Outline {
    pub feature: FeatureState,
    pub requirements: Vec<ItemState>,
    pub nfrs: Vec<ItemState>,
}

pub fn overview(context: &Context, selection: &Selection) -> Result<Overview> {
    let board = context.specs.board()?;
    let wanted = selection.text.to_lowercase();
    let mut features: Vec<_> = board.features.iter().collect();
    features.retain(|feature| {
        let is_stale = board.items_of(feature).any(|item| item.stale);
        let names = [&feature.name, &feature.feature_key.0];
        selection.admits(feature.status, is_stale)
            && names.iter().any(|name| name.to_lowercase().contains(&wanted))
    });
    features.sort_by_key(|feature| feature.status);
    let is_search = !wanted.is_empty() || selection.standing.is_some();
    let matches = if is_search { selection.apply(&board, None)? } else { Vec::new() };
    Ok(Overview {
        root: context.specs.root()?,
        feature_count: board.features.len(),
        tally: Tally::of(board.items.iter()),
        trend: trend(&board.marks, board.items.iter()),
        cards: Paged::of(features, selection.page, CARDS_A_PAGE)
            .try_map(|feature| Ok(Card::of(&board, feature)))?,
        matches: entries(context, matches, selection.page)?,
        warnings: board.specs.warnings.clone(),
    })
}

pub fn feature(context: &Context, key: &str, selection: &Selection) -> Result<FeaturePage> {
    let board = context.specs.board()?;
    let feature = board.feature(key)?;
    let matches: HashSet<_> =
        selection.apply(&board, Some(key))?.into_iter().map(|item| &item.id).collect();
    let children: HashSet<_> = board
        .items_of(feature)
        .flat_map(|item| board.children(item))
        .map(|item| &item.id)
        .collect();
    let mut shown = Vec::new();
    for top in board.items_of(feature).filter(|item| !children.contains(&item.id)) {
        let (before, mut waiting) = (shown.len(), vec![top]);
        while let Some(item) = waiting.pop() {
            shown.extend((item.id == top.id || matches.contains(&item.id)).then_some(item));
            waiting.extend(board.children(item).collect::<Vec<_>>().into_iter().rev());
        }
        if shown.len() == before + 1 && !matches.contains(&top.id) {
            shown.pop();
        }
    }
    Ok(FeaturePage {
        card: Card::of(&board, feature),
        file: board.written(&feature.feature_key).map(|written| written.at.file.clone()),
        trend: trend(&board.marks, board.items_of(feature)),
        entries: entries(context, shown, selection.page)?,
    })
}

pub fn item(context: &Context, id: &str, page: usize) -> Result<ItemPage> {
    let board = context.specs.board()?;
    let item = board.item(id)?;
    Ok(ItemPage {
        feature_name: board.feature(&item.feature_key.0)?.name.clone(),
        entry: Entry::of(context, item)?,
        children: entries(context, board.children(item).collect(), page)?,
        events: items::detail(context, id)?.events,
    })
}

pub fn entry(context: &Context, id: &str) -> Result<Entry> {
    Entry::of(context, context.specs.board()?.item(id)?)
}

pub fn outline(context: &Context, key: &str) -> Result<Outline> {
    let board = context.specs.board()?;
    let feature = board.feature(key)?;
    let those = |kind| board.items_of(feature).filter(|item| item.kind == kind).cloned().collect();
    Ok(Outline {
        feature: feature.clone(),
        requirements: those(Kind::Requirement),
        nfrs: those(Kind::Nfr),
    })
}

fn entries(context: &Context, items: Vec<&ItemState>, page: usize) -> Result<Paged<Entry>> {
    Paged::of(items, page, ITEMS_A_PAGE).try_map(|item| Entry::of(context, item))
}

impl Selection<'_> {
    fn admits(&self, status: Status, is_stale: bool) -> bool {
        self.standing.is_none_or(|standing| match standing {
            Standing::Is(wanted) => wanted == status,
            Standing::Stale => is_stale,
        })
    }

    fn apply<'b>(&self, board: &'b Board, feature: Option<&str>) -> Result<Vec<&'b ItemState>> {
        let mut items =
            Filter { feature, text: Some(self.text), ..Filter::default() }.apply(board)?;
        items.retain(|item| self.admits(item.status, item.stale));
        Ok(items)
    }
}

impl Tally {
    fn of<'a>(items: impl Iterator<Item = &'a ItemState>) -> Self {
        let mut tally = Self::default();
        for item in items.filter(|item| item.is_criterion) {
            tally.total += 1;
            match item.status {
                Status::Verified => tally.verified += 1,
                Status::Failing => tally.failing += 1,
                Status::Partial | Status::Untested => tally.stale += usize::from(item.stale),
            }
        }
        tally
    }
}

impl Card {
    fn of(board: &Board, feature: &FeatureState) -> Self {
        let written = board.written(&feature.feature_key);
        let tasks = written.map_or(&[][..], |written| &written.tasks);
        Self {
            feature: feature.clone(),
            purpose: written.map(|written| written.purpose.clone()).unwrap_or_default(),
            tally: Tally::of(board.items_of(feature)),
            tasks: tasks.len(),
            tasks_done: tasks.iter().filter(|task| task.progress == TaskProgress::Done).count(),
        }
    }
}

impl Entry {
    fn of(context: &Context, item: &ItemState) -> Result<Self> {
        let mut events = Vec::new();
        if item.outcome.is_some() || item.stale {
            events = context.specs.ledger.events(item.serial, RECENT_EVENTS as u32 + 1)?;
        }
        let has_older = events.len() > RECENT_EVENTS;
        let past = |(event, wording)| PastEvent { event, stale: wording != item.wording };
        Ok(Self {
            item: item.clone(),
            events: events.into_iter().take(RECENT_EVENTS).map(past).collect(),
            has_older,
        })
    }
}
