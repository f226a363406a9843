# shellcheck shell=bash
# Sourced from the project's root. Fetches into target/ what tests and benchmarks share: Python
# packages, and llama.cpp's programs (through micromamba, unless they are on the PATH).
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
  command -v micromamba >/dev/null || { echo "install llama.cpp's programs, or micromamba to fetch them" >&2; exit 1; }
  micromamba create -y -q -p "$tools/llama" -c conda-forge 'llama.cpp=*=cpu*'
fi
