//! Perplexity, scored as `llama-perplexity` scores it, so that the two figures can be compared.

use crate::{Error, Result, State, Token};

/// Rows of logits held at a time.
const SCORED_TOGETHER: usize = 64;

/// Cuts `tokens` into whole chunks of the state's context, and scores the second half of each.
/// `proceed` hears the tokens done and their total, and can stop the rest.
pub fn perplexity(
    state: &mut State,
    tokens: &[Token],
    proceed: &mut dyn FnMut(usize, usize) -> bool,
) -> Result<f64> {
    let length = state.context();
    if length < 4 || tokens.len() < length {
        return Err(Error::TooFewTokens { found: tokens.len().min(length), needed: length.max(4) });
    }
    let (half, total) = (length / 2, tokens.len() / length * length);
    let (mut surprise, mut scored) = (0.0, 0_u32);
    for (index, chunk) in tokens.chunks_exact(length).enumerate() {
        let first = state.model().header().info.start_token.unwrap_or(chunk[0]);
        let lead_in = [&[first], &chunk[1..half]].concat();
        state.truncate(0);
        state.feed(&lead_in, 0, &mut |done| proceed(index * length + done, total))?;
        for (batch, answers) in
            chunk[half..length - 1].chunks(SCORED_TOGETHER).zip(chunk[half + 1..].chunks(SCORED_TOGETHER))
        {
            let before = index * length + state.tokens().len();
            let logits = state.feed(batch, batch.len(), &mut |done| proceed(before + done, total))?;
            for (row, &answer) in logits.rows().zip(answers) {
                let top = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                let odds: f64 = row.iter().map(|logit| f64::from((logit - top).exp())).sum();
                surprise += odds.ln() - f64::from(row[answer as usize] - top);
                scored += 1;
            }
        }
    }
    Some((surprise / f64::from(scored)).exp()).filter(|figure| !figure.is_nan()).ok_or(Error::NotFinite)
}
