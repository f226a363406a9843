"""Run `hako eval`'s tasks with aider on Ollama.

    benches/run.sh aider_eval MODEL.gguf [hako eval's arguments]

aider works as it does by default, in a git repository and with its map, but writes no commit messages.
The model stays loaded throughout.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from engines import HAKO, PEERS, ollama_server, post

MODEL = "ollama_chat/timed"
CONTEXT = 8192
CHATML = '''TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
'''
QUIET = """--yes-always --no-pretty --no-fancy-input --no-check-update --no-analytics --no-show-release-notes
    --no-show-model-warnings --no-detect-urls --no-gitignore --no-auto-commits --no-dirty-commits"""


def solve(home: Path) -> None:
    """Runs in a task's folder, and prints the model's replies."""
    log = home / "replies.log"
    log.write_text("")
    subprocess.run("git init -q && git add .", shell=True, check=True, capture_output=True)
    command: list[str | Path] = [PEERS / "aider/bin/aider", *QUIET.split(), "--model", MODEL]
    command += ["--chat-history-file", home / "chat", "--input-history-file", home / "input"]
    command += ["--llm-history-file", log, "--message", os.environ["REQUEST"]]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for cache in Path().glob(".aider.tags.cache*"):
        shutil.rmtree(cache)
    for response in log.read_text().split("LLM RESPONSE ")[1:]:
        lines = response.split("TO LLM ")[0].splitlines()[1:]
        print("\n".join(line.removeprefix("ASSISTANT ") for line in lines))


def evaluate(model: Path, arguments: list[str]) -> None:
    # Without a fixed context, aider sends a new size with each request, and Ollama loads the model again.
    options = {"num_ctx": CONTEXT, "num_thread": len(os.sched_getaffinity(0))}
    with ollama_server(model, CHATML) as address, tempfile.TemporaryDirectory() as home:
        post(f"{address}/api/generate", {"model": "timed", "stream": False, "options": options})
        settings = [{"name": MODEL, "edit_format": "whole", "extra_params": options}]
        Path(home, ".aider.model.settings.yml").write_text(json.dumps(settings))
        limits = {"max_input_tokens": CONTEXT, "litellm_provider": "ollama_chat", "mode": "chat"}
        Path(home, ".aider.model.metadata.json").write_text(json.dumps({MODEL: limits}))
        environment = {"HOME": home, "OLLAMA_API_BASE": address, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        agent = shlex.join([sys.executable, str(Path(__file__).resolve())])
        subprocess.run([HAKO, "eval", "--agent", agent, *arguments], check=True, env=os.environ | environment)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        evaluate(Path(sys.argv[1]), sys.argv[2:])
    elif "REQUEST" in os.environ:
        solve(Path.home())
    else:
        sys.exit(__doc__)
