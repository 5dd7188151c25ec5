"""What LLM extraction costs apart from the model: beside LightRAG, at scale, and with slow replies.

python benchmarks/llm.py [--lightrag PYTHON]

LightRAG runs in an environment of its own:

  python -m venv /tmp/lightrag
  /tmp/lightrag/bin/pip install lightrag-hku openai
  python benchmarks/llm.py --lightrag /tmp/lightrag/bin/python
"""

import argparse
import asyncio
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
import zlib
from array import array
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import stand_in

DIMENSIONS = 384
SETTINGS = """[extraction]
methods = ["llm"]

[llm]
base_url = "{url}"
model = "stand-in"
max_calls = 100000
concurrency = {concurrency}

[embeddings]
search = "none"
"""
METHOD = f"""Each row is one whole process, start-up included, on notes of {stand_in.WORDS} words. \
Characters are those of all messages and of `response_format`. kg runs with `search = "none"`."""
LIGHTRAG_METHOD = f"""LightRAG runs on its defaults, given all notes in one `ainsert`, and gets the same facts from \
the same server through one reused OpenAI client. It stores {DIMENSIONS}-wide vectors from an instant stand-in \
embedder. A stand-in tokenizer (four bytes a token) replaces tiktoken, which would download its vocabulary."""


@dataclass(frozen=True)
class Run:
    notes: int
    wall: float
    cpu: float
    counts: stand_in.Counts
    report: dict

    def row(self, name: str) -> str:
        calls, characters = self.counts.calls / self.notes, self.counts.characters / self.notes
        return f"| {name} | {self.notes:,} | {self.wall:.1f} | {self.cpu:.1f} | {calls:.2f} | {characters:,.0f} |"


class Server:
    """A stand-in in its own process, so that its work is not counted as the client's."""

    def __init__(self, delay: float = 0.0) -> None:
        command = [sys.executable, stand_in.__file__, "--delay", str(delay)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def counts(self) -> stand_in.Counts:
        with urllib.request.urlopen(f"{self.url}/counts") as response:
            return stand_in.Counts(**json.load(response))


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str | Path], folder: str, notes: int, server: Server) -> Run:
    for n in range(notes):
        Path(folder, f"{n:06}.md").write_text(stand_in.note(n))
    cpu, started = children_cpu(), time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    wall, cpu = time.perf_counter() - started, children_cpu() - cpu
    if done.returncode:
        sys.exit(f"{command[0]} exited with {done.returncode}:\n{done.stderr[-4000:]}")
    counts = server.counts()
    expect("relations that the stand-in gave", counts.relations, notes * len(stand_in.RELATIONS))
    return Run(notes, wall, cpu, counts, json.loads(done.stdout))


