//! Hugging Face's `config.json` and `generation_config.json`.

use std::f64::consts::TAU;

use serde::Deserialize;

use super::Info;
use crate::{
    Architecture, Config, Token,
    error::{Checked, require},
};

#[derive(Deserialize)]
pub struct HfConfig {
    model_type: String,
    #[serde(flatten)]
    sizes: Sizes,
    #[serde(flatten)]
    pub generation: GenerationConfig,
    hidden_act: Option<String>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where transformers 5 keeps the two settings above.
    rope_parameters: Option<Rope>,
    #[serde(default)]
    use_sliding_window: bool,
    #[serde(default)]
    pub tie_word_embeddings: bool,
}

/// All optional, so that a foreign architecture is refused by its name and not by a missing key.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Sizes {
    num_hidden_layers: usize,
    hidden_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    intermediate_size: usize,
    max_position_embeddings: usize,
    vocab_size: usize,
    rms_norm_eps: f32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rope {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f32>,
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

#[derive(Deserialize)]
pub struct GenerationConfig {
    eos_token_id: Option<OneOrMany>,
    temperature: Option<f32>,
    top_k: Option<usize>,
    top_p: Option<f32>,
    repetition_penalty: Option<f32>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(Token),
    Many(Vec<Token>),
}

impl HfConfig {
    pub fn config(&self) -> Checked<Config> {
        let architecture = Architecture::named(&self.model_type)?;
        let activation = self.hidden_act.as_deref().unwrap_or("silu");
        require!(activation == "silu", "activation {activation:.40?} is not supported");
        require!(!self.use_sliding_window, "sliding-window attention is not supported");
        let sizes = &self.sizes;
        Ok(Config {
            architecture,
            layers: sizes.num_hidden_layers,
            width: sizes.hidden_size,
            heads: sizes.num_attention_heads,
            kv_heads: sizes.num_key_value_heads.unwrap_or(sizes.num_attention_heads),
            head_size: sizes.head_dim.unwrap_or(sizes.hidden_size / sizes.num_attention_heads.max(1)),
            feed_forward: sizes.intermediate_size,
            context: sizes.max_position_embeddings,
            vocabulary: sizes.vocab_size,
            rope_base: self.rope().and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0),
            rope_neighbours: false,
            rms_epsilon: sizes.rms_norm_eps,
        })
    }

    fn rope(&self) -> Option<&Rope> {
        self.rope_scaling.as_ref().or(self.rope_parameters.as_ref())
    }

    /// Llama 3's scaling, as GGUF stores it: how many times slower each pair turns. Pairs that made
    /// few turns within the original context are slowed fully, and those that made many not at all.
    pub fn rope_slowdowns(&self, config: &Config) -> Checked<Option<Vec<f32>>> {
        let Some(rope) = self.rope() else { return Ok(None) };
        match rope.rope_type.as_deref().or(rope.r#type.as_deref()) {
            None | Some("default") => return Ok(None),
            Some("llama3") => {}
            Some(other) => return Err(format!("RoPE scaling {other:.40?} is not supported")),
        }
        let band = rope.high_freq_factor - rope.low_freq_factor;
        require!(rope.factor > 0.0 && band > 0.0, "the RoPE scaling factors are missing or out of order");
        let pairs = config.head_size / 2;
        let slowdown = |pair| {
            let rate = f64::from(config.rope_base).powf(-(pair as f64) / pairs as f64);
            let turns = rope.original_max_position_embeddings * rate / TAU;
            let kept = ((turns - rope.low_freq_factor) / band).clamp(0.0, 1.0);
            (kept + (1.0 - kept) / rope.factor).recip() as f32
        };
        Ok(Some((0..pairs).map(slowdown).collect()))
    }
}

impl GenerationConfig {
    pub fn apply(&self, info: &mut Info) {
        match &self.eos_token_id {
            Some(OneOrMany::One(token)) => info.stop_at(*token),
            Some(OneOrMany::Many(tokens)) => tokens.iter().for_each(|&token| info.stop_at(token)),
            None => {}
        }
        let sampling = &mut info.sampling;
        sampling.temperature = self.temperature.unwrap_or(sampling.temperature);
        sampling.top_k = self.top_k.unwrap_or(sampling.top_k);
        sampling.top_p = self.top_p.unwrap_or(sampling.top_p);
        sampling.repetition_penalty = self.repetition_penalty.unwrap_or(sampling.repetition_penalty);
    }
}
