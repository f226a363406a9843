//! The map cut to a size for a model's prompt.

use std::{collections::HashSet, ops::Range};

use super::{CodeMap, Kind, file::File, find::Scored, listing::one_line};
use crate::words::clip;

const MAX_SIGNATURE_BYTES: usize = 120;
/// What a file's second definition is worth beside its first, and so on, so that no file takes it all.
const DECAY: f32 = 0.8;
/// The worth of the best match, and of a file that is named, beside that of the most used definition.
const FOR_RELEVANCE: f32 = 6.0;
const FOR_BEING_NAMED: f32 = 8.0;

impl CodeMap {
    /// Files with their chief signatures, the most used and the most to do with `about` first, and then a
    /// note of what is left out. It is empty if no definition fits.
    pub fn outline(&self, about: &str, most_bytes: usize) -> String {
        let all: Vec<_> = self.scored(about).filter(|own| !own.definition.is_local).collect();
        let files = file_ranges(&all);
        let mut room = most_bytes.saturating_sub(note(all.len(), files.len()).len());
        let (mut chosen, mut order) = (vec![false; all.len()], Vec::new());
        let (mut opened, mut names) = (vec![false; files.len()], HashSet::new());
        for (file, index) in ranked(&all, &files, about) {
            let own = all[index].definition;
            let wanted: Vec<_> = with_those_around(&all, index).filter(|&index| !chosen[index]).collect();
            let heading = if opened[file] { 0 } else { heading(all[index].file).len() };
            let bytes = heading + wanted.iter().map(|&index| row(&all[index]).len()).sum::<usize>();
            // One overload is enough, and so is one of a C function's two signatures.
            let is_c = all[index].file.path.ends_with(['c', 'h']);
            if !names.insert(((!is_c).then_some(file), &own.owner, &own.name)) {
                continue;
            }
            match room.checked_sub(bytes) {
                Some(left) => room = left,
                None if room < MAX_SIGNATURE_BYTES => break,
                None => continue,
            }
            wanted.into_iter().for_each(|index| chosen[index] = true);
            if !std::mem::replace(&mut opened[file], true) {
                order.push(file);
            }
        }
        let mut outline = String::new();
        for range in order.iter().map(|&file| files[file].clone()) {
            outline += &heading(all[range.start].file);
            outline.extend(range.filter(|&index| chosen[index]).map(|index| row(&all[index])));
        }
        let left_out = chosen.iter().filter(|&&chosen| !chosen).count();
        if left_out > 0 && !outline.is_empty() {
            outline += &note(left_out, files.len() - order.len());
        }
        outline
    }
}

fn file_ranges(all: &[Scored]) -> Vec<Range<usize>> {
    let mut end = 0;
    let files = all.chunk_by(|a, b| std::ptr::eq(a.file, b.file));
    files
        .map(|own| {
            end += own.len();
            end - own.len()..end
        })
        .collect()
}

/// The index of each definition's file, and its own, from the worthiest.
fn ranked(all: &[Scored], files: &[Range<usize>], about: &str) -> impl Iterator<Item = (usize, usize)> {
    let most = |of: fn(&Scored) -> f32| all.iter().map(of).fold(f32::MIN_POSITIVE, f32::max);
    let (most_users, most_relevance) = (most(|own| own.users), most(|own| own.relevance * own.standing));
    let paths: HashSet<_> = about
        .split(|c: char| !c.is_alphanumeric() && !"/._-".contains(c))
        .map(|path| path.trim_prefix("./").trim_end_matches(['.', '/']))
        .collect();
    let mut ranked = Vec::new();
    for (file, range) in files.iter().enumerate() {
        let named = FOR_BEING_NAMED * naming(&all[range.start].file.path, &paths);
        let worth = |own: &Scored| {
            // The powers flatten use, and let only what is near the best count as relevant.
            let used = ((own.users + 0.1) / (most_users + 0.1)).sqrt() * own.standing.powi(3);
            let relevant = (own.relevance * own.standing / most_relevance).powi(4);
            used + FOR_RELEVANCE * relevant + named * own.standing
        };
        // An `impl` only comes with one of its methods.
        let candidates = range.clone().filter(|&index| all[index].definition.kind != Kind::Impl);
        let mut own: Vec<_> = candidates.map(|index| (worth(&all[index]), index)).collect();
        own.sort_by(|a, b| b.0.total_cmp(&a.0));
        let decayed =
            own.into_iter().zip(0..).map(|((worth, index), place)| (worth * DECAY.powi(place), file, index));
        ranked.extend(decayed);
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, file, index)| (file, index))
}

/// 1 if the path or its end is among `paths`, and less if one of its folders is.
fn naming(path: &str, paths: &HashSet<&str>) -> f32 {
    let splits = || path.match_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]));
    if paths.contains(path) || splits().any(|(_, end)| paths.contains(end)) {
        1.0
    } else if splits().any(|(folder, _)| folder.contains('/') && paths.contains(folder)) {
        0.2
    } else {
        0.0
    }
}

fn with_those_around(all: &[Scored], index: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(index), |&inner| {
        let depth = all[inner].definition.depth.checked_sub(1)?;
        all[..inner].iter().rposition(|outer| outer.definition.depth == depth)
    })
}

fn heading(file: &File) -> String {
    format!("{}\n", one_line(&file.path))
}

fn row(Scored { definition, .. }: &Scored) -> String {
    // A value would cost tokens, and may be a password.
    let without_value = definition.signature.split_once('=').filter(|_| definition.kind.is_value());
    let signature = without_value.map_or(&*definition.signature, |(declaration, _)| declaration.trim_end());
    format!("{}{}\n", " ".repeat(definition.depth + 1), clip(signature, MAX_SIGNATURE_BYTES, "…"))
}

fn note(definitions: usize, files: usize) -> String {
    format!("[left out: {definitions} definitions, {files} whole files]\n")
}
