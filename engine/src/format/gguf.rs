//! GGUF versions 2 and 3, in one file or several.

use std::path::{Path, PathBuf};

use super::{
    Header, Info, Source, Tensor,
    gguf_metadata::{Metadata, Value},
    map,
    reader::Reader,
    source::{Storage, identify},
};
use crate::{
    Architecture, Config, Quant, Result, Token,
    error::{Checked, InFile, require},
    tokenizer::{Kind, Splitter, Vocabulary},
};

pub const MAGIC: &[u8] = b"GGUF";
const MAX_ENTRIES: usize = 1 << 16;

struct Part<'a> {
    metadata: Metadata<'a>,
    tensors: Vec<Tensor>,
}

/// For a name such as `m-00002-of-00003.gguf`: the stem, the part's number and the count of parts.
pub fn split_part(name: &str) -> Option<(&str, usize, usize)> {
    let (rest, count) = name.strip_suffix(".gguf")?.rsplit_once("-of-")?;
    let (stem, number) = rest.rsplit_once('-')?;
    Some((stem, number.parse().ok()?, count.parse().ok()?))
}

pub fn open(path: &Path, bytes: &[u8]) -> Result<Source> {
    let (mut storage, mut tensors, mut first) = (Storage::default(), Vec::new(), None);
    for part_path in part_paths(path, bytes).in_file(path)? {
        let (file, bytes) = map(&part_path)?;
        let mut part = Part::read(&bytes).in_file(&part_path)?;
        storage.add_file(&part_path, file, bytes.len(), &part.tensors).in_file(&part_path)?;
        tensors.append(&mut part.tensors);
        if first.is_none() {
            first = Some(describe(&part.metadata).in_file(&part_path)?);
        }
    }
    let (mut config, info, vocabulary) = first.expect("there is at least one part");
    let embedding = tensors.iter().find(|tensor| tensor.name == "token_embd.weight");
    config.vocabulary = embedding.map_or(config.vocabulary, |embedding| embedding.rows);
    Ok(Source { header: Header { config, info, tensors }, path: path.to_owned(), vocabulary, storage })
}

fn part_paths(path: &Path, bytes: &[u8]) -> Checked<Vec<PathBuf>> {
    let count = Part::read(bytes)?.metadata.optional("split.count", Value::size)?.unwrap_or(1);
    if count <= 1 {
        return Ok(vec![path.to_owned()]);
    }
    let (stem, ..) = path.file_name().and_then(|name| split_part(name.to_str()?)).ok_or_else(|| {
        format!("this is one of {count} parts, which need names that end like -00001-of-{count:05}.gguf")
    })?;
    let part_path = |number| {
        let part = path.with_file_name(format!("{stem}-{number:05}-of-{count:05}.gguf"));
        require!(part.exists(), "part {number} of {count} is missing: {}", part.display());
        Ok(part)
    };
    (1..=count).map(part_path).collect()
}

impl<'a> Part<'a> {
    fn read(bytes: &'a [u8]) -> Checked<Self> {
        require!(bytes.starts_with(MAGIC), "{}", identify(bytes));
        let mut reader = Reader::at(bytes, MAGIC.len());
        let version: u32 = reader.read()?;
        require!(version.swap_bytes() > 3 || version == 0, "this GGUF file is big-endian");
        require!(matches!(version, 2 | 3), "this is GGUF version {version}, and hako reads versions 2 and 3");
        let (tensor_count, key_count) = (reader.size64()?, reader.size64()?);
        require!(
            tensor_count.max(key_count) <= MAX_ENTRIES,
            "the header claims {tensor_count} tensors and {key_count} keys; the limit is {MAX_ENTRIES}"
        );
        let metadata = Metadata::read(&mut reader, key_count)?;
        // Another architecture is the better reason to refuse than its tensors' types.
        metadata.optional("general.architecture", Value::text)?.map(Architecture::named).transpose()?;
        let mut tensors = (0..tensor_count).map(|_| read_tensor(&mut reader)).collect::<Checked<Vec<_>>>()?;
        let alignment = metadata.optional("general.alignment", Value::size)?.unwrap_or(32);
        require!(alignment.is_power_of_two(), "the alignment is {alignment}, not a power of two");
        for tensor in &mut tensors {
            tensor.offset = tensor.offset.saturating_add(reader.position.next_multiple_of(alignment));
        }
        Ok(Self { metadata, tensors })
    }
}

fn read_tensor(reader: &mut Reader) -> Checked<Tensor> {
    let name = reader.size64().and_then(|length| reader.text(length))?;
    let rank = reader.size32()?;
    require!(rank <= 4, "tensor {name:.80?} claims {rank} dimensions");
    let dimensions = (0..rank).map(|_| reader.size64()).collect::<Checked<Vec<_>>>()?;
    Tensor::new(name, quant_numbered(reader.read()?, name)?, &dimensions, reader.size64()?)
}

