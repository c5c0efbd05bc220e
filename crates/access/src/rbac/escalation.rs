//! Nobody grants what they do not hold, unless they may `escalate` or `bind`.

use std::collections::BTreeMap;

use minke_model::{Attempt, Json, Operation, Status};
use serde_json::{Value, json};

use super::rule::Right;
use super::{GROUP, RoleName, Rule};
use crate::{Access, MASTERS, Question};

/// Comparisons of a right with a rule. A role's rights multiply, so a small one can have billions.
const MAX_STEPS: usize = 500_000;
const MAX_LISTED: usize = 100;

impl Access {
    pub(crate) fn check_escalation(&self, attempt: &Attempt, object: &Value) -> Result<(), Status> {
        let Attempt { user, kind, namespace, old, .. } = *attempt;
        let is_write = matches!(attempt.operation, Operation::Create | Operation::Update);
        if kind.group != GROUP || !is_write || user.is_in(MASTERS) || is_housekeeping(object, old) {
            return Ok(());
        }
        let asking = Question { group: GROUP, version: "v1", namespace, ..Question::default() };
        if kind.plural.ends_with("bindings") {
            let role = RoleName::of(object, namespace);
            let resource = if role.namespace.is_empty() { "clusterroles" } else { "roles" };
            if self.allows(user, &Question { verb: "bind", resource, name: &role.name, ..asking }) {
                return Ok(());
            }
            let rules = role.rules(&self.store).ok_or_else(|| Status::not_found(&kind.resource, &role.name))?;
            return self.check_held(attempt, object.name(), &rules);
        }
        if self.allows(user, &Question { verb: "escalate", resource: &kind.plural, name: old.name(), ..asking }) {
            return Ok(());
        }
        let mut rules: Vec<_> = object["rules"].items().iter().map(Rule::of).collect();
        // Aggregation can gather any rule at all.
        if [object, old].iter().any(|role| !role["aggregationRule"].is_null()) {
            let all = json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "nonResourceURLs": ["*"]});
            rules.push(Rule::of(&all));
        }
        self.check_held(attempt, object.name(), &rules)
    }

    fn check_held(&self, attempt: &Attempt, name: &str, wanted: &[Rule]) -> Result<(), Status> {
        let (policy, user) = (self.policy(), attempt.user);
        let refuse = |cause: &str| Err(Status::forbidden(&attempt.kind.resource, name, cause));
        let mut held: Vec<_> = policy.rules(user, attempt.namespace).collect();
        let (mut missing, mut steps) = (Vec::new(), 0);
        for right in wanted.iter().flat_map(Rule::rights) {
            let found = held.iter().position(|rule| {
                steps += 1 + rule.paths.len();
                rule.allows(right)
            });
            match found {
                // The next right is likely to be in the same rule.
                Some(index) => held.swap(0, index),
                None => missing.push(right),
            }
            if missing.len() == MAX_LISTED {
                break;
            } else if steps > MAX_STEPS {
                return refuse("it grants too much to compare with what the user holds; that takes escalate or bind");
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let (name, groups, list) = (&user.name, &user.groups, describe(&missing));
        refuse(&format!(
            "user {name:?} (groups={groups:?}) is attempting to grant RBAC permissions not currently held:{list}"
        ))
    }
}

/// Whether an update changes only what garbage collection does. Labels count, since aggregation goes by them.
fn is_housekeeping(object: &Value, old: &Value) -> bool {
    let metadata = ["labels", "annotations"].iter().map(|field| (&object["metadata"][field], &old["metadata"][field]));
    let grants = ["rules", "aggregationRule", "roleRef", "subjects"].iter().map(|field| (&object[field], &old[field]));
    !old.is_null() && metadata.chain(grants).all(|(new, old)| new == old)
}

/// A line for each resource or path, with its verbs.
fn describe(rights: &[Right]) -> String {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for right in rights {
        let (verb, what) = match *right {
            Right::Path { verb, path } => (verb, format!("NonResourceURLs:[{path:?}]")),
            Right::Resource { verb, group, resource, name } => {
                let name = name.map(|name| format!(", ResourceNames:[{name:?}]")).unwrap_or_default();
                (verb, format!("APIGroups:[{group:?}], Resources:[{resource:?}]{name}"))
            }
        };
        lines.entry(what).or_default().push(format!("{verb:?}"));
    }
    lines.iter().map(|(what, verbs)| format!("\n{{{what}, Verbs:[{}]}}", verbs.join(" "))).collect()
}
