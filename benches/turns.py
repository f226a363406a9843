"""Time whole turns of `hako -p`, and replay their prompts on other engines' servers.

Start it with `benches/run.sh turns`. It prints Markdown tables.
"""

import argparse
import json
import os
import pty
import random
import select
import shlex
import subprocess
import sys
import tempfile
import time
import urllib.error
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import engines
import make_gguf
import numpy as np
from engines import HAKO, PEERS, Report
from table import Row, model_file, print_table

TECHNIQUES = ["drafts", "disk-cache", "search", "steps", "excerpts", "plans"]
REWRITE = 'In orders.py, change the message "the id is missing" to "no id".'
PROSE = [
    "Write a long story about a lighthouse keeper.",
    "Explain in detail how a bill becomes a law.",
    "Describe at length a walk through a market in spring.",
]
LONG_TEXT = "\n".join(topics.values())[:16_700]


@dataclass
class Place:
    """A scratch home and project."""

    folder: Path
    model: Path

    def start(self, *arguments: str, settings: str = "", terminal: int | None = None) -> subprocess.Popen[bytes]:
        (self.folder / ".hako/config.toml").write_text(f"model = '{self.model}'\n{settings}")
        environment = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "HAKO_TRACE": str(self.folder / "trace")}
        streams = (terminal,) * 3 if terminal else (subprocess.DEVNULL, subprocess.PIPE, subprocess.DEVNULL)
        stdin, stdout, stderr = streams
        project = self.folder / "project"
        return subprocess.Popen([HAKO, *arguments], -1, None, stdin, stdout, stderr, cwd=project, env=environment)

    def run(self, *arguments: str, settings: str = "") -> tuple[bytes, list[Report]]:
        """What hako printed, and its model's replies."""
        (self.folder / "trace").write_text("")
        printed = self.start(*arguments, settings=settings).communicate()[0]
        return printed, self.trace()

    def trace(self) -> list[Report]:
        return [json.loads(line) for line in (self.folder / "trace").read_text().splitlines()]

    def ask(self, request: str, settings: str = "") -> list[Report]:
        return self.run("--trust", "-p", request, settings=settings)[1]

    @contextmanager
    def on_terminal(self, *arguments: str, settings: str = "") -> Iterator[tuple[subprocess.Popen[bytes], int]]:
        screen, terminal = pty.openpty()
        with self.start("--trust", *arguments, settings=settings, terminal=terminal) as hako:
            yield hako, screen
            os.write(screen, b":q\n")
            while hako.poll() is None:
                drain(screen, 0.02)
        os.close(screen)
        os.close(terminal)

    def first_token(self, *arguments: str, settings: str = "") -> tuple[float, float]:
        """Seconds from launch to the answer's first word, and those spent in evaluating the prompt."""
        time.sleep(3)  # Freed memory goes cold, as it does between a user's launches.
        began = time.perf_counter()
        with self.on_terminal(*arguments, "-p", "What is the capital of Peru?", settings=settings) as (_, screen):
            wait_for(screen, b"The", b"Lima")
            seconds = time.perf_counter() - began
        return seconds, self.trace()[-1]["reading_seconds"]


def wait_for(screen: int, *marks: bytes) -> None:
    shown = b""
    while not any(mark in shown for mark in marks):
        if not select.select([screen], [], [], 120)[0]:
            sys.exit(f"{marks} never came after {shown[-1000:]!r}")
        shown = shown[-1000:] + os.read(screen, 1 << 16)


def drain(screen: int, seconds: float) -> None:
    end = time.perf_counter() + seconds
    while (left := end - time.perf_counter()) > 0 and select.select([screen], [], [], left)[0]:
        os.read(screen, 1 << 16)


@contextmanager
def server(command: str, model: Path) -> Iterator[Callable[[Report], Report]]:
    """Gives a function that has the server go on from a reply's prompt, for as many tokens as it had."""
    port, threads = engines.free_port(), len(os.sched_getaffinity(0))
    flags = f"--host 127.0.0.1 --port {port} -t {threads} -c 4096 -np 1 -m".split()

    def replay(reply: Report) -> Report:
        request = {"prompt": reply["prompt_tokens"], "n_predict": len(reply["written_tokens"])}
        request |= {"temperature": 0, "ignore_eos": True, "cache_prompt": True}
        timings = engines.post(f"http://127.0.0.1:{port}/completion", request)["timings"]
        return {"written_tokens": [0] * timings["predicted_n"], "writing_seconds": timings["predicted_ms"] / 1000}

    quiet = subprocess.DEVNULL
    with subprocess.Popen([*shlex.split(command), *flags, model], stdout=quiet, stderr=quiet, cwd=PEERS) as child:
        try:
            while child.poll() is None:
                try:
                    replay({"prompt_tokens": [1, 2], "written_tokens": [0] * 4})
                    break
                except urllib.error.URLError:
                    time.sleep(0.3)
            yield replay
        finally:
            child.kill()


