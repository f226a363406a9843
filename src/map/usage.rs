//! How many other files refer to each definition, judged by names alone.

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
struct Name {
    definitions: usize,
    /// The indexes of those that mention it, in order.
    files: Vec<u32>,
}

/// A figure for each definition of each file.
pub fn users(files: &[File]) -> Vec<Vec<f32>> {
    let mut names: HashMap<u32, Name> = HashMap::new();
    for definition in files.iter().flat_map(|file| &file.definitions) {
        names.entry(hash(&definition.name)).or_default().definitions += 1;
    }
    for (index, file) in files.iter().enumerate() {
        for mention in &file.mentions {
            names.entry(*mention).and_modify(|name| name.files.push(index as u32));
        }
    }
    let of_file = |(index, file): (usize, &File)| {
        let of_one = |own: &Definition| count(own, index, &names[&hash(&own.name)], files);
        file.definitions.iter().map(of_one).collect()
    };
    files.iter().enumerate().map(of_file).collect()
}

fn count(definition: &Definition, home: usize, name: &Name, files: &[File]) -> f32 {
    let others = name.files.len().saturating_sub(1) as f32;
    if definition.is_local || others == 0.0 {
        return 0.0;
    }
    // Two, because C declares what it defines.
    if name.definitions <= 2 && parts(&definition.name).nth(1).is_some() {
        return others;
    }
    // A name such as `new` could be anyone's, so a file must also name its owner or module.
    let (folder, stem) = folder_and_stem(&files[home].path);
    let is_by_folder = is_among(INDEXES, stem) || files[home].path.ends_with(".go");
    let module = if is_by_folder { folder_and_stem(folder).1 } else { stem };
    let qualifier = hash(if definition.owner.is_empty() { module } else { &definition.owner });
    let sample = name.files.iter().step_by(name.files.len().div_ceil(SAMPLE));
    let refers = |&&index: &&u32| {
        index as usize != home && files[index as usize].mentions.binary_search(&qualifier).is_ok()
    };
    let share = sample.clone().filter(refers).count() as f32 / sample.len() as f32;
    // Even then it may be the same method of another type.
    let doubt = if definition.owner.is_empty() { 1.0 } else { (name.definitions as f32).sqrt() };
    share * name.files.len() as f32 / doubt
}
