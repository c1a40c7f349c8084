//! The live supervision tree, as operators see it.

use std::collections::HashMap;
use std::sync::Arc;

use dashmap::DashMap;
use ractor::ActorId;

/// One actor and those that it supervises.
#[derive(Clone, Debug, PartialEq)]
pub struct ActorInfo {
    /// `system`, `gateway`, `journal`, `sessions`, `session`, `agent`, `tool_providers` or `tool_provider`.
    pub kind: &'static str,
    /// A session's id, an agent's path or a provider's name; otherwise the kind.
    pub name: String,
    pub restarts: u32,
    pub children: Vec<ActorInfo>,
}

#[derive(Default)]
pub(crate) struct Registry(DashMap<ActorId, (Option<ActorId>, ActorInfo)>);

/// Where a new actor stands in the tree.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub parent: Option<ActorId>,
    pub restarts: u32,
}

/// Lists an actor for as long as its state lives.
pub(crate) struct Listing {
    registry: Arc<Registry>,
    actor: ActorId,
}

impl Registry {
    pub(super) fn list(
        self: &Arc<Self>,
        actor: ActorId,
        place: Place,
        kind: &'static str,
        name: String,
    ) -> Listing {
        self.0.insert(
            actor,
            (place.parent, ActorInfo { kind, name, restarts: place.restarts, children: Vec::new() }),
        );
        Listing { registry: self.clone(), actor }
    }

    pub(crate) fn tree(&self) -> Option<ActorInfo> {
        let mut families: HashMap<Option<ActorId>, Vec<(ActorId, ActorInfo)>> = HashMap::new();
        for listed in &self.0 {
            let (parent, info) = listed.value();
            families.entry(*parent).or_default().push((*listed.key(), info.clone()));
        }
        children_of(None, &mut families).pop()
    }
}

fn children_of(
    parent: Option<ActorId>,
    families: &mut HashMap<Option<ActorId>, Vec<(ActorId, ActorInfo)>>,
) -> Vec<ActorInfo> {
    let mut family = families.remove(&parent).unwrap_or_default();
    family.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
    family
        .into_iter()
        .map(|(id, info)| ActorInfo { children: children_of(Some(id), families), ..info })
        .collect()
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.registry.0.remove(&self.actor);
    }
}
