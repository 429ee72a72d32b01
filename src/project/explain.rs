//! Says why no set of versions works, as the few facts that cannot all hold.

use std::collections::{HashMap, HashSet};

use pubgrub::{DerivationTree, External};
use semver::Version;

use super::solver::Node;
use crate::base::error::{Code, Error};
use crate::base::name::Name;
use crate::base::text::some_of;
use crate::source::range::{Bounds, UNVERSIONED};
use crate::source::resolve::Answer;

const MOST_SENTENCES: usize = 12;

/// What the solver learnt, in the words that people wrote it in.
#[derive(Default)]
pub(super) struct Facts {
    /// For a skill and one that it needs: each version's requirement.
    pub needs: HashMap<(Node, Name), Vec<(Version, String)>>,
    pub lacking: HashMap<Name, Answer>,
}

pub(super) fn explain(tree: &DerivationTree<Node, Bounds, String>, facts: &Facts) -> Error {
    let (mut pending, mut visited) = (vec![tree], HashSet::new());
    let (mut needs, mut lacking, mut tried) = (Vec::new(), Vec::new(), HashSet::new());
    while let Some(tree) = pending.pop() {
        match tree {
            DerivationTree::Derived(step) if step.shared_id.is_none_or(|id| visited.insert(id)) => {
                pending.extend([&*step.cause1, &*step.cause2]);
            }
            DerivationTree::External(External::FromDependencyOf(
                node,
                versions,
                Node::Skill(needed),
                _,
            )) => {
                tried.insert(node);
                let known = facts.needs.get(&(node.clone(), needed.clone())).into_iter().flatten();
                needs.extend(
                    known
                        .filter(|(version, _)| versions.contains(version))
                        .map(|need| (node, need)),
                );
            }
            DerivationTree::External(External::NoVersions(node @ Node::Skill(name), _)) => {
                lacking.push((node, name))
            }
            _ => {}
        }
    }

    let mut sentences: Vec<String> = Vec::new();
    needs.sort_by_key(|(node, (_, written))| (**node != Node::Root, node.to_string(), written));
    for alike in needs.chunk_by(|a, b| a.0 == b.0 && a.1.1 == b.1.1) {
        let (node, (_, written)) = alike[0];
        let mut versions: Vec<_> =
            alike.iter().map(|(_, (version, _))| version).filter(|v| **v != UNVERSIONED).collect();
        versions.sort();
        versions.dedup();
        sentences.push(match node {
            Node::Root => format!("you asked for {written}"),
            _ if versions.is_empty() => format!("{node} needs {written}"),
            _ => format!("{node} {} needs {written}", some_of(&versions, 3)),
        });
    }
    // That a skill has no versions besides those that were tried goes without saying.
    let mut code = Code::DependencyConflict;
    for (_, name) in lacking.into_iter().filter(|(node, _)| !tried.contains(node)) {
        sentences.push(match facts.lacking.get(name) {
            Some(Answer::OtherVersions(versions))
                if versions.iter().any(|version| *version != UNVERSIONED) =>
            {
                format!("{name} comes only as {}", some_of(versions, 5))
            }
            Some(Answer::Unknown) => {
                code = Code::SkillNotFound;
                format!("no registry has {name}")
            }
            _ => format!("{name} states no version"),
        });
    }
    sentences.dedup();
    let shown = sentences
        .iter()
        .take(MOST_SENTENCES)
        .map(|sentence| format!("\n  {sentence}"))
        .collect::<String>();
    let hint = match code {
        Code::SkillNotFound => {
            "add the registry that has it, or pass --no-deps; nothing was changed"
        }
        _ => "widen a range, or remove one of these skills; nothing was changed",
    };
    Error::new(code, format!("these cannot all hold:{shown}"))
        .hint(hint)
        .details(serde_json::json!({ "because": sentences }))
}
