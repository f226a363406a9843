//! MLF2 version 3, the tiled form. `docs/mlf2.md` is its specification.

use std::path::Path;

use bytemuck::cast_slice;

use super::{Header, map, reader::Reader, source::identify};
use crate::{
    Quant, Result,
    error::{Checked, InFile, require},
    simd::Lanes,
    tokenizer::{Kind, Vocabulary},
};

const MAGIC: &[u8] = b"MLF2";
pub const VERSION: u32 = 3;
const DATA_ALIGNMENT: usize = 4096;

pub fn version(bytes: &[u8]) -> Option<u32> {
    Reader::at(bytes.strip_prefix(MAGIC)?, 0).read().ok()
}

/// Whether a file claims to be MLF2 version 3, and so runs without conversion.
pub fn is_tiled(path: &Path) -> bool {
    map(path).is_ok_and(|(_, bytes)| version(&bytes) == Some(VERSION))
}

/// Everything in a file before its tensors.
pub fn preamble(header: &Header, vocabulary: &Vocabulary) -> Vec<u8> {
    let json = serde_json::to_vec(header).expect("a header is plain data");
    let Vocabulary { kinds, ends, text, merges } = vocabulary;
    let sizes = [json.len(), kinds.len(), merges.len(), text.len()].map(|size| size as u32);
    let kinds: Vec<u8> = kinds.iter().map(|&kind| kind as u8).collect();
    let mut bytes = [
        MAGIC,
        &VERSION.to_le_bytes(),
        cast_slice(&sizes),
        &json,
        &kinds,
        cast_slice(ends),
        cast_slice(merges),
        text,
    ]
    .concat();
    bytes.resize(bytes.len().next_multiple_of(DATA_ALIGNMENT), 0);
    bytes
}

/// Checks a whole file, and returns its header, its vocabulary and where its tensors start.
pub fn read(bytes: &[u8]) -> Checked<(Header, Vocabulary, usize)> {
    require!(version(bytes) == Some(VERSION), "{}", identify(bytes));
    let mut reader = Reader::at(bytes, 8);
    let [json, tokens, merges, text] = reader.read::<[u32; 4]>()?.map(|size| size as usize);
    let header: Header = serde_json::from_slice(reader.bytes(json)?)
        .map_err(|error| format!("the header is damaged: {error}"))?;
    header.check()?;

    let kinds = reader.bytes(tokens)?.iter().map(|&number| Kind::ALL.get(usize::from(number)).copied());
    let vocabulary = Vocabulary {
        kinds: kinds.collect::<Option<_>>().ok_or("the tokenizer is damaged")?,
        ends: reader.read_many(tokens)?,
        merges: reader.read_many(merges)?,
        text: reader.read_many(text)?,
    };
    vocabulary.check(header.config.vocabulary)?;

    let data_start = reader.position.next_multiple_of(DATA_ALIGNMENT);
    for tensor in header.tensors.iter().rev() {
        let name = &tensor.name;
        require!(tensor.offset % size_of::<Lanes>() == 0, "tensor {name} is not aligned");
        require!(tensor.rows > 1 || tensor.quant == Quant::F32, "vector {name} is not F32");
        Reader::at(bytes, data_start.saturating_add(tensor.offset)).bytes(tensor.tiled_bytes())?;
    }
    Ok((header, vocabulary, data_start))
}

impl Header {
    /// Checks an MLF2 version 3 file without loading it.
    pub fn read(path: &Path) -> Result<Self> {
        read(&map(path)?.1).map(|(header, ..)| header).in_file(path)
    }
}
