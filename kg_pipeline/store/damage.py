"""What is wrong with a log, for those who only look."""

from functools import lru_cache
from pathlib import Path

from kg_pipeline.schema.reports import Problem
from kg_pipeline.store.derived import Derived
from kg_pipeline.store.files import digest_file
from kg_pipeline.store.log import Log, cut_short, read_end
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.segments import REPAIR, DamageError


def find_damage(paths: Paths, *, is_polling: bool = False) -> list[Problem]:
    """For one who `is_polling`, a file that this process has read is read again only if it has been written since."""
    # Before the log, which only grows.
    end, manifest = read_end(paths), Derived(paths).receipt("graph_projection")
    try:
        log = Log(paths)
        damaged = log.damaged(_digest_once if is_polling and not paths.damage_seen.exists() else digest_file)
        built = manifest.details.get("log", 0) if manifest else 0
        reached = end["length"] * (log.identity() in (None, end["id"])) if end else built
        if not damaged and reached > log.length():
            raise cut_short(log.folder, log.length(), reached)
    except DamageError as error:
        return [Problem(".kg/log", str(error))]
    return [Problem(file.relative_to(paths.root).as_posix(), f"{file.name} is {_fault(file)}") for file in damaged]


def _fault(file: Path) -> str:
    return f"damaged: it differs from what was committed. {REPAIR}" if file.exists() else f"missing. {REPAIR}"


def _digest_once(file: Path) -> str:
    found = file.stat()
    return _digest(file, found.st_ino, found.st_size, found.st_ctime_ns)


@lru_cache(maxsize=16_384)
def _digest(file: Path, *stamp: int) -> str:
    return digest_file(file)