def rate(replies: list[Report]) -> float:
    return float(sum(len(r["written_tokens"]) for r in replies) / sum(r["writing_seconds"] for r in replies))


def writing(place: Place, servers: dict[str, str]) -> list[Row]:
    def rewrite() -> list[Report]:
        function, file = Path(__file__).with_name("function.txt").read_text(), place.folder / "project/orders.py"
        file.write_text(function)
        replies = place.ask(REWRITE, "without = 'excerpts'")  # Or it would retype just the one line.
        if file.read_text() != function.replace("the id is missing", "no id"):
            sys.exit("the function was not rewritten as asked")
        return replies

    def evaluation() -> list[Report]:
        return [reply for reply in place.run("eval")[1] if len(reply["written_tokens"]) > 1]

    rows = []
    for label, work, runs in (("Rewriting a 60-line function", rewrite, 2), ("All of `hako eval`", evaluation, 1)):
        for name, command in servers.items():
            pairs = []
            for _ in range(runs):
                ours = work()
                # Afresh, because a server may draft from its earlier replies.
                with server(command, place.model) as replay:
                    pairs.append((rate(ours), rate([replay(reply) for reply in ours])))
            best, theirs = map(max, zip(*pairs, strict=True))
            row = {"Output": label, "Tokens": str(sum(len(reply["written_tokens"]) for reply in ours)), "Peer": name}
            rows.append(row | {"hako": f"{best:.0f}", "The peer": f"{theirs:.1f}", "Ratio": f"{best / theirs:.1f}"})
    return rows


def prose(place: Place) -> list[Row]:
    rows = []
    for request in PROSE:
        runs = [[place.ask(request, f"without = [{off}]") for off in ("", "'drafts'")] for _ in range(3)]
        (on, off), reply = (max(map(rate, side)) for side in zip(*runs, strict=True)), runs[0][0][-1]
        row = {"Prose": request, "Tokens": str(len(reply["written_tokens"])), "Passes": str(reply["passes"])}
        rows.append(row | {"Drafts on": f"{on:.1f}", "Off": f"{off:.1f}", "Ratio": f"{on / off:.2f}"})
    return rows


def waiting(place: Place) -> list[Row]:
    place.first_token()
    second = sorted(seconds - reading for seconds, reading in (place.first_token() for _ in range(5)))
    place.ask(f"What is this about, in one word?\n\n{LONG_TEXT}")
    resumed = sorted(place.first_token("--continue")[0] for _ in range(5))
    cold, reading = place.first_token("--continue", settings="without = 'disk-cache'")
    length = len(place.trace()[-1]["prompt_tokens"])
    figures = {
        "Second launch: first token, less prefilling the question": f"{second[2]:.3f} s (at most {second[-1]:.3f})",
        f"Resuming {length:,} tokens: first token": f"{resumed[2]:.2f} s (at most {resumed[-1]:.2f})",
        "The same without the disk cache": f"{cold:.1f} s, of which prefill {reading:.1f}",
        "Prefill over resuming": f"{reading / resumed[2]:.0f}x",
    }
    return [{"Wait": name, "Median of five": figure} for name, figure in figures.items()]


def interrupts(place: Place) -> list[Row]:
    (place.folder / "project/long.txt").write_text(LONG_TEXT[:10_000])
    moments = {"While idle or storing": b"", "While reading": b"What is in long.txt?\n"}
    moments["While writing"] = PROSE[0].encode() + b"\n"
    rows = []
    for label, keys in moments.items():
        waits = []
        for _ in range(10):
            with place.on_terminal("--new", settings="without = 'disk-cache'" if keys else "") as (hako, screen):
                wait_for(screen, "›".encode())
                os.write(screen, keys)
                drain(screen, random.uniform(0.01, 3 if keys else 0.3))
                began = time.perf_counter()
                os.write(screen, b"\x03")
                wait_for(screen, b"interrupted", b"Ctrl-D")
                waits.append(time.perf_counter() - began)
        rows.append({"Ctrl-C": label, "Longest of ten": f"{1000 * max(waits):.0f} ms"})
    return rows


