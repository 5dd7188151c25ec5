"""The time and memory of writing a generated graph in each graph format, each in a fresh process.

python benchmarks/exports.py [EDGES]
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import polars as pl

from kg_pipeline import Progress
from kg_pipeline.publish.exports.contents import NEEDS, graph_of
from kg_pipeline.publish.exports.formats import GRAPH_FORMATS, write_graph
from kg_pipeline.schema.tables import table

N = pl.col("n")


def generated(name: str, count: int, /, **columns: pl.Expr) -> pl.DataFrame:
    rows = pl.select(n=pl.int_range(count)).with_columns(**columns).drop("n")
    return pl.concat([table(name), rows], how="diagonal_relaxed").select(NEEDS.get(name) or pl.all())


def named(prefix: str, number: pl.Expr) -> pl.Expr:
    return prefix + number.cast(pl.String).str.zfill(16)


def measure(format: str, edges: int) -> str:
    nodes, documents, lit = edges // 5, edges // 20, pl.lit
    tables = {
        "entities": generated("entities", nodes, id=named("e-", N), name=named("Firm ", N), type=lit("organization")),
        "documents": generated("documents", documents, id=named("", N), text=named("Zoë pays R&D. " * 150, N)),
        "relations": generated(
            "relations", edges, id=named("r-", N), method=lit("llm"), model=lit("m"), confidence=lit(0.9)
        ),
        "edges": generated(
            "edges",
            edges,
            id=named("r-", N),
            kind=lit("relation"),
            src=named("e-", N % nodes),
            type=named("TYPE_", N % 20),
            tgt=named("e-", N * 7919 % nodes),
            polarity=lit("affirmed"),
            needs_review=lit(False),
            document=named("", N // 20),
            start=N % 20 * 100,
            end=N % 20 * 100 + 80,
            stated_at=lit("2026-05-12"),
        ),
        "decisions": table("decisions").select(NEEDS["decisions"]),
        "records": table("records"),
    }
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        files = write_graph(graph_of(tables), format, Path(folder, "out"), Path(folder), Progress())
        seconds, size = time.perf_counter() - began, sum(file.stat().st_size for file in files)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"| `{format}` | {seconds:.1f} s | {peak:.0f} MB | {size / 2**20:.0f} MB |"


if __name__ == "__main__":
    for format in GRAPH_FORMATS:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(measure, format, int(sys.argv[1]) if sys.argv[1:] else 200_000).result())
