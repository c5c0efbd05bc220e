//! Reads the type information that a Go program carries for reflection: each struct's fields, with their tags.

use std::collections::BTreeMap;
use std::path::Path;

/// A 64-bit little-endian ELF program, as it would lie in memory.
pub(super) struct Program {
    memory: Vec<u8>,
    /// The address from which names and listed types are counted.
    types: usize,
    listed: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct GoType<'a> {
    program: &'a Program,
    address: usize,
}

pub(super) struct GoField<'a> {
    tags: &'a str,
    pub(super) of: GoType<'a>,
}

/// The numbers of `reflect.Kind`.
pub(super) mod kind {
    pub(crate) const BOOL: u8 = 1;
    pub(crate) const INT32: u8 = 5;
    pub(crate) const INT64: u8 = 6;
    pub(crate) const BYTE: u8 = 8;
    pub(crate) const FLOAT64: u8 = 14;
    pub(crate) const MAP: u8 = 21;
    pub(crate) const POINTER: u8 = 22;
    pub(crate) const SLICE: u8 = 23;
    pub(crate) const STRING: u8 = 24;
    pub(crate) const STRUCT: u8 = 25;
}

fn number(bytes: &[u8], at: usize, size: usize) -> usize {
    bytes[at..at + size].iter().rfold(0, |number, byte| number << 8 | usize::from(*byte))
}

impl Program {
    pub(super) fn load(path: &Path) -> Self {
        let file = std::fs::read(path).unwrap();
        let header = |index: usize| &file[number(&file, 0x28, 8) + 64 * index..];
        let contents = |header: &[u8]| &file[number(header, 24, 8)..][..number(header, 32, 8)];
        let names = contents(header(number(&file, 0x3e, 2)));
        let section = |name: &str| {
            let is_named = |header: &&[u8]| names[number(header, 0, 4)..].starts_with(format!("{name}\0").as_bytes());
            let found = (1..number(&file, 0x3c, 2)).map(header).find(is_named);
            found.unwrap_or_else(|| panic!("{path:?} has no {name}; a position-independent build is needed"))
        };
        let types = number(section(".data.rel.ro"), 16, 8);
        let mut memory = vec![0; types];
        memory.extend(contents(section(".data.rel.ro")));
        for relocation in contents(section(".rela")).chunks(24) {
            let at = number(relocation, 0, 8);
            if let Some(pointer) = memory.get_mut(at..at + 8) {
                pointer.copy_from_slice(&relocation[16..]);
            }
        }
        let listed = contents(section(".data.rel.ro.typelink")).chunks(4).map(|link| types + number(link, 0, 4));
        Self { memory, types, listed: listed.collect() }
    }

    /// Each named struct to which the program has a pointer type, by [`GoType::name`].
    pub(super) fn structs(&self) -> BTreeMap<String, GoType<'_>> {
        let listed = self.listed.iter().map(|&address| GoType { program: self, address });
        let targets = listed.filter(|each| each.kind() == kind::POINTER).map(GoType::element);
        targets.filter_map(|each| Some((each.name()?, each))).collect()
    }

    /// A string with its length before it, and the address after it.
    fn string(&self, at: usize) -> (&str, usize) {
        let (start, length) = match usize::from(self.memory[at]) {
            short @ ..0x80 => (at + 1, short),
            low => (at + 2, low & 0x7f | usize::from(self.memory[at + 1]) << 7),
        };
        (str::from_utf8(&self.memory[start..start + length]).unwrap(), start + length)
    }
}

impl<'a> GoType<'a> {
    pub(super) fn kind(self) -> u8 {
        self.read(23, 1) as u8 & 0x1f
    }

    /// What a pointer, a slice or a map holds.
    pub(super) fn element(self) -> Self {
        Self { address: self.read(if self.kind() == kind::MAP { 56 } else { 48 }, 8), ..self }
    }

    /// A named struct's name as OpenAPI has it: `io.k8s.api.core.v1.Pod`.
    pub(super) fn name(self) -> Option<String> {
        const IS_NAMED: usize = 4;
        if self.kind() != kind::STRUCT || self.read(20, 1) & IS_NAMED == 0 {
            return None;
        }
        let name_at = |offset| self.program.string(self.program.types + self.read(offset, 4) + 1).0;
        let package = name_at(80).strip_prefix("k8s.io/")?.replace('/', ".");
        Some(format!("io.k8s.{package}.{}", name_at(40).rsplit('.').next()?))
    }

    pub(super) fn fields(self) -> impl Iterator<Item = GoField<'a>> {
        const HAS_TAGS: u8 = 2;
        let Program { memory, .. } = self.program;
        (0..self.read(64, 8)).map(move |index| {
            let field = self.read(56, 8) + 24 * index;
            let name = number(memory, field, 8);
            let after_name = self.program.string(name + 1).1;
            let tags = if memory[name] & HAS_TAGS == 0 { "" } else { self.program.string(after_name).0 };
            GoField { tags, of: Self { address: number(memory, field + 8, 8), ..self } }
        })
    }

    fn read(self, offset: usize, size: usize) -> usize {
        number(&self.program.memory, self.address + offset, size)
    }
}

impl<'a> GoField<'a> {
    /// Empty if it has none.
    pub(super) fn tag(&self, name: &str) -> &'a str {
        self.tags.split_once(&format!("{name}:\"")).and_then(|(_, rest)| rest.split('"').next()).unwrap_or_default()
    }
}
