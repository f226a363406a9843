"""Times the agent's tools and sessions through the real binary, with a scripted model on loopback."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

RUNS = 15
PATTERNS = ["needle_\\d+", "no such text", "(?i)\\bqueue\\w*_zone\\b", "zone = 99\\d\\d;$", "value"]


class Model(BaseHTTPRequestHandler):
    """Makes the call that the request holds as JSON, then says that it is done."""

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        is_call = last["role"] == "user" and last["content"].startswith("{")
        event = {"choices": [{"delta": {"content": last["content"] if is_call else "Done."}, "finish_reason": "stop"}]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_: Any) -> None:
        pass


def code(rng: random.Random, lines: int) -> str:
    words = ["value", "index", "buffer", "queue", "result", "zone", "count", "handler", "state", "limit"]
    return "".join(f"    let {'_'.join(rng.choices(words, k=3))} = {rng.randrange(10_000)};\n" for _ in range(lines))


def make_tree(root: Path, files: int) -> None:
    rng = random.Random(1)
    (root / ".git").mkdir()
    (root / ".gitignore").write_text("*.log\nbuild/\n")
    for number in range(files):
        path = root / f"crate{number // 500}/module{number // 20 % 25}/file{number}.rs"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code(rng, rng.randrange(10, 200)) + (f"// needle_{number}\n" if number % 997 == 0 else ""))


def make_session(home: Path, project: Path, messages: int) -> None:
    """Each turn is a request, a call, 2 kB of its output and an answer."""
    rng = random.Random(2)
    records: list[dict[str, Any]] = [{"type": "session", "version": 1, "folder": str(project), "turn": 0}]
    for turn in range(1, messages // 4 + 1):
        call = {"id": f"c{turn}", "name": "read_file", "arguments": json.dumps({"path": f"file{turn}.rs"})}
        records += [
            {"type": "request", "prompt": f"explain {turn}", "text": f"explain {turn}", "turn": turn},
            {"type": "reply", "text": "", "calls": [call], "turn": turn},
            {"type": "result", "call_id": call["id"], "text": code(rng, 55), "turn": turn},
            {"type": "reply", "text": code(rng, 10), "turn": turn},
        ]
    path = home / ".hako/projects" / str(project).replace("/", "-") / f"sessions/{messages}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({**record, "ts": 0}) + "\n" for record in records))


def medians(*jobs: Callable[[], object]) -> list[float]:
    """Milliseconds. The jobs take turns, so that a slow spell falls on all of them."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(RUNS):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(1000 * (time.perf_counter() - start))
    return [statistics.median(taken) for taken in times]


def measure(hako: Path, ripgrep: str, tree: Path | None, scratch: Path, port: int) -> None:
    home, project = scratch / "home", scratch / "project"
    project.mkdir()
    variables = {
        **os.environ,
        "HOME": str(home),
        "HAKO_PROVIDER": "custom",
        "HAKO_ENDPOINT": f"http://127.0.0.1:{port}",
    }

    def job(*command: str | Path, lines: str = "", folder: Path = project, shows: str = "") -> Callable[[], None]:
        def run() -> None:
            done = subprocess.run(command, input=lines.encode(), cwd=folder, env=variables, capture_output=True)
            said = done.stderr.decode()
            if done.returncode > int(command[0] == ripgrep) or shows not in said or "\n! " in said:
                raise SystemExit(f"{command} failed: {said}")

        return run

    def tool(name: str, folder: Path = project, **arguments: str) -> Callable[[], None]:
        call = json.dumps({"name": name, "arguments": arguments}, separators=(",", ":"))
        return job(hako, "--trust", "--yes", "-p", call, folder=folder, shows="· ")

    if tree is None:
        tree = scratch / "tree"
        tree.mkdir()
        make_tree(tree, 50_000)
    print("| Search for | hako, ms | rg, ms | Ratio |\n|---|---|---|---|")
    for pattern in PATTERNS:
        peer = job(ripgrep, "-n", "--hidden", "-g", "!.git", pattern, ".", folder=tree)
        ours, theirs = medians(tool("search", tree, pattern=pattern), peer)
        print(f"| `{pattern}` | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |")

    print("\n| Job | ms |\n|---|---|")
    jobs = {"A turn with no call": job(hako, "--trust", "-p", "hi"), "`list_dir`": tool("list_dir", tree, path=".")}
    jobs["`run_shell` of `true`, in the sandbox"] = tool("run_shell", cmd="true")
    for lines in (300, 300_000):
        (project / f"f{lines}").write_text(code(random.Random(3), lines) + "// end\n")
        size = (project / f"f{lines}").stat().st_size
        jobs[f"`edit_file` in {size // 1000:,} kB"] = tool("edit_file", path=f"f{lines}", old="//", new="/x/x\n//")
    for messages in (1_000, 10_000, 100_000):
        make_session(home, project, messages)
        resume = job(hako, "--trust", "--resume", str(messages), lines=":q\n", shows=f"with {messages // 4} turns")
        jobs[f"Resuming {messages:,} messages"] = resume
    for name, run in jobs.items():
        print(f"| {name} | {medians(run)[0]:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hako", type=Path)
    parser.add_argument("--rg", default="rg", help="ripgrep, to compare the search with")
    parser.add_argument("--tree", type=Path, help="a folder to search, in place of 50,000 generated files")
    options = parser.parse_args()
    with HTTPServer(("127.0.0.1", 0), Model) as server, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        measure(options.hako.resolve(), options.rg, options.tree, Path(scratch).resolve(), server.server_port)


if __name__ == "__main__":
    main()
