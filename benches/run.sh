#!/usr/bin/env bash
# Builds hako, installs the peers and makes the models under target/, then prints the table.
# The arguments are table.py's. Needs micromamba and a C++ compiler.
set -euo pipefail
caller=$PWD
cd "$(dirname "$0")/.."
root=$PWD
peers=$root/target/peers
. scripts/tools.sh

[[ -x $peers/ollama/bin/ollama ]] || micromamba create -y -q -p "$peers/ollama" -c conda-forge 'ollama=*=cpu*'

build_llama_cpp() {
  [[ -d $peers/$1 ]] || CMAKE_ARGS="-DLLAVA_BUILD=OFF $2" "$tools/python/bin/pip" install -q --no-cache-dir \
    --no-binary llama-cpp-python --target "$peers/$1" llama-cpp-python==0.3.38
}
build_llama_cpp native -DGGML_NATIVE=ON
if [[ $(uname -m) == x86_64 ]]; then
  build_llama_cpp avx2 "-DGGML_NATIVE=OFF -DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON"
fi

cargo build -q --release --locked
cd "$caller"
PYTHONPATH=$root/tools exec "$tools/python/bin/python" "$root/benches/table.py" "$@"
