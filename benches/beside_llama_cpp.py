#!/usr/bin/env python3
"""Time hako and llama.cpp in turns on one GGUF file, and print their best rates and the ratios.

cargo build --release
CMAKE_ARGS=-DGGML_NATIVE=ON pip install llama-cpp-python
tools/make_gguf.py qwen2.5-3b model.gguf
benches/beside_llama_cpp.py model.gguf
"""

import argparse
import json
import os
import random
import subprocess
import time
from pathlib import Path

from llama_cpp import Llama

Rates = tuple[float, float]


def time_hako(options: argparse.Namespace) -> Rates:
    sizes = ["-p", options.prompt, "-n", options.generate, "-t", options.threads, "-r", 1]
    command = [options.hako, "model", "bench", options.model, "--json", *sizes]
    report = json.loads(subprocess.check_output(list(map(str, command))))
    return report["prefill"], report["decode"]


def time_peer(peer: Llama, options: argparse.Namespace) -> Rates:
    tokens = random.choices(range(peer.n_vocab()), k=options.prompt + options.generate)
    peer.reset()
    start = time.perf_counter()
    peer.eval(tokens[: options.prompt])
    filled = time.perf_counter()
    for token in tokens[options.prompt :]:
        peer.eval([token])
    return options.prompt / (filled - start), options.generate / (time.perf_counter() - filled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--hako", default=Path(__file__).parent.parent / "target/release/hako")
    for name, default in (("prompt", 512), ("generate", 32), ("threads", len(os.sched_getaffinity(0))), ("runs", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    threads = {"n_threads": options.threads, "n_threads_batch": options.threads}
    peer = Llama(options.model, n_ctx=options.prompt + 512, flash_attn=True, verbose=False, **threads)
    runs = [(time_hako(options), time_peer(peer, options)) for _ in range(options.runs)]
    for column, work in enumerate(("prefill", "decode")):
        ours, theirs = (max(run[engine][column] for run in runs) for engine in (0, 1))
        print(f"{work:8} hako {ours:7.1f}   llama.cpp {theirs:7.1f}   {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
