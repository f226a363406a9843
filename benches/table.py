"""Time hako and its peers in turns, and print Markdown tables of each one's best run.

Start it with benches/run.sh. A model is a GGUF file, or a name of tools/make_gguf.py's. A real model's
name can end in another quantization than Q4_K_M: smollm2-1.7b:IQ4_XS.
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import engines
import make_gguf
from engines import HAKO, HAKO_HOME, PEERS, Job, Report, hako

Engines = dict[str, Callable[[Job], Report]]
Row = dict[str, str]


def model_file(name: str) -> Path:
    if name.endswith(".gguf"):
        return Path(name)
    stem, _, quant = name.partition(":")
    path, unfinished = PEERS / "models" / f"{stem}-{quant or 'Q4_K_M'}.gguf", PEERS / "models/unfinished.gguf"
    if not path.exists():
        if stem in make_gguf.REAL and quant != "F16":
            command: list[str | Path] = ["llama-quantize", model_file(f"{stem}:F16"), unfinished, quant or "Q4_K_M"]
        elif stem in make_gguf.REAL or not quant:
            command = [sys.executable, make_gguf.__file__, stem, unfinished]
        else:
            sys.exit(f"{stem} has random weights, which come only as Q4_K_M")
        subprocess.run(command, check=True, stdout=sys.stderr)
        unfinished.rename(path)
    return path


def best_runs(racers: Engines, job: Job, runs: int) -> dict[str, dict[str, float]]:
    """Each engine's highest figures. Taking turns spreads the machine's moods over all of them."""
    best: dict[str, dict[str, float]] = {name: {} for name in racers}
    for _ in range(runs):
        for name, run in racers.items():
            report = run(job)
            print(job.model.stem, job.prompt, name, report, file=sys.stderr)
            figures = {key: value for key, value in report.items() if not isinstance(value, str)}
            best[name] = {key: max(value, best[name].get(key, 0)) for key, value in figures.items()}
    return best


def race(ours: Engines, peers: Engines, job: Job, runs: int) -> Iterable[Row]:
    best = best_runs(ours | peers, job, runs)
    for work, label in (("prefill", f"Prefill {job.prompt:,}"), ("decode", f"Decode after {job.prompt:,}")):
        row = {"Model": job.model.stem, "Work": label} | {name: f"{best[name][work]:.1f}" for name in best}
        fastest = max(best[name][work] for name in peers)
        row["Ratio"] = ", ".join(f"{best[name][work] / fastest:.2f}" for name in ours)
        row["Of the limit"] = ", ".join(f"{best[name][work] / best[name][f'{work}_limit']:.0%}" for name in ours)
        yield row


def launch(job: Job) -> tuple[float, int]:
    """Seconds from launch to the end of a one-token answer, and the peak of private memory."""
    command = [str(HAKO), "model", "run", str(job.model), "--raw", "-n", "1", engines.words(job.prompt)]
    environment = HAKO_HOME | {"HAKO_THREADS": str(job.threads)}
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = max(peak, 1024 * int(found[1]) if found else 0)
            time.sleep(max(0.002, (time.perf_counter() - began) / 100))
    if child.returncode:
        sys.exit(f"hako could not run {job.model}")
    return time.perf_counter() - began, peak


def costs(job: Job, longest: int, runs: int) -> Row:
    # A run of a few batches is short, so each launch makes three.
    batches: Engines = {str(size): partial(batched, size) for size in (1, 4, 8)}
    rates = {int(size): best["decode"] for size, best in best_runs(batches, job, runs).items()}
    row = {"Model": job.model.stem}
    row |= {f"Batch of {size}": f"{size * rates[1] / rates[size]:.2f}" for size in (4, 8)}

    short = replace(job, prompt=10)
    report = hako(short, "-n", 0, "-r", 5)
    seconds = min(launch(short)[0] for _ in range(5))
    row["Launch, less its forward pass"] = f"{1000 * (seconds - short.prompt / report['prefill']):.0f} ms"
    for prompt in (short.prompt, longest):
        cache = report["cache_bytes"] * prompt / short.prompt
        peak = launch(replace(job, prompt=prompt))[1]
        row[f"Private memory at {prompt:,}"] = f"{cache / 1e6:.0f} + {(peak - cache) / 1e6:.0f} MB"
    return row


def batched(size: int, job: Job) -> Report:
    return hako(job, "-b", size, "-p", 0, "-d", job.prompt, "-r", 3)


def with_limits(job: Job, **environment: str) -> Report:
    return hako(job, "--limits", **environment)


def print_table(rows: list[Row]) -> None:
    for cells in (rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(cells), "|")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["qwen2.5-3b", "smollm2-1.7b"])
    parser.add_argument("--llama-bench", nargs=2, action="append", default=[], metavar=("NAME", "'PATH FLAGS'"))
    parser.add_argument("--prompts", type=int, nargs="+", default=[512, 4096])
    parser.add_argument("--runs", type=int, default=3, help="of each engine; one for prompts over 1,024 tokens")
    parser.add_argument("--threads", type=int, help="hako's default, if not given")
    parser.add_argument("--skip", nargs="+", default=[], choices=["ollama", "peers", "avx2", "costs"])
    options = parser.parse_args()

    (PEERS / "models").mkdir(parents=True, exist_ok=True)
    models = [model_file(name) for name in options.models]
    default = engines.output(HAKO, "model", "bench", models[0], "-p", 0, "-n", 0, "--json", **HAKO_HOME)
    threads = options.threads or default["threads"]
    print(f"{default['isa']}, {threads} threads, in tokens a second.\n")
    jobs = [Job(model, options.prompts[0], threads) for model in models]

    def races(ours: Engines, peers: Engines, jobs: list[Job]) -> None:
        print_table([row for job in jobs for row in race(ours, peers, job, options.runs if job.prompt <= 1024 else 1)])

    if "peers" not in options.skip:
        peers: Engines = {} if "ollama" in options.skip else {"Ollama": engines.ollama}
        peers["llama.cpp"] = partial(engines.llama_cpp, "native")
        peers |= {name: partial(engines.llama_bench, command) for name, command in options.llama_bench}
        races({"hako": with_limits}, peers, [replace(job, prompt=size) for job in jobs for size in options.prompts])
    if "avx2" not in options.skip and (PEERS / "avx2").exists():
        sets = ["avx2-vnni", "avx2-plain"] if "avx_vnni" in Path("/proc/cpuinfo").read_text() else ["avx2-plain"]
        ours: Engines = {isa: partial(with_limits, HAKO_ISA=isa) for isa in sets}
        races(ours, {"llama.cpp for AVX2": partial(engines.llama_cpp, "avx2")}, jobs)
    if "costs" not in options.skip:
        print_table([costs(job, max(options.prompts), options.runs) for job in jobs])


if __name__ == "__main__":
    main()
