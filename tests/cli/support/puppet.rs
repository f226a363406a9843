//! A model whose next token depends only on its last, by a table that the test gives.

use std::fs;

use serde_json::{Map, Value, json};

use super::{Sandbox, fixture};

/// Room for a channel for each token.
const WIDTH: usize = 352;
pub const CERTAIN: f32 = 30.0;

/// Installs it as the configured model, with Qwen3's chat format. `logit` takes the spellings of the last
/// token and the next.
pub fn install(sandbox: &Sandbox, settings: &str, logit: impl Fn(&str, &str) -> f32) {
    install_with(sandbox, settings, &["<think>", "</think>"], logit);
}

/// Its every reply is one token, which spells `reply`.
pub fn install_saying(sandbox: &Sandbox, settings: &str, reply: &str) {
    install_with(sandbox, settings, &[reply], reciting(&[reply]));
}

fn install_with(sandbox: &Sandbox, settings: &str, tokens: &[&str], logit: impl Fn(&str, &str) -> f32) {
    let read = |name: &str| serde_json::from_slice::<Value>(&fs::read(fixture(name)).unwrap()).unwrap();
    let (mut config, mut tokenizer) = (read("qwen3/config.json"), read("qwen3/tokenizer.json"));
    let added = tokenizer["added_tokens"].as_array_mut().unwrap();
    added.extend((330..).zip(tokens).map(|(id, tag)| json!({ "id": id, "content": tag, "special": false })));
    let mut spellings = vec![String::new(); WIDTH];
    let tags =
        added.clone().into_iter().map(|tag| (tag["content"].as_str().unwrap().into(), tag["id"].clone()));
    for (spelling, id) in tokenizer["model"]["vocab"].as_object().unwrap().clone().into_iter().chain(tags) {
        spellings[id.as_u64().unwrap() as usize] = spelling.replace('Ċ', "\n");
    }
    for (key, size) in [
        ("hidden_size", WIDTH),
        ("vocab_size", WIDTH),
        ("num_hidden_layers", 1),
        ("max_position_embeddings", 16384),
    ] {
        config[key] = size.into();
    }

    let (mut header, mut data) = (Map::new(), Vec::new());
    let mut add = |name: &str, shape: &[usize], weight: &dyn Fn(usize, usize) -> f32| {
        let start = data.len();
        data.extend(
            (0..shape.iter().product()).flat_map(|at: usize| weight(at / WIDTH, at % WIDTH).to_le_bytes()),
        );
        header.insert(
            format!("{name}.weight"),
            json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] }),
        );
    };
    add("model.embed_tokens", &[WIDTH, WIDTH], &|token, channel| f32::from(token == channel));
    add("model.norm", &[WIDTH], &|_, _| (WIDTH as f32).powf(-0.5));
    add("lm_head", &[WIDTH, WIDTH], &|next, last| logit(&spellings[last], &spellings[next]));
    let layer: [(&str, &[usize]); 11] = [
        ("input_layernorm", &[WIDTH]),
        ("self_attn.q_proj", &[128, WIDTH]),
        ("self_attn.k_proj", &[64, WIDTH]),
        ("self_attn.v_proj", &[64, WIDTH]),
        ("self_attn.q_norm", &[32]),
        ("self_attn.k_norm", &[32]),
        ("self_attn.o_proj", &[WIDTH, 128]),
        ("post_attention_layernorm", &[WIDTH]),
        ("mlp.gate_proj", &[96, WIDTH]),
        ("mlp.up_proj", &[96, WIDTH]),
        ("mlp.down_proj", &[WIDTH, 96]),
    ];
    layer.iter().for_each(|(name, shape)| add(&format!("model.layers.0.{name}"), shape, &|_, _| 0.0));

    let header = Value::Object(header).to_string();
    sandbox.write(
        "~/puppet/model.safetensors",
        [&header.len().to_le_bytes(), header.as_bytes(), &data].concat(),
    );
    sandbox.write("~/puppet/config.json", config.to_string());
    sandbox.write("~/puppet/tokenizer.json", tokenizer.to_string());
    let sampling = json!({ "do_sample": true, "temperature": 1.0, "top_k": 0, "top_p": 1.0 });
    sandbox.write("~/puppet/generation_config.json", sampling.to_string());
    sandbox.configure(&format!("model = '../home/puppet'\n{settings}"));
}

/// The model writes each token after the one before it, from the start of its reply, and then stops.
pub fn reciting<'a>(script: &'a [&str]) -> impl Fn(&str, &str) -> f32 + 'a {
    move |last, next| {
        let place = script.iter().position(|&token| token == last).map_or(0, |at| at + 1);
        CERTAIN * f32::from(next == *script.get(place).unwrap_or(&"<|im_end|>"))
    }
}