pub fn quant_numbered(number: u32, tensor: &str) -> Checked<Quant> {
    const NAMES: &str = "F32 F16 Q4_0 Q4_1 ? ? Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ2_XXS IQ2_XS \
        IQ3_XXS IQ1_S IQ4_NL IQ3_S IQ2_S IQ4_XS I8 I16 I32 I64 F64 IQ1_M BF16 ? ? ? TQ1_0 TQ2_0 ? ? ? MXFP4";
    let name = NAMES.split(' ').nth(number as usize).filter(|name| *name != "?");
    let name = name.map_or_else(|| format!("number {number}"), String::from);
    serde_json::from_value(name.as_str().into()).map_err(|_| {
        format!(
            "tensor {tensor:.80?} has type {name}, which hako does not read; fetch the Q4_K_M file instead"
        )
    })
}

fn describe(metadata: &Metadata) -> Checked<(Config, Info, Vocabulary)> {
    let vocabulary = read_vocabulary(metadata)?;
    let config = read_config(metadata, vocabulary.kinds.len())?;
    let splitter = metadata.optional("tokenizer.ggml.pre", Value::text)?.map(|name| match name {
        "qwen2" | "deepseek-r1-qwen" => Ok(Splitter::Qwen2),
        "llama3" | "llama-v3" | "llama-bpe" => Ok(Splitter::Llama3),
        "smollm" => Ok(Splitter::Smollm),
        _ => Err(format!("pre-tokenizer {name:.40?} is not supported; hako has qwen2, llama3 and smollm")),
    });
    let mut info = Info::infer(config.architecture, &vocabulary, splitter.transpose()?);
    info.name = metadata.optional("general.name", Value::text)?.unwrap_or_default().to_owned();
    let licence = |key| metadata.optional(key, Value::text);
    info.licence = licence("general.license.name")?.or(licence("general.license")?).map(String::from);

    let token = |role| {
        metadata
            .optional(&format!("tokenizer.ggml.{role}_token_id"), |value| Token::try_from(value.size()?).ok())
    };
    for token in [token("eos")?, token("eot")?, token("eom")?].into_iter().flatten() {
        info.stop_at(token);
    }
    if let Some(adds) = metadata.optional("tokenizer.ggml.add_bos_token", Value::size)? {
        info.start_token = token("bos")?.filter(|_| adds != 0);
    }
    Ok((config, info, vocabulary))
}

fn read_config(metadata: &Metadata, vocabulary: usize) -> Checked<Config> {
    let architecture = Architecture::named(metadata.required("general.architecture", Value::text)?)?;
    let key = |name: &str| format!("{architecture}.{name}");
    let size = |name| metadata.required(&key(name), Value::size);
    let size_or =
        |name, default| metadata.optional(&key(name), Value::size).map(|size| size.unwrap_or(default));

    let (width, heads) = (size("embedding_length")?, size("attention.head_count")?);
    let head_size = size_or("attention.key_length", width / heads.max(1))?;
    require!(
        size_or("rope.dimension_count", head_size)? == head_size,
        "RoPE over part of a head is not supported"
    );
    require!(size_or("expert_count", 0)? == 0, "mixtures of experts are not supported");
    let scaling = metadata.optional(&key("rope.scaling.type"), Value::text)?.unwrap_or("none");
    require!(
        scaling == "none",
        "RoPE scaling {scaling:.40?} is not supported; use the model's standard-context file"
    );
    Ok(Config {
        architecture,
        layers: size("block_count")?,
        width,
        heads,
        kv_heads: size_or("attention.head_count_kv", heads)?,
        head_size,
        feed_forward: size("feed_forward_length")?,
        context: size("context_length")?,
        vocabulary,
        rope_base: metadata.optional(&key("rope.freq_base"), Value::number)?.unwrap_or(10_000.0) as f32,
        rope_neighbours: architecture == Architecture::Llama,
        rms_epsilon: metadata.required(&key("attention.layer_norm_rms_epsilon"), Value::number)? as f32,
    })
}

fn read_vocabulary(metadata: &Metadata) -> Checked<Vocabulary> {
    let model = metadata.required("tokenizer.ggml.model", Value::text)?;
    require!(model == "gpt2", "tokenizer {model:.40?} is not supported; hako reads byte-level BPE");
    let spellings = metadata.required("tokenizer.ggml.tokens", |value| value.list(Value::text))?;
    let kinds = metadata.required("tokenizer.ggml.token_type", |value| value.list(Value::size))?;
    require!(
        kinds.len() == spellings.len(),
        "there are {} tokens but {} token types",
        spellings.len(),
        kinds.len()
    );
    let merges = metadata.optional("tokenizer.ggml.merges", |value| value.list(Value::text))?;
    let tokens: Vec<_> = kinds.into_iter().map(Kind::from_gguf).zip(spellings).collect();
    Vocabulary::from_spellings(&tokens, &merges.unwrap_or_default())
}
