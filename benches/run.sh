#!/usr/bin/env bash
# Builds hako, installs the peers and makes the models under target/, then prints the table.
# The arguments are table.py's, or `turns`, `terminal`, `providers`, `aider_eval`, `code_map` or `library` and that script's.
# Needs micromamba and a C++ compiler, and for `code_map` npm, and for `library` GNU time.
set -euo pipefail
caller=$PWD
cd "$(dirname "$0")/.."
root=$PWD
peers=$root/target/peers
. scripts/tools.sh

build_llama_cpp() {
  [[ -d $peers/$1 ]] || CMAKE_ARGS="-DLLAVA_BUILD=OFF $2" "$tools/python/bin/pip" install -q --no-cache-dir \
    --no-binary llama-cpp-python --target "$peers/$1" llama-cpp-python==0.3.38
}

script=table
case ${1:-} in turns | terminal | providers | aider_eval | code_map | library) script=$1 && shift ;; esac
if [[ ! $script =~ code_map|library ]]; then
  build_llama_cpp native -DGGML_NATIVE=ON
  if [[ $(uname -m) == x86_64 ]]; then
    build_llama_cpp avx2 "-DGGML_NATIVE=OFF -DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON"
  fi
fi
if [[ $script =~ aider_eval|code_map && ! -x $peers/aider/bin/aider ]]; then
  python3 -m venv "$peers/aider"
  "$peers/aider/bin/pip" install -q aider-chat==0.86.2
fi

cargo build -q --release --locked
cd "$caller"
PYTHONPATH=$root/tools exec "$tools/python/bin/python" "$root/benches/$script.py" "$@"