def expect(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        sys.exit(f"The run does not count. The {what}: {found:,}, where {wanted:,} were expected.")


def run_kg(notes: int, concurrency: int, delay: float = 0.0) -> Run:
    print(f"kg on {notes:,} notes", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, Server(delay) as server:
        Path(folder, "kg.toml").write_text(SETTINGS.format(url=server.url, concurrency=concurrency))
        run = measure([Path(sys.executable).with_name("kg"), "run", "--json"], folder, notes, server)
    expect("calls that kg reported", run.report["llm_calls"], notes)
    expect("calls that the stand-in answered", run.counts.calls, notes)
    expect("relations in kg's graph", run.report["totals"]["relations"], run.counts.relations)
    return run


def run_lightrag(notes: int, python: Path) -> Run:
    print(f"LightRAG on {notes:,} notes", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        run = measure([python, Path(__file__).resolve(), "--as-lightrag", server.url], folder, notes, server)
    names = {entity["name"] for n in range(notes) for entity in stand_in.facts_in(stand_in.note(n))[0]}
    expect("notes that LightRAG processed", run.report["processed"], notes)
    expect("entities in LightRAG's graph", run.report["entities"], len(names))
    expect("relations in LightRAG's graph", run.report["relations"], run.counts.relations)
    return run


class FourBytes:
    """A tokenizer that cuts about as finely as a real one, and costs less."""

    def encode(self, content: str) -> list[int]:
        raw = content.encode()
        return array("I", raw + bytes(-len(raw) % 4)).tolist()

    def decode(self, tokens: list[int]) -> str:
        return array("I", tokens).tobytes().rstrip(b"\0").decode(errors="ignore")


async def ingest_with_lightrag(url: str) -> dict:
    """Runs in LightRAG's interpreter, on the notes in the current folder."""
    import numpy as np
    from lightrag import LightRAG
    from lightrag.utils import EmbeddingFunc, Tokenizer
    from openai import AsyncOpenAI

    # LightRAG's own OpenAI binding opens a client for every call, which would count against it.
    client = AsyncOpenAI(base_url=url, api_key="none")

    async def complete(prompt: str, system_prompt: str | None = None, history_messages=None, **_: object) -> str:
        system = [{"role": "system", "content": system_prompt}] if system_prompt else []
        messages = [*system, *(history_messages or ()), {"role": "user", "content": prompt}]
        reply = await client.chat.completions.create(model=stand_in.LIGHTRAG_MODEL, messages=messages)
        return reply.choices[0].message.content

    async def embed(texts: list[str]) -> np.ndarray:
        return np.array([np.random.default_rng(zlib.crc32(text.encode())).random(DIMENSIONS) for text in texts], "f4")

    rag = LightRAG(
        working_dir="store",
        llm_model_func=complete,
        embedding_func=EmbeddingFunc(embedding_dim=DIMENSIONS, func=embed),
        tokenizer=Tokenizer("stand-in", FourBytes()),
    )
    await rag.initialize_storages()
    await rag.ainsert([path.read_text() for path in sorted(Path().glob("*.md"))])
    processed = (await rag.get_processing_status()).get("processed", 0)
    await rag.finalize_storages()
    await client.close()
    graph = Path("store/graph_chunk_entity_relation.graphml").read_text()
    return {
        "version": version("lightrag-hku"),
        "processed": processed,
        "entities": graph.count("<node "),
        "relations": graph.count("<edge "),
    }


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def interpreter(text: str) -> Path:
    found = shutil.which(text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text} is not a program; --help says how to make the environment")
    # Not resolved: an environment's python is a link to one that lacks its packages.
    return Path(found).absolute()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lightrag", type=interpreter, metavar="PYTHON", help="an interpreter that has LightRAG")
    for option, default, meaning in (
        ("--notes", 500, "notes for the comparison with LightRAG"),
        ("--many-notes", 5000, "notes for the run at scale"),
        ("--slow-notes", 3200, "notes for the run with slow replies"),
        ("--delay-ms", 200, "how long a slow reply takes"),
        ("--concurrency", 16, "kg's calls in flight with slow replies"),
        ("--instant-concurrency", 4, "kg's calls in flight with instant replies; LightRAG's default is 4"),
    ):
        parser.add_argument(option, type=positive, default=default, metavar="N", help=f"{meaning} (default {default})")
    parser.add_argument("--as-lightrag", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    options = arguments()
    if options.as_lightrag:
        print(json.dumps(asyncio.run(ingest_with_lightrag(options.as_lightrag))))
        return
    # A proxy would be asked for loopback too.
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}".rstrip(",")
    # Untimed, so that no row pays for fetching models or compiling bytecode.
    run_kg(2, 1)
    if options.lightrag:
        run_lightrag(2, options.lightrag)

    delay = options.delay_ms / 1000
    few = run_kg(options.notes, options.instant_concurrency)
    many = run_kg(options.many_notes, options.instant_concurrency)
    slow = run_kg(options.slow_notes, options.concurrency, delay)
    peer = run_lightrag(options.notes, options.lightrag) if options.lightrag else None

    rate, ideal = slow.counts.calls / slow.counts.busy_seconds, options.concurrency / delay
    print("| | notes | wall s | CPU s | calls a note | characters a note | result |\n|---|---|---|---|---|---|---|")
    print(few.row("kg, instant replies"), "|")
    if peer:
        ratio = f"{peer.wall / few.wall:.1f} times kg's wall time, {peer.cpu / few.cpu:.1f} times its CPU"
        print(peer.row(f"LightRAG {peer.report['version']}, instant replies"), ratio, "|")
    print(many.row("kg, instant replies"), f"{many.wall / few.wall:.1f} times the wall time of {few.notes:,} |")
    share = f"{rate:.1f} calls a second, {rate / ideal:.1%} of the ideal {ideal:g}"
    print(slow.row(f"kg, {options.delay_ms} ms replies, concurrency {options.concurrency}"), share, "|")
    print(f"\n{METHOD}\n\n{LIGHTRAG_METHOD if peer else 'LightRAG was skipped: --help says how to include it.'}")


if __name__ == "__main__":
    main()
