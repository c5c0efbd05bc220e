//! Finds a misspelt field in a rule, which would else fail every write that the rule judged.

use cel::IdedExpr;
use cel::common::ast::Expr;
use serde_json::Value;

use super::children;
use crate::schema::{COMMON_FIELDS, PRESERVE};

const ROOTS: [&str; 2] = ["self", "oldSelf"];

/// The first field in a path such as `self.a.b` that the schema surely lacks.
pub(super) fn undefined<'a>(tree: &'a IdedExpr, schema: &Value) -> Option<&'a str> {
    match &tree.expr {
        Expr::Comprehension(it) if ROOTS.contains(&&*it.iter_var) => None,
        _ => follow(tree, schema).err().or_else(|| children(tree).into_iter().find_map(|it| undefined(it, schema))),
    }
}

/// The schema of the expression's value, if that is plain to see.
fn follow<'a, 's>(tree: &'a IdedExpr, root: &'s Value) -> Result<Option<&'s Value>, &'a str> {
    match &tree.expr {
        Expr::Ident(name) => Ok(ROOTS.contains(&&**name).then_some(root)),
        Expr::Select(select) => {
            let is_closed = |it: &&Value| it["additionalProperties"].is_null() && it[PRESERVE] != true;
            let parent = follow(&select.operand, root)?.filter(|it| it["type"] == "object").filter(is_closed);
            // A resource has the common fields undeclared, and `__` escapes another name.
            let may_be_undeclared = COMMON_FIELDS.contains(&&*select.field) || select.field.contains("__");
            let Some(parent) = parent.filter(|_| !may_be_undeclared) else { return Ok(None) };
            parent["properties"].get(&select.field).map(Some).ok_or(&select.field)
        }
        _ => Ok(None),
    }
}
