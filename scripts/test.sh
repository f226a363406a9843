#!/usr/bin/env bash
# Runs every test, after fetching the tools and SmolLM2-135M.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/tools.sh
export PATH=$PATH:$tools/shells/bin
if ! { command -v zsh && command -v fish; } >/dev/null; then
  micromamba create -y -q -p "$tools/shells" -c conda-forge zsh fish
fi
HAKO_TEST_MODEL=$(cd tools && "$tools/python/bin/python" -c 'import make_gguf; print(make_gguf.download("smollm2-135m"))')
export HAKO_TEST_MODEL HAKO_TEST_BINARY=$PWD/target/${CARGO_BUILD_TARGET:-}/release/hako

cargo build --release --locked --bins --examples
cargo test --release --locked -- --include-ignored
"$tools/python/bin/python" -m pytest -q -s -p no:cacheprovider --basetemp=target/test-scratch tests
rm -rf target/test-scratch
