//! Leases.

use minke_model::{At, Write};

use crate::cells;
use crate::checks::{Checks, NOT_NEGATIVE, POSITIVE};
use crate::declared::{AGE, Declared, NAME, column};

pub(crate) static RULES: Declared = Declared {
    gated: &[("CoordinatedLeaderElection", "spec.strategy"), ("CoordinatedLeaderElection", "spec.preferredHolder")],
    validate,
    is_created_by_update: true,
    needs_version_to_update: true,
    columns: &[NAME, column("Holder", |lease| cells::text(&lease["spec"]["holderIdentity"])), AGE],
    ..Declared::PLAIN
};

fn validate(lease: &At, _: Write) {
    lease.below("spec.leaseDurationSeconds").within(POSITIVE);
    lease.below("spec.leaseTransitions").within(NOT_NEGATIVE);
}
