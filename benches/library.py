"""Time importing and searching real packages' docs, at three sizes of library.

The packages are fetched once. They have fewer sections than the larger sizes need, so they are repeated.
Embeddings come from a stand-in that answers at once with random vectors, so the times are hako's alone.
Needs GNU time. It prints a Markdown table.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from engines import HAKO, PEERS
from table import Row, print_table

PACKAGES = """
    pypi:django@5.1.4 pypi:sqlalchemy@2.0.36 pypi:flask@3.0.3 pypi:pytest@8.3.4 pypi:sphinx@8.1.3 pypi:celery@5.4.0
    pypi:scrapy@2.12.0 pypi:fastapi@0.115.6 pypi:aiohttp@3.11.11 pypi:click@8.1.7 pypi:setuptools@75.6.0
    npm:fastify@5.2.0 npm:undici@7.2.0 npm:pino@9.6.0 npm:npm@10.9.2 npm:axios@1.7.9 npm:commander@13.0.0
    crate:regex@1.11.1 crate:tokio@1.42.0 crate:tracing@0.1.41 crate:nom@7.1.3 crate:rayon@1.10.0
""".split()
QUESTIONS = [
    "How do I retry a failed task?",
    "set a timeout on an HTTP request",
    "create a database migration",
    "upload a file from a form",
    "why is my fixture not found",
    "redact passwords in the log",
    "many to many relationship with extra columns",
    "parse command line options",
    "unicode word boundary",
    "select_related",
    "ERR_INVALID_ARG_TYPE",
    "serve static files in production",
    # These have only the commonest words.
    "use",
    "how to use a function to return a value",
    "example of using a default file name",
    "set the type of the object that a class method returns when it is used with a new value, for example",
]
SECTIONS_IN_A_SOURCE = 1000
DIMENSIONS = 384
MOST_TO_EMBED = 100_000
RUNS = 7


@dataclass
class Hako:
    binary: Path
    home: Path
    variables: dict[str, str]

    def run(self, *arguments: object, under: tuple[str, ...] = ()) -> tuple[float, str]:
        """Seconds from launch to exit, and what it printed on stderr."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HAKO_")}
        environment = inherited | self.variables | {"HOME": str(self.home)}
        began = time.perf_counter()
        done = subprocess.run([*under, self.binary, *map(str, arguments)], env=environment, capture_output=True)
        seconds = time.perf_counter() - began
        if done.returncode or (arguments[:2] == ("docs", "find") and "--embed" not in arguments and not done.stdout):
            sys.exit(f"hako {arguments}: {done.stderr.decode()}")
        return seconds, done.stderr.decode()

    def measure(self, *arguments: object) -> tuple[float, float]:
        """Seconds, and the peak of memory in MB."""
        seconds, printed = self.run(*arguments, under=("time", "-f", "%M"))
        return seconds, int(printed.split()[-1]) * 1024 / 1e6

    def query(self, sql: str) -> list[tuple[str, ...]]:
        with closing(sqlite3.connect(self.home / ".hako/library.db")) as database:
            return database.execute(sql).fetchall()

    def sections(self) -> int:
        return int(self.query("SELECT sum(section_count) FROM sources")[0][0])

    def searches(self) -> tuple[str, float]:
        """The median and the worst of the questions' own medians, and the peak of memory."""
        peak = max(self.measure("docs", "find", question)[1] for question in QUESTIONS)
        rounds = [[self.run("docs", "find", question)[0] for question in QUESTIONS] for _ in range(RUNS)]
        times = [1000 * statistics.median(own) for own in zip(*rounds, strict=True)]
        return f"{statistics.median(times):.1f}, {max(times):.1f} ms", peak


class Embedder(BaseHTTPRequestHandler):
    vectors = [json.dumps([round(random.gauss(0, 1), 2) for _ in range(DIMENSIONS)]) for _ in range(2000)]

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        rows = (f'{{"index": {index}, "embedding": {random.choice(self.vectors)}}}' for index in range(len(texts)))
        self.wfile.write(f'HTTP/1.0 200 OK\r\n\r\n{{"data": [{",".join(rows)}]}}'.encode())


def make_sources(binary: Path, folder: Path) -> list[Path]:
    """Writes the packages' documents out again, shuffled into folders of about one size."""
    packages = Hako(binary, PEERS / "library", {})
    for package in PACKAGES:
        if not (mark := packages.home / package).exists():
            packages.run("import", package)
            mark.touch()
    documents: dict[tuple[str, str], list[str]] = defaultdict(list)
    for source, title, text in packages.query(
        "SELECT name, title, text FROM sections JOIN sources ON sources.id = source ORDER BY sections.id"
    ):
        documents[source, title.split(" > ")[0].split(" (")[0]].append(text)
    count = 0
    for (source, name), texts in random.Random(0).sample(sorted(documents.items()), len(documents)):
        path = folder / str(count // SECTIONS_IN_A_SOURCE) / source / name
        path = path if path.suffix in (".rst", ".txt") else path.with_suffix(".md")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n\n".join(texts))
        count += len(texts)
    size = sum(len(text.encode()) for texts in documents.values() for text in texts)
    print(f"{len(PACKAGES)} packages have {count:,} sections, of {size / count:.0f} bytes on average.\n")
    return sorted(folder.iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hako", type=Path, default=HAKO, metavar="BIN")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    options = parser.parse_args()

    server = HTTPServer(("127.0.0.1", 0), Embedder)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    model = {"HAKO_PROVIDER": "custom", "HAKO_ENDPOINT": endpoint, "HAKO_EMBEDDING_MODEL": "custom/random"}
    PEERS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=PEERS) as scratch:
        home, binary = Path(scratch), options.hako.resolve()
        hako, with_model = Hako(binary, home, {}), Hako(binary, home, model)
        sources = enumerate(itertools.cycle(make_sources(binary, home / "sources")))
        imports: list[tuple[float, float]] = []
        rows: list[Row] = []
        for size in sorted(options.sizes):
            while not imports or hako.sections() < size:
                number, source = next(sources)
                copy = shutil.copytree(source, home / f"copy{number}", copy_function=os.link)
                imports.append(hako.measure("import", copy))
                shutil.rmtree(copy)
            file = (home / ".hako/library.db").stat().st_size / 1e6
            times, peak = hako.searches()
            row = {
                "Sections": f"{hako.sections():,}",
                "Import": f"{sum(seconds for seconds, _ in imports):.1f} s, {max(mb for _, mb in imports):.0f} MB",
                "File": f"{file:,.0f} MB",
                "Search: median, worst": times,
                "Memory": f"{peak:.0f} MB",
                "With embeddings": "",
            }
            if size <= MOST_TO_EMBED:
                with_model.run("docs", "find", "--embed")
                row["With embeddings"] = "{}, {:.0f} MB".format(*with_model.searches())
                # The next size's file is measured without them.
                with closing(sqlite3.connect(home / ".hako/library.db")) as database, database:
                    database.executescript("DELETE FROM vectors; DELETE FROM vector_signs")
            rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
