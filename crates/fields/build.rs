//! Packs `table.txt`, whose head explains it, into the arrays that `src/table.rs` includes.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

type Fallible<T> = Result<T, Box<dyn Error>>;

/// Rust source for each array.
#[derive(Default)]
struct Packed {
    variants: Vec<String>,
    structs: Vec<String>,
    fields: Vec<String>,
    markers: Vec<String>,
    text: String,
    starts: HashMap<String, usize>,
}

/// What follows the fixed columns of a line.
struct Options<'a>(&'a [&'a str]);

impl Options<'_> {
    fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }

    fn value(&self, name: &str) -> &str {
        self.0.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
    }
}

impl Packed {
    fn span(&mut self, text: &str) -> String {
        let start = *self.starts.entry(text.into()).or_insert_with(|| {
            self.text.push_str(text);
            self.text.len() - text.len()
        });
        format!("Span({start}, {})", text.len())
    }

    fn add_struct(&mut self, variant: &str, package: &str, api_version: &str, options: &Options) {
        let name = if options.value("name").is_empty() { variant } else { options.value("name") };
        let api_version = if options.has("kind") { api_version } else { "" };
        let [name, package, api_version] = [name, package, api_version].map(|text| self.span(text));
        self.variants.push(variant.into());
        self.structs.push(format!(
            "Row {{ of: Struct::{variant}, name: {name}, package: {package}, api_version: {api_version}, \
             is_atomic: {}, first_field: {} }}",
            options.has("atomic"),
            self.fields.len(),
        ));
    }

    fn add_field(&mut self, name: &str, numbers: &str, spelling: &str, options: &Options) -> Fallible<()> {
        let mut path = [0u8; 3];
        for (depth, number) in numbers.split('.').filter(|number| *number != "-").enumerate() {
            *path.get_mut(depth).ok_or("embedded too deeply")? = number.parse()?;
        }
        let (prefix, element) = spelling.split_at(spelling.find(char::is_alphabetic).ok_or("no type")?);
        let shape = match prefix {
            "" | "*" => "One",
            "[]" => "List",
            "{}" => "Map",
            _ => return Err("unknown shape".into()),
        };
        let kind = if element.starts_with(char::is_uppercase) {
            format!("Object(Struct::{element})")
        } else {
            element[..1].to_uppercase() + &element[1..]
        };
        let presence = match (prefix == "*", options.has("always")) {
            (false, false) => "UnlessZero",
            (false, true) => "Always",
            (true, false) => "UnlessNull",
            (true, true) => "AlwaysOrNull",
        };
        let (name, markers) = (self.span(name), self.markers(options));
        self.fields.push(format!(
            "Field {{ name: {name}, numbers: {path:?}, shape: Shape::{shape}, kind: Type::{kind}, \
             presence: Presence::{presence}, is_required: {}, markers: {markers} }}",
            options.has("required"),
        ));
        Ok(())
    }

    /// The index of the field's markers, which most fields share.
    fn markers(&mut self, options: &Options) -> usize {
        let is_set_or_atomic = if options.has("set") { "Set" } else { "Atomic" };
        let list_type = if options.value("keys").is_empty() { is_set_or_atomic } else { "Map" };
        let is_atomic = (options.has("atomic") || options.has("granular")).then(|| options.has("atomic"));
        let [keys, patch, merge_key, default, choices] =
            ["keys", "patch", "by", "default", "enum"].map(|name| self.span(options.value(name)));
        let row = format!(
            "Markers {{ list_type: ListType::{list_type}, is_atomic: {is_atomic:?}, keys: {keys}, patch: {patch}, \
             merge_key: {merge_key}, default: {default}, choices: {choices} }}"
        );
        self.markers.iter().position(|known| *known == row).unwrap_or_else(|| {
            self.markers.push(row);
            self.markers.len() - 1
        })
    }
}

fn array(name: &str, item: &str, rows: &[String]) -> String {
    format!("static {name}: [{item}; {}] = [\n{}\n];\n", rows.len(), rows.join(",\n"))
}

fn main() -> Fallible<()> {
    println!("cargo::rerun-if-changed=table.txt");
    let table = fs::read_to_string("table.txt")?;
    let mut packed = Packed::default();
    let mut package = ("", "");
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let (spaced, choices) = line.split_at(line.find("enum=").unwrap_or(line.len()));
        let words: Vec<_> = spaced.split_whitespace().chain([choices]).filter(|word| !word.is_empty()).collect();
        match (line.starts_with(' '), words.as_slice()) {
            (_, []) => {}
            (false, ["package", name, api_version]) => package = (name, api_version),
            (false, [variant, options @ ..]) => packed.add_struct(variant, package.0, package.1, &Options(options)),
            (true, [name, numbers, spelling, options @ ..]) => {
                let added = packed.add_field(name, numbers, spelling, &Options(options));
                added.map_err(|cause| format!("{line}: {cause}"))?;
            }
            _ => return Err(format!("{line}: a field has a name, a number and a type").into()),
        }
    }
    let source = [
        "/// A type that has fields.\n#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]\n".into(),
        format!("pub enum Struct {{\n{}\n}}\n", packed.variants.join(",\n")),
        array("STRUCTS", "Row", &packed.structs),
        array("FIELDS", "Field", &packed.fields),
        array("MARKERS", "Markers", &packed.markers),
        format!("const TEXT: &str = {:?};\n", packed.text),
    ];
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("table.rs"), source.concat())?)
}
