#!/usr/bin/env bash
# Runs every test, after fetching what they need into target/: Python packages, SmolLM2-135M, and
# llama.cpp's programs (through micromamba, unless they are on the PATH).
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/target/test-tools
export PATH=$tools/python/bin:$PATH:$tools/llama/bin

if ! cmp -s scripts/requirements.txt "$tools/requirements.txt"; then
  rm -rf "$tools/python"
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install -q -r scripts/requirements.txt
  # Only its vocabulary file is used.
  "$tools/python/bin/pip" install -q --no-deps qwen-agent==0.0.34
  cp scripts/requirements.txt "$tools/"
fi
if ! command -v llama-perplexity >/dev/null; then
  command -v micromamba >/dev/null || { echo "the tests need llama.cpp's programs, or micromamba to fetch them" >&2; exit 1; }
  micromamba create -y -q -p "$tools/llama" -c conda-forge 'llama.cpp=*=cpu*'
fi
HAKO_TEST_MODEL=$(cd tools && "$tools/python/bin/python" -c 'import make_gguf; print(make_gguf.download("smollm2-135m"))')
export HAKO_TEST_MODEL HAKO_TEST_BINARY=$PWD/target/release/hako

cargo build --release --locked
cargo test --release --locked -- --include-ignored
"$tools/python/bin/python" -m pytest -q -s -p no:cacheprovider --basetemp=target/test-scratch tests
rm -rf target/test-scratch
