//! A bound on the work that a patch can cause. A short patch can otherwise visit a large object over and over.

use minke_model::Status;
use serde_json::Value;

/// As deep as a request's body can be. Much more would overflow the stack.
const MAX_DEPTH: usize = 128;

/// In bytes copied or compared, roughly.
pub(crate) struct Budget(pub(crate) usize);

impl Budget {
    pub(crate) fn spend(&mut self, cost: usize) -> Result<(), Status> {
        self.0 = self.0.checked_sub(cost).ok_or_else(|| Status::too_large("the patch takes too much work to apply"))?;
        Ok(())
    }

    /// Pays for a value by about its length as JSON, and checks that it can be put at a depth.
    pub(crate) fn place(&mut self, value: &Value, depth: usize) -> Result<(), Status> {
        if depth > MAX_DEPTH {
            return Err(Status::too_large("the patch nests the object too deeply"));
        }
        self.spend(2 + value.as_str().map_or(0, str::len))?;
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.place(item, depth + 1)),
            Value::Object(fields) => fields.iter().try_for_each(|(name, field)| {
                self.spend(3 + name.len())?;
                self.place(field, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}
