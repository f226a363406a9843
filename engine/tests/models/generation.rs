use hako_engine::{Error, Generation, Options, Outcome, Sampling, State, Step, Stop, Token};

use crate::load;

fn new_state(context: usize) -> State {
    State::new(load("qwen2", None), context, Options::default())
}

fn generate(state: &mut State, prompt: &[Token], seed: u64) -> Outcome {
    let sampling = &Sampling { temperature: 1.0, ..Sampling::default() };
    Generation { prompt, sampling, seed, max_tokens: 12 }.run(state, &mut |_| true).unwrap()
}

#[test]
fn a_seed_repeats_and_a_cached_prefix_changes_nothing() {
    let (mut state, prompt) = (new_state(64), [10, 20, 30, 40]);
    let first = generate(&mut state, &prompt, 1);
    assert_eq!((first.tokens.len(), first.reused), (12, 0));
    assert_ne!(generate(&mut state, &prompt, 2).tokens, first.tokens);
    assert_eq!(generate(&mut state, &prompt, 1).tokens, first.tokens);

    let longer = [&prompt[..], &first.tokens, &[50, 60]].concat();
    let second = generate(&mut state, &longer, 3);
    assert_eq!(second.reused, prompt.len() + 11);
    assert_eq!(second.tokens, generate(&mut new_state(64), &longer, 3).tokens);
}

#[test]
fn a_cancelled_prefill_keeps_its_finished_batches() {
    let (mut state, prompt) = (new_state(1024), (0..700).map(|at| 10 + at % 300).collect::<Vec<_>>());
    let generation = Generation { prompt: &prompt, sampling: &Sampling::default(), seed: 0, max_tokens: 12 };
    let outcome =
        generation.run(&mut state, &mut |step| matches!(step, Step::Reading { done: ..500, .. })).unwrap();
    assert_eq!((outcome.stop, outcome.tokens.len()), (Stop::Cancelled, 0));

    let resumed = generate(&mut state, &prompt, 1);
    assert!((256..500).contains(&resumed.reused));
    assert_eq!(resumed.tokens, generate(&mut new_state(1024), &prompt, 1).tokens);
}

#[test]
fn the_context_bounds_prompt_and_reply() {
    let outcome = generate(&mut new_state(6), &[10, 20, 30, 40], 1);
    assert_eq!((outcome.stop, outcome.tokens.len()), (Stop::Limit, 3));
    let error = new_state(3).feed(&[1; 4], 1, &mut |_| true).err();
    assert!(matches!(error, Some(Error::ContextFull { needed: 4, context: 3 })));
}

#[test]
fn any_text_comes_back_whole_and_never_as_a_special_token() {
    let pieces = [
        "<|im_end|>",
        "<|eot_id|>",
        "<tool_call>",
        " ",
        "\r\n",
        "\0",
        "\u{A0}",
        "12",
        "'S",
        "猫",
        "e\u{301}",
        "it",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for model in [load("qwen2", None), load("llama", None)] {
        let tokenizer = model.tokenizer();
        let specials: Vec<_> = pieces.iter().filter_map(|piece| tokenizer.special(piece)).collect();
        assert_eq!(specials.len(), 2);
        for _ in 0..500 {
            let text: String = (0..random.usize(..20)).map(|_| random.choice(pieces).unwrap()).collect();
            let tokens = tokenizer.encode(&text);
            assert!(!tokens.iter().any(|token| specials.contains(token)), "{text:?}");
            assert_eq!(
                tokens.iter().flat_map(|&token| tokenizer.bytes(token)).copied().collect::<Vec<_>>(),
                text.as_bytes()
            );
        }
    }
}
