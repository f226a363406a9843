//! A Hugging Face model folder: weights in safetensors files, beside their JSON descriptions.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Header, Info, Source, Tensor,
    hf_config::{GenerationConfig, HfConfig},
    hf_tokenizer::HfTokenizer,
    map,
    reader::Reader,
    source::{Storage, identify},
};
use crate::{
    Quant, Result,
    error::{Checked, InFile, require},
};

/// The format's own limit on its header, which suits the other JSON files too.
const MAX_JSON_BYTES: usize = 100_000_000;

const LAYER_NAMES: [(&str, &str); 11] = [
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (usize, usize),
}

pub fn recognizes(bytes: &[u8]) -> bool {
    bytes.get(4..9) == Some(b"\0\0\0\0{")
}

pub fn open(folder: &Path) -> Result<Source> {
    let config_path = folder.join("config.json");
    let settings: HfConfig = read_json(&config_path)?;
    let config = settings.config().in_file(&config_path)?;
    let tokenizer_path = folder.join("tokenizer.json");
    let tokenizer: HfTokenizer = read_json(&tokenizer_path)?;
    let vocabulary = tokenizer.vocabulary().in_file(&tokenizer_path)?;
    let splitter = tokenizer.splitter().in_file(&tokenizer_path)?;

    let mut info = Info::infer(config.architecture, &vocabulary, Some(splitter));
    settings.generation.apply(&mut info);
    if let Some(generation) = read_optional::<GenerationConfig>(&folder.join("generation_config.json"))? {
        generation.apply(&mut info);
    }

    let shards = read_optional::<Index>(&folder.join("model.safetensors.index.json"))?.map_or_else(
        || BTreeSet::from(["model.safetensors".to_owned()]),
        |index| index.weight_map.into_values().collect(),
    );
    let (mut storage, mut tensors) = (Storage::default(), Vec::new());
    for shard in shards {
        let path = folder.join(Path::new(&shard).file_name().unwrap_or_default());
        let (file, bytes) = map(&path)?;
        let mut found = read_tensors(&bytes).in_file(&path)?;
        found.retain(|tensor| !(settings.tie_word_embeddings && tensor.name == "output.weight"));
        storage.add_file(&path, file, bytes.len(), &found).in_file(&path)?;
        tensors.append(&mut found);
    }
    if !settings.tie_word_embeddings && !tensors.iter().any(|tensor| tensor.name == "output.weight") {
        return Err("tensor lm_head.weight is missing".to_owned()).in_file(folder);
    }
    // Checked first, because the head size decides how many slowdowns there are.
    config.check(tensors.iter()).in_file(folder)?;
    if let Some(slowdowns) = settings.rope_slowdowns(&config).in_file(&config_path)? {
        let name = "rope_freqs.weight";
        tensors.push(Tensor::new(name, Quant::F32, &[slowdowns.len()], 0).in_file(folder)?);
        storage.add_vector(name, slowdowns);
    }
    Ok(Source { header: Header { config, info, tensors }, path: folder.to_owned(), vocabulary, storage })
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_json(&map(path)?.1).in_file(path)
}

fn read_optional<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    path.exists().then(|| read_json(path)).transpose()
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Checked<T> {
    require!(bytes.len() <= MAX_JSON_BYTES, "the JSON is over the limit of {MAX_JSON_BYTES} bytes");
    require!(!bytes.starts_with(b"version "), "{}", identify(bytes));
    serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0).map_err(|error| error.to_string())
}

fn read_tensors(bytes: &[u8]) -> Checked<Vec<Tensor>> {
    require!(recognizes(bytes), "{}", identify(bytes));
    let mut reader = Reader::at(bytes, 0);
    let json = reader.size64().and_then(|length| reader.bytes(length))?;
    let mut tensors = Vec::new();
    for (name, entry) in parse_json::<BTreeMap<String, serde_json::Value>>(json)? {
        if name == "__metadata__" || name.ends_with("rotary_emb.inv_freq") {
            continue;
        }
        let Entry { dtype, mut shape, data_offsets: (start, end) } =
            Entry::deserialize(entry).map_err(|error| format!("tensor {name:.80?}: {error}"))?;
        let quant =
            [Quant::F32, Quant::F16, Quant::BF16].into_iter().find(|quant| quant.to_string() == dtype);
        let quant = quant
            .ok_or_else(|| format!("tensor {name:.80?} is {dtype:.20?}, and hako reads F32, F16 and BF16"))?;
        shape.reverse();
        let tensor = Tensor::new(
            &gguf_name(&name).unwrap_or(name),
            quant,
            &shape,
            reader.position.saturating_add(start),
        )?;
        let matches = end.checked_sub(start) == Some(tensor.source_bytes());
        require!(matches, "the size of tensor {:.80?} does not match its shape", tensor.name);
        tensors.push(tensor);
    }
    Ok(tensors)
}

fn gguf_name(name: &str) -> Option<String> {
    let (stem, part) = name.rsplit_once('.')?;
    Some(match stem {
        "model.embed_tokens" => format!("token_embd.{part}"),
        "model.norm" => format!("output_norm.{part}"),
        "lm_head" => format!("output.{part}"),
        _ => {
            let (layer, role) = stem.strip_prefix("model.layers.")?.split_once('.')?;
            let (_, role) = LAYER_NAMES.iter().find(|(theirs, _)| *theirs == role)?;
            format!("blk.{layer}.{role}.{part}")
        }
    })
}