def write_caller(path: Path) -> None:
    """A tiny model with Qwen's vocabulary, which opens a call and then has random, widely spread logits."""
    shape = make_gguf.Shape(layers=1, width=64, heads=1, kv_heads=1, ffn=64, vocab=151936, tied=False)
    vocabulary, numbers = make_gguf.qwen_vocabulary(shape.vocab), np.random.default_rng(0)
    embedding, output = numbers.standard_normal((2, shape.vocab, shape.width), dtype=np.float32)
    output *= 0.3
    embedding[:, :2], output[:, :2] = (0, 1), 0
    embedding[vocabulary.tokens.index("Ċ"), 0], output[vocabulary.tokens.index("<tool_call>"), 0] = 8, 9
    for closer in ('",', '"}}Ċ', "<|im_end|>"):
        output[vocabulary.tokens.index(closer), 1] = 8
    writer = make_gguf.start(path, "qwen2", shape, vocabulary, 0)
    tensors = {"token_embd": embedding, "output": output}
    tensors |= {name: np.ones(64, np.float32) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = np.zeros((64, 64), np.float32)
    for name, tensor in tensors.items():
        writer.add_tensor(f"{name}.weight", tensor)
    make_gguf.finish(writer)


def masking(place: Place) -> list[Row]:
    caller = Place(place.folder, place.folder / "caller.gguf")
    write_caller(caller.model)
    settings = "max_steps = 3\ntemperature = 1\npermissions.level = 'read-only'\nwithout = 'drafts'\nseed = "
    replies = [reply for seed in range(20) for reply in caller.ask("go", settings + str(seed))]
    finished = [reply for reply in replies if reply["written"].endswith("</tool_call>")]
    passes = sum(reply["passes"] for reply in finished)
    cost = sum(reply["choosing_seconds"] for reply in finished) / passes
    step = 1 / engines.hako(engines.Job(model_file("qwen2.5-3b"), 512, len(os.sched_getaffinity(0))))["decode"]
    row = {"Replies": str(len(finished)), "Steps": str(passes), "Masking and sampling a step": f"{1e6 * cost:.0f} µs"}
    return [row | {"Qwen2.5-3B's step": f"{1000 * step:.1f} ms", "Share": f"{cost / step:.1%}"}]


def techniques(place: Place) -> list[Row]:
    return switched_off(place, TECHNIQUES, "")


def calls(place: Place) -> list[Row]:
    """The model fails at nearly every task in this form, and slowly, so it gets only some."""
    return switched_off(place, ["forced-text", "constraints"], "edit_form = 'tools'\n", "held-out")


def switched_off(place: Place, names: list[str], settings: str, *tasks: str) -> list[Row]:
    rows = []
    for name in ["", *names]:
        printed, replies = place.run(
            "eval", "--json", "--limit", "30", *tasks, settings=f"{settings}without = [{name!r}]"
        )
        row = {"Without": name or "Nothing"} | totals([json.loads(line) for line in printed.splitlines()])
        rows.append(row | {"Passes": str(sum(reply["passes"] for reply in replies))})
        print(rows[-1], file=sys.stderr)
    return rows


def totals(tasks: list[Report]) -> Row:
    solved = [task["set"] for task in tasks if task["solved"]]
    row = {"Tuned": solved.count("tuned"), "Held out": solved.count("held-out")}
    row |= {key.title(): round(sum(task[key] for task in tasks)) for key in ("malformed", "read", "written", "seconds")}
    return {key: str(value) for key, value in row.items()} | {"A minute": f"{60 * len(solved) / row['Seconds']:.1f}"}


def main() -> None:
    parts = {part.__name__: part for part in (prose, waiting, interrupts, masking, techniques, calls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["writing", *parts], help=f"of writing, {', '.join(parts)}")
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--server", nargs=2, action="append", default=[], metavar=("NAME", "'PATH FLAGS'"))
    options = parser.parse_args()
    parts["writing"] = lambda place: writing(place, dict(options.server))
    if "writing" in options.parts and not options.server:
        parser.error("writing needs a --server: a llama-server that was built for this CPU")
    (PEERS / "models").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=PEERS) as folder:
        place = Place(Path(folder), model_file(options.model).resolve())
        (place.folder / ".hako").mkdir()
        for part in options.parts:
            subprocess.run(["rm", "-rf", "project"], cwd=folder, check=True)
            (place.folder / "project").mkdir()
            place.ask("hello")
            print_table(parts[part](place))


if __name__ == "__main__":
    main()
