//! The field table: the name and type of every field of the kinds that minke reads.
//!
//! The generated rows are packed at compile time into plain numbers and one string. They hold no pointers, so the
//! loader has nothing to relocate and a page of the table is touched only when it is used.

mod check;
mod table;
mod unknown;

pub(crate) use check::check;
pub use check::describe;
use table::ROWS;
pub(crate) use table::Struct;
pub use unknown::unknown_pod_fields;

/// How many values a field holds.
#[derive(Clone, Copy)]
enum Shape {
    One,
    List,
    Map,
}

/// The type of each value.
#[derive(Clone, Copy)]
enum Type {
    Any,
    Base64,
    Bool,
    Int32,
    Int64,
    IntOrText,
    Object(Struct),
    Quantity,
    Text,
    Time,
}

#[derive(Clone, Copy)]
struct Field {
    owner: Struct,
    shape: Shape,
    kind: Type,
    required: bool,
    /// The name's range in `NAMES`.
    start: u32,
    length: u8,
}

/// A field as the generator writes it.
type Row = (&'static str, Field);

const fn optional(owner: Struct, name: &'static str, shape: Shape, kind: Type) -> Row {
    (name, Field { owner, shape, kind, required: false, start: 0, length: name.len() as u8 })
}

const fn required(owner: Struct, name: &'static str, shape: Shape, kind: Type) -> Row {
    (name, Field { required: true, ..optional(owner, name, shape, kind).1 })
}

/// In order of owner.
static FIELDS: [Field; ROWS.len()] = {
    let mut fields = [ROWS[0].1; ROWS.len()];
    let mut row = 1;
    while row < ROWS.len() {
        fields[row] = Field { start: fields[row - 1].start + fields[row - 1].length as u32, ..ROWS[row].1 };
        row += 1;
    }
    fields
};

const NAMES_LENGTH: usize = FIELDS[ROWS.len() - 1].start as usize + ROWS[ROWS.len() - 1].0.len();

static NAMES: [u8; NAMES_LENGTH] = {
    let mut names = [0; NAMES_LENGTH];
    let mut row = 0;
    while row < ROWS.len() {
        let (_, rest) = names.split_at_mut(FIELDS[row].start as usize);
        rest.split_at_mut(ROWS[row].0.len()).0.copy_from_slice(ROWS[row].0.as_bytes());
        row += 1;
    }
    names
};

impl Field {
    fn name(&self) -> &'static str {
        str::from_utf8(&NAMES[self.start as usize..][..self.length.into()]).unwrap_or_default()
    }
}

impl Struct {
    fn fields(self) -> &'static [Field] {
        let onward = &FIELDS[FIELDS.partition_point(|field| field.owner < self)..];
        &onward[..onward.partition_point(|field| field.owner == self)]
    }

    fn field(self, name: &str) -> Option<&'static Field> {
        self.fields().iter().find(|field| usize::from(field.length) == name.len() && field.name() == name)
    }
}
