//! A list of hashes that is stored as plain bytes. They are most of the cache, and as separate
//! integers they would take most of the time to load it.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Default)]
pub struct Hashes(Box<[[u8; 4]]>);

impl Hashes {
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied().map(u32::from_le_bytes)
    }

    /// The list must be sorted.
    pub fn has(&self, hash: u32) -> bool {
        self.0.binary_search_by_key(&hash, |&bytes| u32::from_le_bytes(bytes)).is_ok()
    }
}

impl FromIterator<u32> for Hashes {
    fn from_iter<T: IntoIterator<Item = u32>>(hashes: T) -> Self {
        Self(hashes.into_iter().map(u32::to_le_bytes).collect())
    }
}

impl Serialize for Hashes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_flattened())
    }
}

impl<'de> Deserialize<'de> for Hashes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.as_chunks().0.into()))
    }
}
