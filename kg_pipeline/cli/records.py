"""Records as lines for a terminal."""

from collections.abc import Iterator

from kg_pipeline.cli.listings import Row, place
from kg_pipeline.cli.terminal import quoted, styled


def record_lines(records: list[Row]) -> Iterator[str]:
    for row in records:
        fields = row["fields"]
        names = (name for name in fields if not name.endswith("_as_written"))
        values = ((name, fields.get(f"{name}_as_written") if fields[name] is None else fields[name]) for name in names)
        shown = ", ".join(f"{name}: {value}" for name, value in values if value is not None)
        yield f"{styled(row['class'], bold=True)} {styled(row['title'])}" + (f" ({styled(shown)})" if shown else "")
        yield quoted(row["quote"])
        yield f"    {place(row)}  {styled(row['id'], dim=True)}\n"
