//! Shows that hako reads a model correctly: a misread one cannot predict simple text.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use hako_engine::{Error, Model, Options, State, perplexity};

use crate::event::{Frontend, Unit};

/// Far above the smallest real models, and far below a misread one. `docs/models.md` has figures.
const WORST_PERPLEXITY: f64 = 30.0;

/// The perplexity of a model that passed, or why it did not.
pub fn self_test(path: &Path, options: Options, front: &mut dyn Frontend) -> Result<Result<f64, String>> {
    let model = Arc::new(Model::open(path)?);
    let tokens = model.encode_raw(include_str!("self_test.txt"));
    let mut state = State::new(model, tokens.len(), options);
    let proceed = &mut |done, total| front.advance("self-test", done as u64, total as u64, Unit::Tokens);
    match perplexity(&mut state, &tokens, proceed) {
        Ok(figure) if figure <= WORST_PERPLEXITY => Ok(Ok(figure)),
        Ok(figure) => Ok(Err(format!(
            "its perplexity on simple text is {figure:.0}, and should be under {WORST_PERPLEXITY}"
        ))),
        Err(Error::Cancelled) => Err(Error::Cancelled.into()),
        Err(error) => Ok(Err(error.to_string())),
    }
}
