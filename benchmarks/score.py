"""How well kg merges names, extracts them, and finds decisions and tasks, against labelled data.

python benchmarks/score.py DATA [aliases|extraction|names|minutes|talk]... [--threshold T] [--errors] [--json]

DATA holds one or more of these folders. Offsets count code points and exclude the end. Lines count from 1 and include
both ends. SET is any name without a dot, so a split such as `SET.train.jsonl` is left alone.

  aliases/SET.documents.jsonl  {id, text}
  aliases/SET.mentions.jsonl   {doc, start, end, name, type, gold}; equal `gold` means one entity
  extraction/SET.jsonl         {id, text, entities: [{id, type, mentions: [{start, end}]}], relations: [{head, tail}]}
  minutes/files/               the minutes, as they were written
  minutes/gold.jsonl           {file, kind: "decision" or "task", lines: [first, last]}
  names/SET.dev.jsonl          {id, text, names: [[start, end, type]]}
  calls/files/, gold.jsonl     Zoom transcripts; {file, kind, seconds, also: [seconds of each repeat], sure}
  SET/dev/files/, gold.jsonl   a turn on each line; {file, kind, lines: [[first, last], …]}

aliases     kg is handed the mentions, and only consolidates. B-cubed counts each name of each gold entity once,
            however often it occurs, in the entity that got most of its mentions.
extraction  Names count by exact span, without times and numbers. A relation counts by its two ends, whatever its type
            and direction, and only if both are gold names.
minutes     A decision or task counts if it shares a line with a gold one and is at most six lines longer. Proposals
            are left out. Where the gold is incomplete, true precision is higher than shown.
names       Names count by exact span, whatever their type.
talk        A find of up to 60 seconds hits an item within 20 seconds of it; one of up to 8 lines, on one of its lines.
            Each place of an item is credited once. An item that is not `sure` counts neither way.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from utterances import Find, credit, places_in

from kg_pipeline import KgError, Workspace

SPAN = ["document", "start", "end"]
PAIR = ["document", "one", "other"]
SPARE_LINES = 6
NAMES = {"person", "organization", "location"}
VALUES = {"time", "number"}


@dataclass(frozen=True)
class Score:
    precision: float
    recall: float

    def figures(self) -> dict[str, float]:
        f1 = 2 * self.precision * self.recall / ((self.precision + self.recall) or 1)
        return {"precision": round(self.precision, 3), "recall": round(self.recall, 3), "f1": round(f1, 3)}


@dataclass(frozen=True)
class Result:
    set: str
    gold: int
    scores: dict[str, Score]
    """By method: kg, then any baseline."""
    errors: dict[str, pl.DataFrame] = field(default_factory=dict)


def read(path: Path) -> pl.DataFrame:
    if not path.is_file():
        sys.exit(f"{path} is missing. --help gives the layout.")
    return pl.read_ndjson(path, infer_schema_length=None)


def run(source: pl.DataFrame | Path, threshold: float | None, *tables: str, extract: bool = True) -> list[pl.DataFrame]:
    """The named tables, after a run over these documents or over a copy of this folder."""
    settings = ['embeddings.search = "none"']
    if not extract:
        settings.append("extraction.methods = []")
    if threshold is not None:
        settings.append(f"consolidation.threshold = {threshold}")
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(source, Path):
            for file in filter(Path.is_file, source.iterdir()):
                Path(folder, file.name).write_bytes(file.read_bytes())
        else:
            source.write_ndjson(Path(folder, "documents.jsonl"))
        Path(folder, "kg.toml").write_text("\n".join(settings))
        workspace = Workspace(folder)
        if failures := workspace.run().failures:
            sys.exit(f"The run does not count, since part of it failed: {failures[0]}")
        queue = pl.DataFrame(list(workspace.review_queue("possible")), {"document": str, "start": int, "end": int})
        return [queue if name == "queue" else workspace.table(name) for name in tables]


def b_cubed(items: pl.DataFrame) -> Score:
    """Each row is an item, with the `entity` it was put in and the `gold` one that it belongs in."""
    agreeing = pl.len().over("entity", "gold")
    shares = {"precision": agreeing / pl.len().over("entity"), "recall": agreeing / pl.len().over("gold")}
    return Score(*items.select(**shares).mean().row(0))


def compare(found: pl.DataFrame, gold: pl.DataFrame, on: list[str]) -> Score:
    right = found.join(gold, on, how="semi").height
    return Score(right / (found.height or 1), right / (gold.height or 1))


def by_majority(gold: pl.DataFrame, placed: pl.DataFrame) -> pl.DataFrame:
    """Each name of each gold entity, with the entity that got most of its mentions; the earliest wins a tie."""
    placed = placed.select(*SPAN, "entity").unique(SPAN, keep="last")
    alone = pl.concat_str(pl.lit("unplaced"), *SPAN, separator=":")
    return (
        gold.join(placed, SPAN, how="left", maintain_order="left")
        .group_by("name", "gold", pl.col("entity").fill_null(alone), maintain_order=True)
        .len()
        .sort("len", descending=True, maintain_order=True)
        .unique(["name", "gold"], keep="first", maintain_order=True)
    )


def divided(items: pl.DataFrame, whole: str, part: str) -> pl.DataFrame:
    """The names of each `whole` that has more than one `part`, grouped by part, the largest first."""
    parts = items.group_by(whole, part).agg(pl.col("name").sort()).sort(whole, part)
    wholes = parts.group_by(whole, maintain_order=True).agg(names="name", size=pl.col("name").list.len().sum())
    return wholes.filter(pl.col("names").list.len() > 1).sort("size", descending=True, maintain_order=True).drop("size")


def aliases(path: Path, options: argparse.Namespace) -> Iterator[Result]:
    name = path.name.removesuffix(".mentions.jsonl")
    gold = read(path).rename({"doc": "document"}).cast({"document": pl.String})
    texts = read(path.with_name(f"{name}.documents.jsonl")).select(pl.col("id").cast(pl.String), "text")
    given = gold.group_by(id="document").agg(mentions=pl.struct("start", "end", "type"))
    documents = texts.join(given, "id", how="left", maintain_order="left")
    [mentions] = run(documents, options.threshold, "mentions", extract=False)
    items = by_majority(gold, mentions)
    folded = by_majority(gold, gold.with_columns(entity=pl.col("name").map_elements(str.casefold, pl.String)))
    errors = {"wrong merges": divided(items, "entity", "gold"), "missed merges": divided(items, "gold", "entity")}
    yield Result(name, items.height, {"kg": b_cubed(items), "lower-casing": b_cubed(folded)}, errors)


def unnested(frame: pl.DataFrame, column: str) -> pl.DataFrame:
    return frame.filter(pl.col(column).list.len() > 0).explode(column).unnest(column)


def pairs_among(links: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    """Links from `src` to `tgt` as unordered pairs of gold entities. `ends` gives the `gold` for an `entity`."""
    for side in ("src", "tgt"):
        links = links.join(ends.select("document", pl.col("entity").alias(side), "gold"), ["document", side])
        links = links.drop(side).rename({"gold": side})
    return links.select("document", one=pl.min_horizontal("src", "tgt"), other=pl.max_horizontal("src", "tgt")).unique()


def spelt_out(pairs: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    for side in ("one", "other"):
        pairs = pairs.join(names.select("document", pl.col("gold").alias(side), "name"), ["document", side])
        pairs = pairs.drop(side).rename({"name": side})
    return pairs.sort(PAIR)


def extraction(path: Path, options: argparse.Namespace) -> Iterator[Result]:
    documents = read(path).head(options.documents).cast({"id": pl.String})
    entities = unnested(documents.select("entities", document="id"), "entities")
    entities = entities.select("document", "mentions", gold="id", type=pl.col("type").str.to_lowercase())
    # A set with no types for times and numbers files them under "other", which then says nothing about names.
    other_is_a_name = not VALUES.isdisjoint(entities["type"])
    unscored, scored = (VALUES, NAMES | {"other"}) if other_is_a_name else ({"other"}, NAMES)
    gold = unnested(entities.filter(~pl.col("type").is_in(unscored)), "mentions").select(*SPAN, "gold")
    gold = gold.unique(SPAN, keep="last", maintain_order=True)
    mentions, relations = run(documents.select("id", "text"), options.threshold, "mentions", "relations")

    spans = mentions.filter(pl.col("type").is_in(scored)).unique(SPAN)
    yield Result(f"{path.stem} names", gold.height, {"kg": compare(spans, gold, SPAN)})

    names = gold.unique(["document", "gold"], keep="first").join(documents.select("text", document="id"), "document")
    written = pl.col("text").str.slice("start", pl.col("end") - pl.col("start"))
    names = names.select("document", "gold", entity="gold", name=written)
    stated = unnested(documents.select("relations", document="id"), "relations")
    wanted = pairs_among(stated.select("document", src="head", tgt="tail"), names)
    # In each document, an entity of kg's stands for the gold entity of its first mention that has one.
    ends = mentions.join(gold, SPAN, maintain_order="left").unique(["document", "entity"], keep="first")
    found = pairs_among(relations.select("document", "src", "tgt"), ends)
    every = names.select("document", one="gold").join(names.select("document", other="gold"), "document")
    every = every.filter(pl.col("one") < pl.col("other"))
    scores = {"kg": compare(found, wanted, PAIR), "every pair": compare(every, wanted, PAIR)}
    errors = {
        "wrong pairs": spelt_out(found.join(wanted, PAIR, how="anti"), names),
        "missed pairs": spelt_out(wanted.join(found, PAIR, how="anti"), names),
    }
    yield Result(f"{path.stem} pairs", wanted.height, scores, errors)


def in_lines(spans: pl.DataFrame, documents: pl.DataFrame) -> pl.DataFrame:
    def line_of(offset: pl.Expr) -> pl.Expr:
        return pl.col("text").str.head(offset).str.count_matches("\n").cast(pl.Int64) + 1

    spans = spans.select(SPAN).join(documents.select("text", document="id"), "document")
    return spans.select(file="document", first=line_of(pl.col("start")), last=line_of(pl.col("end") - 1)).unique()


def minutes(path: Path, options: argparse.Namespace) -> Iterator[Result]:
    lines = pl.col("lines").list
    gold = read(path).select("file", "kind", top=lines.first(), bottom=lines.last()).with_row_index("item")
    files = path.with_name("files")
    if not files.is_dir():
        sys.exit(f"{files} is missing. --help gives the layout.")
    documents, decisions, records = run(files, options.threshold, "documents", "decisions", "records")
    kinds = {
        "decision": decisions.filter(pl.col("polarity").ne_missing("proposed")),
        "task": records.filter(pl.col("class") == "Task"),
    }
    first, last, top, bottom = map(pl.col, ("first", "last", "top", "bottom"))
    for kind, spans in kinds.items():
        found, wanted = in_lines(spans, documents), gold.filter(kind=kind)
        touching = found.join(wanted, "file").filter(first <= bottom, last >= top)
        matches = touching.filter((last - first) - (bottom - top) <= SPARE_LINES)
        precision = matches.n_unique(found.columns) / (found.height or 1)
        yield Result(kind, wanted.height, {"kg": Score(precision, matches["item"].n_unique() / (wanted.height or 1))})


def names(path: Path, options: argparse.Namespace) -> Iterator[Result]:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
    gold = pl.DataFrame([(row["id"], *name[:2]) for row in rows for name in row["names"]], SPAN, orient="row")
    (mentions,) = run(pl.DataFrame(rows, {"id": str, "text": str}), options.threshold, "mentions")
    found = mentions.filter(pl.col("method") == "ner", pl.col("type") != "topic").select(SPAN).unique()
    yield Result(path.name.split(".")[0], gold.height, {"kg": compare(found, gold, SPAN)})


def talk(path: Path, options: argparse.Namespace) -> Iterator[Result]:
    files, gold = path.with_name("files"), read(path).to_dicts()
    documents, decisions, records, queue = run(files, options.threshold, "documents", "decisions", "records", "queue")
    places = {name: places_in(files / name, text) for name, text in documents.select("id", "text").iter_rows()}
    settled = decisions.filter(pl.col("polarity") != "proposed").select(SPAN)
    kinds = {
        "decision": {"kg": settled, "with the queue": pl.concat([settled, queue])},
        "task": {"kg": records.filter(pl.col("class") == "Task").select(SPAN)},
    }
    for kind, methods in kinds.items():
        if items := [item for item in gold if item["kind"] == kind]:
            scores = {}
            for method, spans in methods.items():
                finds = {
                    Find(name, places[name](start), places[name](end - 1)) for name, start, end in spans.iter_rows()
                }
                scores[method] = Score(*credit(finds, items))
            sure = sum(item.get("sure", True) for item in items)
            yield Result(f"{path.relative_to(options.data).parts[0]} {kind}s", sure, scores)


TASKS = {
    "aliases": (aliases, "*.mentions.jsonl"),
    "extraction": (extraction, "*.jsonl"),
    "minutes": (minutes, "gold.jsonl"),
    "names": (names, "*.dev.jsonl"),
    "talk": (talk, "gold.jsonl"),
}


def sets_in(data: Path, task: str) -> list[Path]:
    pattern = TASKS[task][1]
    if task == "talk":
        return [*data.glob(f"calls/{pattern}"), *sorted(data.glob(f"*/dev/{pattern}"))]
    return sorted(path for path in (data / task).glob(pattern) if path.name.count(".") == pattern.count("."))


def print_json(task: str, result: Result, errors: bool) -> None:
    line = {"task": task, "set": result.set, "gold": result.gold}
    line["scores"] = {method: score.figures() for method, score in result.scores.items()}
    if errors:
        line["errors"] = {kind: rows.to_dicts() for kind, rows in result.errors.items()}
    print(json.dumps(line), flush=True)


def print_table(results: list[tuple[str, Result]]) -> None:
    rows = [["task", "set", "gold", "method", "precision", "recall", "F1"]]
    for task, result in results:
        for method, score in result.scores.items():
            rows.append([task, result.set, f"{result.gold:,}", method, *(f"{x:.3f}" for x in score.figures().values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def print_errors(result: Result) -> None:
    for kind, rows in result.errors.items():
        print(f"{result.set}: {kind} ({rows.height:,})")
        for place, *rest in rows.iter_rows():
            sides = ["; ".join(names) for names in rest[0]] if "names" in rows.columns else rest
            print(f"  {place}:", "  |  ".join(" ".join(side.split()) for side in sides))
        print()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="default: all that DATA has")
    parser.add_argument("--threshold", type=float, metavar="T", help="consolidation's threshold (default: kg's own)")
    parser.add_argument("--documents", type=int, default=300, metavar="N", help="of an extraction set (default 300)")
    parser.add_argument("--errors", action="store_true", help="list the wrong and the missed merges and pairs")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each set")
    options = parser.parse_intermixed_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder. Name one that has any of: {', '.join(TASKS)}.")
    if options.documents < 1 or not 0 <= (options.threshold or 0) <= 1:
        parser.error("--documents must be 1 or more, and --threshold from 0 to 1.")
    for task in options.tasks:
        if task not in TASKS:
            parser.error(f'unknown task "{task}". Choose from: {", ".join(TASKS)}.')
        if not sets_in(options.data, task):
            parser.error(f"nothing matches {options.data / task / TASKS[task][1]}. --help gives the layout.")
    options.tasks = options.tasks or [task for task in TASKS if sets_in(options.data, task)]
    if not options.tasks:
        parser.error(f"{options.data} has no set for any of: {', '.join(TASKS)}. --help gives the layout.")
    return options


def main() -> None:
    options = arguments()
    results = []
    for task in options.tasks:
        for path in sets_in(options.data, task):
            print(f"Scoring {path}", file=sys.stderr)
            try:
                results += [(task, result) for result in TASKS[task][0](path, options)]
            except (KgError, pl.exceptions.PolarsError) as error:
                sys.exit(f"{path} cannot be scored: {str(error).splitlines()[0]}\n--help gives the layout.")
    for task, result in results:
        if options.json:
            print_json(task, result, options.errors)
        elif options.errors:
            print_errors(result)
    if not options.json:
        print_table(results)


if __name__ == "__main__":
    main()
