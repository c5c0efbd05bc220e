//! The program that the tests' keepers run from.

fn main() {
    minke_keeper::take_over_if_spawner();
}
