use std::{fs, path::Path, sync::Arc};

use hako_engine::{Conversion, Error, Model, Options, Source, State, is_tiled};

use crate::fixture;

const FILES: [&str; 3] = ["tiny-qwen2.gguf", "tiny-qwen2.v2.mlf2", "qwen3.v3.mlf2"];

/// Opens a model and uses it. The error is its message.
fn try_out(path: &Path) -> Result<(), String> {
    let model = match is_tiled(path) {
        true => Model::open(path),
        false => Source::open(path).and_then(|source| Conversion::new(source, None).load(&mut |_, _| true)),
    };
    let model = Arc::new(model.map_err(|error| error.to_string())?);
    let tokens = model.tokenizer().encode("in the end");
    State::new(model, 64, Options { threads: 1, ..Options::default() })
        .feed(&tokens, 1, &mut |_| true)
        .unwrap();
    Ok(())
}

fn try_bytes(bytes: &[u8]) -> Result<(), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    try_out(file.path())
}

/// A fixture with `new` written `skip` bytes after the end of `marker`.
fn patched(name: &str, marker: &str, skip: usize, new: &[u8]) -> Vec<u8> {
    let mut bytes = fs::read(fixture(name)).unwrap();
    let at = bytes.windows(marker.len()).position(|window| window == marker.as_bytes()).unwrap()
        + marker.len()
        + skip;
    bytes[at..at + new.len()].copy_from_slice(new);
    bytes
}

#[test]
fn each_fault_is_named() {
    let [gguf, version_2, version_3] = FILES;
    let cases: [(Vec<u8>, &str); 17] = [
        (Vec::new(), "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\n".into(), "Git LFS pointer"),
        (b"\n<!DOCTYPE html>".into(), "web page"),
        (vec![7; 999], "not a GGUF, MLF2 or safetensors file"),
        (patched(gguf, "GGUF", 0, &[9]), "GGUF version 9"),
        (patched(gguf, "GGUF", 4, &[0xFF; 8]), "claims 18446744073709551615 tensors"),
        (patched(gguf, "general.architecture", 12, b"gemma"), "architecture \"gemma\""),
        (patched(gguf, "tokenizer.ggml.pre", 12, b"other"), "pre-tokenizer \"other\""),
        (patched(gguf, "tokenizer.ggml.tokens", 8, &[0xFF; 7]), "metadata array claims"),
        (patched(gguf, "block_count", 4, &[3]), "blk.2.attn_norm.weight is missing"),
        (
            patched(gguf, "feed_forward_length", 4, &[0, 1]),
            "is 512 x 256, but the model's settings make it 256 x 256",
        ),
        (patched(gguf, "head_count_kv", 4, &[3]), "4 heads cannot share 3"),
        (patched(gguf, "token_embd.weight", 20, &[11]), "Q3_K, which hako does not read; fetch the Q4_K_M"),
        (patched(version_2, "MLF2", 4, &[3]), "private design"),
        (patched(version_2, "MLF2", 48, &[11]), "unknown flags"),
        (patched(version_3, "MLF2", 0, &[4]), "MLF2 version 4"),
        (patched(version_3, "\"layers\":", 0, b"1"), "is no part of a model"),
    ];
    for (bytes, cause) in cases {
        let message = try_bytes(&bytes).unwrap_err();
        assert!(message.contains(cause), "{message:?} lacks {cause:?}");
    }
}

#[test]
fn a_file_cut_anywhere_says_so() {
    for name in FILES {
        let bytes = fs::read(fixture(name)).unwrap();
        for length in (8..bytes.len()).step_by(7919).chain((8..8000).step_by(97)).chain([bytes.len() - 1]) {
            let message = try_bytes(&bytes[..length]).unwrap_err();
            assert!(message.contains("cut off"), "{name} at {length}: {message}");
        }
    }
}

#[test]
fn damage_to_a_header_never_panics() {
    let mut random = fastrand::Rng::with_seed(11);
    for name in FILES {
        let bytes = fs::read(fixture(name)).unwrap();
        let outcomes = (0..600).map(|_| {
            let mut damaged = bytes.clone();
            let reach = *random.choice(&[128, 1000, 9000]).unwrap();
            let value = *fastrand::Rng::with_seed(random.u64(..))
                .choice(&[0, 1, 0x80, 0xFF, b'9', random.u8(..)])
                .unwrap();
            damaged[random.usize(..reach)..][..random.usize(1..=8)].fill(value);
            try_bytes(&damaged)
        });
        let refused = outcomes.filter(Result::is_err).count();
        assert!((200..600).contains(&refused), "{name}: {refused} refused");
    }
}

#[test]
fn a_faulty_hugging_face_folder_is_named() {
    let cases = [
        ("config.json", "\"qwen2\"", "\"mamba\"", "architecture \"mamba\""),
        ("config.json", "\"default\"", "\"yarn\"", "RoPE scaling \"yarn\""),
        ("config.json", "\"hidden_size\": 64", "\"hidden_size\": 128", "the model's settings make it"),
        ("config.json", "\"num_hidden_layers\": 2", "\"num_hidden_layers\": 99999999999", "layer count"),
        ("config.json", "{", "[", "config.json: invalid type"),
        ("tokenizer.json", "\\\\p{N}|", "\\\\p{N}+|", "pre-tokenizer is not supported"),
        ("model.safetensors.index.json", "00002-of", "00009-of", "model-00009-of-00002.safetensors"),
    ];
    for (file, old, new, cause) in cases {
        let folder = tempfile::tempdir().unwrap();
        for entry in fs::read_dir(fixture("qwen2")).unwrap().flatten() {
            fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
        let path = folder.path().join(file);
        fs::write(&path, fs::read_to_string(&path).unwrap().replacen(old, new, 1)).unwrap();
        let message = try_out(folder.path()).unwrap_err();
        assert!(message.contains(cause), "{message:?} lacks {cause:?}");
    }
}

#[test]
fn a_conversion_appears_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output, notes] = ["in.gguf", "out.mlf2", "notes.txt"].map(|name| folder.path().join(name));
    fs::copy(fixture(FILES[0]), &input).unwrap();
    fs::write(&notes, "mine").unwrap();
    fs::write(folder.path().join(".out.mlf2.partial-killed"), "").unwrap();
    let conversion = Conversion::new(Source::open(&input).unwrap(), None);

    let stopped = conversion.save(&output, &mut |done, total| !output.exists() && 2 * done < total);
    assert!(matches!(stopped, Err(Error::Cancelled)));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    for (path, cause) in [(&input, "would replace the input"), (&notes, "is not an MLF2 file")] {
        assert!(conversion.save(path, &mut |_, _| true).unwrap_err().to_string().contains(cause));
    }
    assert_eq!(fs::read_to_string(&notes).unwrap(), "mine");
}
