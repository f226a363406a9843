//! How many other files refer to each definition, judged by names and imports.

use std::collections::HashMap;

use super::{
    definition::Definition,
    file::{File, folder_and_stem},
    terms::{hash, parts},
};
use crate::words::is_among;

/// Of the files that have a common name, only so many are looked at, or the work would be quadratic.
const SAMPLE: usize = 32;
/// Files that stand for their folder.
const INDEXES: &str = "mod lib index __init__";

#[derive(Default)]
struct Name<'a> {
    definitions: usize,
    /// Then an import that has the name is most likely of the folder.
    is_a_folder: bool,
    mentioned_in: Vec<&'a File>,
}

/// A figure for each definition of each file.
pub fn users(files: &[File]) -> Vec<Vec<f32>> {
    let mut names: HashMap<u32, Name> = HashMap::new();
    for definition in files.iter().flat_map(File::api) {
        names.entry(hash(&definition.name)).or_default().definitions += 1;
    }
    for file in files {
        names
            .entry(hash(folder_and_stem(folder_and_stem(&file.path).0).1))
            .and_modify(|name| name.is_a_folder = true);
        for mention in file.mentions.iter() {
            names.entry(mention).and_modify(|name| name.mentioned_in.push(file));
        }
    }
    let of_file = |file| {
        let home = Home::new(file);
        let of_one =
            |own: &Definition| if own.is_local { 0.0 } else { home.users(own, &names[&hash(&own.name)]) };
        file.definitions.iter().map(of_one).collect()
    };
    files.iter().map(of_file).collect()
}

/// The file that has a definition.
struct Home<'a> {
    file: &'a File,
    /// What an import of it would name.
    module: u32,
    /// The folder, where its other files need no import.
    package: Option<&'a str>,
}

impl<'a> Home<'a> {
    fn new(file: &'a File) -> Self {
        let ((folder, stem), language) = (folder_and_stem(&file.path), file.language().name);
        let module =
            if is_among(INDEXES, stem) || language == "go" { folder_and_stem(folder).1 } else { stem };
        Self { file, module: hash(module), package: is_among("go java", language).then_some(folder) }
    }

    fn users(&self, definition: &Definition, name: &Name) -> f32 {
        let (mentions, rivals) = (name.mentioned_in.len(), name.definitions as f32);
        // Two, because C declares what it defines.
        if mentions <= 1 || (name.definitions <= 2 && parts(&definition.name).nth(1).is_some()) {
            return mentions.saturating_sub(1) as f32;
        }
        // A name such as `new` could be anyone's, so it takes more to count.
        let (own, owner) = (hash(&definition.name), hash(&definition.owner));
        let likelihood = |other: &&File| match *other {
            other if std::ptr::eq(other, self.file) => 0.0,
            other if !definition.owner.is_empty() => f32::from(other.mentions.has(owner)) / rivals.sqrt(),
            other if self.module != own && other.imports.has(self.module) => 1.0 / rivals.sqrt(),
            other if other.imports.has(own) && !name.is_a_folder => 1.0 / rivals,
            other if self.package == Some(folder_and_stem(&other.path).0) => 1.0 / rivals,
            _ => 0.0,
        };
        let sample = name.mentioned_in.iter().step_by(mentions.div_ceil(SAMPLE));
        sample.clone().map(likelihood).sum::<f32>() * mentions as f32 / sample.len() as f32
    }
}
