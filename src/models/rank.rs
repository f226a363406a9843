//! Which installed model is the default.

use std::cmp::Reverse;

use super::catalogue;

/// The original hako's tiers, best first.
const TIERS: [&str; 3] = ["koi", "koi-mini", "sho"];

/// Sorts the best model first: the original's tiers, with the newest fine-tune before the stock
/// model, then the catalogue's order, then everything else by name.
pub fn rank(name: &str) -> impl Ord + use<> {
    let name = name.to_lowercase();
    let in_catalogue = catalogue::entries().iter().position(|entry| entry.name == name);
    let (place, version) = tier(&name)
        .unwrap_or_else(|| (in_catalogue.map_or(usize::MAX, |place| TIERS.len() + place), Vec::new()));
    (place, Reverse(version), name)
}

/// For `hako-<tier>-stock` or `hako-<tier>-v<version>`: the tier's place and the version's numbers.
fn tier(name: &str) -> Option<(usize, Vec<u64>)> {
    TIERS.iter().enumerate().find_map(|(place, tier)| {
        let edition = name.strip_prefix("hako-")?.strip_prefix(tier)?.strip_prefix('-')?;
        if edition == "stock" {
            return Some((place, Vec::new()));
        }
        let numbers = edition.strip_prefix('v')?.split(|c: char| !c.is_ascii_digit());
        Some((place, numbers.map(|number| number.parse().unwrap_or(0)).collect()))
    })
}

/// Whether `wanted` is the name of this model, or of its tier as in `koi` or `hako-koi`.
pub fn answers_to(name: &str, wanted: &str) -> bool {
    let (name, wanted) = (name.to_lowercase(), wanted.to_lowercase());
    name == wanted || tier(&name).is_some_and(|(place, _)| TIERS[place] == wanted.trim_start_matches("hako-"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn tiers_then_versions_then_the_catalogue() {
        let best_first = [
            "hako-koi-v0.10",
            "hako-koi-v0.9",
            "hako-koi-stock",
            "hako-koi-mini-v1",
            "hako-koi-mini-stock",
            "hako-sho-stock",
            "qwen3-4b",
            "smollm2-1.7b",
            "smollm2-135m",
            "another",
        ];
        assert!(best_first.map(super::rank).is_sorted_by(|a, b| a < b));
    }
}
