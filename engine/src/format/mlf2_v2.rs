//! MLF2 version 2, the original hako's format: GGUF's blocks behind a fixed header.

use std::{fs::File, path::Path};

use super::{Header, Info, Source, Tensor, gguf::quant_numbered, reader::Reader, source::Storage};
use crate::{
    Architecture, Config, Result, Token,
    error::{Checked, InFile, require},
    tokenizer::{Kind, MAX_TOKENS, Vocabulary},
};

const HAS_BIASES: u32 = 1;
const TIED_OUTPUT: u32 = 2;
const ROPE_NEIGHBOURS: u32 = 4;

pub fn open(path: &Path, file: File, bytes: &[u8]) -> Result<Source> {
    let (header, vocabulary) = read(bytes).in_file(path)?;
    let mut storage = Storage::default();
    storage.add_file(path, file, bytes.len(), &header.tensors).in_file(path)?;
    Ok(Source { header, path: path.to_owned(), vocabulary, storage })
}

fn read(bytes: &[u8]) -> Checked<(Header, Vocabulary)> {
    let mut reader = Reader::at(bytes, 8);
    let architecture = match reader.read::<u32>()? {
        0 => Architecture::Qwen2,
        1 => Architecture::Llama,
        2 => Architecture::Qwen3,
        3 => {
            return Err("architecture 3 is the original hako's private design, which is not supported".into());
        }
        other => return Err(format!("architecture {other} is unknown")),
    };
    let [layers, width, heads, kv_heads, head_size, feed_forward, context, vocabulary] =
        reader.read::<[u32; 8]>()?.map(|size| size as usize);
    let [rope_base, rms_epsilon]: [f32; 2] = reader.read()?;
    let flags: u32 = reader.read()?;
    require!(
        flags & !(HAS_BIASES | TIED_OUTPUT | ROPE_NEIGHBOURS) == 0,
        "the header has unknown flags: {flags:#x}"
    );
    // Early llama files lack the flag and mean it.
    let rope_neighbours = flags & ROPE_NEIGHBOURS != 0 || architecture == Architecture::Llama;
    #[rustfmt::skip]
    let config = Config {
        architecture, layers, width, heads, kv_heads, head_size, feed_forward, context, vocabulary,
        rope_base, rope_neighbours, rms_epsilon,
    };

    let count = reader.size32()?;
    let (directory, tokenizer, data) = (reader.size64()?, reader.size64()?, reader.size64()?);
    let [_start, end]: [Token; 2] = reader.read()?;
    let mut entries = Reader::at(bytes, directory);
    let mut tensors = (0..count).map(|_| read_tensor(&mut entries, data)).collect::<Checked<Vec<_>>>()?;
    if flags & TIED_OUTPUT != 0 {
        tensors.retain(|tensor| tensor.name != "output.weight");
    }
    let has = |name| tensors.iter().any(|tensor| tensor.name == name);
    require!(flags & TIED_OUTPUT != 0 || has("output.weight"), "tensor output.weight is missing");
    require!(flags & HAS_BIASES == 0 || has("blk.0.attn_q.bias"), "tensor blk.0.attn_q.bias is missing");

    let vocabulary = read_vocabulary(Reader::at(bytes, tokenizer))?;
    let mut info = Info::infer(architecture, &vocabulary, None);
    info.stop_at(end);
    Ok((Header { config, info, tensors }, vocabulary))
}

fn read_tensor(reader: &mut Reader, data: usize) -> Checked<Tensor> {
    let name = reader.text(48)?.trim_end_matches('\0');
    let (quant, rank) = (quant_numbered(reader.read()?, name)?, reader.size32()?);
    let dimensions = [reader.size64()?, reader.size64()?, reader.size64()?, reader.size64()?];
    let dimensions =
        dimensions.get(..rank).ok_or_else(|| format!("tensor {name:?} claims {rank} dimensions"))?;
    let tensor = Tensor::new(name, quant, dimensions, data.saturating_add(reader.size64()?))?;
    let size = reader.size64()?;
    require!(
        size == tensor.source_bytes(),
        "tensor {name:?} has {size} bytes, which does not match its shape"
    );
    Ok(tensor)
}

fn read_vocabulary(mut reader: Reader) -> Checked<Vocabulary> {
    let (token_count, merge_count) = (reader.size32()?, reader.size32()?);
    require!(
        token_count <= MAX_TOKENS && merge_count <= 4 * MAX_TOKENS,
        "the tokenizer claims {token_count} tokens and {merge_count} merges"
    );
    let mut tokens = Vec::new();
    for _ in 0..token_count {
        let (kind, length) = (reader.read::<u8>()?, reader.size32()?);
        tokens.push((Kind::from_gguf(kind.into()), reader.text(length)?));
    }
    let merges = (0..merge_count).map(|_| reader.size32().and_then(|length| reader.text(length)));
    Vocabulary::from_spellings(&tokens, &merges.collect::<Checked<Vec<_>>>()?)
}
