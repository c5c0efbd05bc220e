//! Where each field of a document was written.

/// A place in a file. Both numbers start at 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

impl Default for Position {
    fn default() -> Self {
        Self { line: 1, column: 1 }
    }
}

impl Position {
    pub(crate) fn new(line: usize, column: usize) -> Self {
        let [line, column] = [line, column].map(|number| u32::try_from(number.max(1)).unwrap_or(u32::MAX));
        Self { line, column }
    }

    /// The position at the end of `text`, if it starts here.
    pub(crate) fn after(self, text: &str) -> Self {
        text.chars().fold(self, |Self { line, column }, character| match character {
            '\n' => Self { line: line + 1, column: 1 },
            _ => Self { line, column: column + 1 },
        })
    }
}

/// The position of a value (of its key, in a mapping) and those of its children. It holds no values, so no secrets.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub position: Position,
    /// By key, or in a list by index.
    pub(crate) children: Vec<(String, Places)>,
}

impl Places {
    /// The position of the field at `path`, or of the nearest field around it that was written.
    pub fn locate(&self, path: &str) -> Position {
        self.step(path).map_or(self.position, |(child, rest)| self.children[child].1.locate(rest))
    }

    /// Takes away the places of the items in the list at `path`.
    pub fn take_items(&mut self, path: &str) -> Vec<Self> {
        let items = self.find(path).map(|list| std::mem::take(&mut list.children));
        items.into_iter().flatten().map(|(_, item)| item).collect()
    }

    /// Gives the list at `path` these items.
    pub fn set_items(&mut self, path: &str, items: impl Iterator<Item = Self>) {
        if let Some(list) = self.find(path) {
            list.children = items.enumerate().map(|(index, item)| (index.to_string(), item)).collect();
        }
    }

    fn find(&mut self, path: &str) -> Option<&mut Self> {
        if path.is_empty() {
            return Some(self);
        }
        let (child, rest) = self.step(path)?;
        self.children[child].1.find(rest)
    }

    /// The child that `path` starts with, and the rest of the path. Keys can hold dots, so the longest match wins.
    fn step<'p>(&self, path: &'p str) -> Option<(usize, &'p str)> {
        let (path, close) = path.strip_prefix('[').map_or((path.strip_prefix('.').unwrap_or(path), ""), |p| (p, "]"));
        let matches = self.children.iter().enumerate().filter_map(|(child, (name, _))| {
            Some((child, path.strip_prefix(name.as_str())?.strip_prefix(close).filter(|rest| starts_a_step(rest))?))
        });
        matches.min_by_key(|(_, rest)| rest.len())
    }
}

/// Whether a path such as `a.b[0]` was cut between two steps, given the part after the cut.
pub fn starts_a_step(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with(['.', '['])
}
