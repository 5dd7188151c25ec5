"""The log's folders, as readers find them while others commit, pack, restore or damage them."""

import json
import shutil
from itertools import product
from unittest.mock import MagicMock, Mock

import polars as pl
import pytest

from kg_pipeline import KgError
from kg_pipeline.store import compaction
from kg_pipeline.store import log as logs
from kg_pipeline.store.compaction import compact, is_cluttered, pack, sweep
from kg_pipeline.store.files import SCRATCH
from kg_pipeline.store.log import COMMIT, Log
from kg_pipeline.store.paths import Paths
from kg_pipeline.store.segments import Place, list_places, read_about, strays


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


def filled(root, count):
    """Each commit has one pin, whose role is the commit's number."""
    log = Log(Paths(root))
    for _ in range(count):
        log.commit(pins=[{"role": str(log.length() + 1)}])
    return log


@pytest.fixture
def log(tmp_path):
    return filled(tmp_path, 3)


def roles(log, *where, **limits):
    return [int(role) for role in log.read("pins", *where, **limits)["role"]]


def names(log):
    return [segment.place.name.replace("0", "") for segment in log.segments()]


def meanwhile(monkeypatch, name, action):
    """Do something just before the log next calls this function."""
    original = getattr(logs, name)

    def interrupted(*given, **options):
        monkeypatch.setattr(logs, name, original)
        action()
        return original(*given, **options)

    monkeypatch.setattr(logs, name, interrupted)


def test_a_commit_of_nothing_starts_an_empty_log_with_an_identity_that_lasts(tmp_path):
    log = Log(Paths(tmp_path))
    assert (log.identity(), log.length(), log.mark(0), roles(log)) == (None, 0, None, [])
    log.folder.mkdir(parents=True)
    log.commit()
    identity = log.identity()
    assert identity and compact(log) == {"before": 0, "after": 0}
    assert filled(tmp_path, 1).identity() == identity


def test_the_names_and_the_format_on_disk_stay_as_they_are(log):
    pack(log, log.segments()[:2])
    assert sorted(one.name for one in log.folder.glob("0*")) == ["000000000001-000000000002-1", "000000000003"]
    assert json.loads((log.folder / "format.json").read_text())["format"] == 5
    for other in (0, 6):
        (log.folder / "format.json").write_text(json.dumps({"format": other}))
        with pytest.raises(KgError, match=f"has format {other}" if other else "damaged"):
            Log(log.paths)


def test_any_range_of_commits_can_be_read_whether_or_not_it_cuts_a_pack(tmp_path):
    log = filled(tmp_path, 7)
    pack(log, log.segments()[1:4])
    pack(log, log.segments()[-2:])
    for after, until in product(range(8), [None, *range(9)]):
        expected = [n for n in range(1, 8) if after < n and (until is None or n <= until)]
        assert roles(log, after=after, until=until) == expected, (after, until)
    assert roles(log, pl.col(COMMIT) < 6) == log.read("pins", columns=[COMMIT], until=5)[COMMIT].to_list()


def test_a_read_opens_no_file_outside_its_range(tmp_path):
    log = filled(tmp_path, 4)
    for number in (0, 1, 3):
        log.segments()[number].file("pins").write_bytes(b"PAR1")
    assert roles(log, after=2, until=3) == [3]


def test_a_mark_changes_only_when_its_commit_is_packed(log):
    before = [log.mark(number) for number in range(5)]
    assert before[0] is None and before[1] != before[2] != before[3] == before[4]
    pack(log, log.segments()[:2])
    assert [log.mark(number) == before[number] for number in range(4)] == [True, False, False, True]


def test_a_reader_opens_only_the_last_segment_that_it_knows_and_the_new_ones(log, monkeypatch):
    pack(log, log.segments()[:2])
    filled(log.paths.root, 2)
    reader = Log(log.paths)
    reader.segments()
    filled(log.paths.root, 3)
    monkeypatch.setattr(logs, "open_segment", opened := Mock(wraps=logs.open_segment))
    assert reader.length() == Log(log.paths).length() == 8
    assert [call.args[1].first for call in opened.call_args_list] == [5, 6, 7, 8, 8]


def test_the_process_remembers_only_so_many_logs(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_seen", {})
    monkeypatch.setattr(logs, "_MOST_SEEN", 2)
    sizes = [Log(Paths(tmp_path / str(n))).length() + len(logs._seen) for n in range(5)]
    assert sizes == [1, 2, 3, 1, 2]


@pytest.mark.parametrize("step", [1, -1])
def test_a_log_that_was_replaced_or_deleted_is_read_afresh(tmp_path, step):
    for name in "ab":
        (tmp_path / name).mkdir()
        Log(Paths(tmp_path / name)).commit(pins=[{"role": name}])
    log, other = [Log(Paths(tmp_path / name)) for name in "ab"][::step]
    log.segments()
    shutil.rmtree(log.folder)
    shutil.copytree(other.folder, log.folder)
    assert log.head("pins") == other.head("pins")
    shutil.rmtree(log.folder)
    assert log.length() == 0
    log.folder.write_text("")
    assert log.length() == 0


def test_the_holder_of_the_lock_commits_and_reads_without_listing_again(log, monkeypatch):
    with log.locked():
        monkeypatch.setattr(logs, "_is_intact", None)
        log.commit(pins=[{"role": "4"}])
        log.commit(pins=[{"role": "5"}])
        assert roles(log) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("holder", [1, 3])
def test_another_thread_needs_the_lock_and_its_reading_does_not_set_the_holder_back(log, monkeypatch, holder):
    monkeypatch.setattr(logs, "get_ident", thread := Mock(return_value=holder))

    def commit_as_holder():
        thread.return_value = holder
        log.commit(pins=[{"role": "4"}])

    with log.locked():
        thread.return_value = 2
        monkeypatch.setattr(log, "_lock", MagicMock(**{"__enter__.side_effect": TimeoutError}))
        with pytest.raises(TimeoutError):
            log.commit(pins=[{"role": "0"}])
        monkeypatch.setattr(log, "_packing", commit_as_holder)
        assert (log.length(), log.length()) == (3, 4)


@pytest.fixture(params=["0", "z"])
def packed_before(request, log):
    """The next packing's token sorts after the one, and before the other."""
    log.packing_file.write_text(request.param * 33)
    log.segments()
    return log


def test_a_reader_notices_a_pack_behind_its_last_segment(packed_before):
    other = Log(packed_before.paths)
    pack(other, other.segments()[:2])
    assert names(packed_before) == ["1-2-1", "3"]


def test_a_read_that_a_pack_overtakes_starts_again_and_ends_where_it_would_have(packed_before, monkeypatch):
    meanwhile(monkeypatch, "scan", lambda: compact(filled(packed_before.paths.root, 1)))
    assert roles(packed_before) == [1, 2, 3]


def test_files_that_a_pack_has_just_replaced_are_not_damage(packed_before, monkeypatch):
    log, listed = packed_before, packed_before._listed
    views = iter([log._listed()])
    compact(Log(log.paths))
    monkeypatch.setattr(log, "_listed", lambda **how: next(views, None) or listed(**how))
    assert log.damaged() == []


def test_a_listing_that_a_pack_overtakes_is_made_again(packed_before, monkeypatch):
    log, listing = packed_before, Mock(wraps=list_places)
    monkeypatch.setattr(logs, "list_places", listing)
    meanwhile(monkeypatch, "open_segment", lambda: log.packing_file.write_text("5"))
    assert len(log._listed().segments) == 3 and listing.call_count == 2


def test_a_gap_is_damage_only_when_it_is_seen_three_times_with_no_pack_between(packed_before, monkeypatch):
    log, tokens = packed_before, iter("5463")

    def gap(_):
        if token := next(tokens, None):
            log.packing_file.write_text(token * 33)
        raise KgError("a gap")

    monkeypatch.setattr(logs, "list_places", listing := Mock(side_effect=gap))
    with pytest.raises(KgError, match="a gap"):
        log.verify()
    assert listing.call_count == 4 + 3


@pytest.mark.parametrize("content", [None, b"PAR1"])
def test_a_read_names_the_file_that_is_missing_or_cut(packed_before, content):
    file = packed_before.segments()[1].file("pins")
    file.write_bytes(content) if content else file.unlink()
    with pytest.raises(KgError, match=r"2.pins\.parquet is damaged or missing"):
        roles(packed_before)


@pytest.mark.parametrize("checksum", ["0", "z"])
def test_any_other_checksum_is_damage(log, checksum):
    segment = log.segments()[0]
    assert segment._replace(checksums={"pins": checksum}).damaged() == [segment.file("pins")]


@pytest.mark.parametrize("content", [None, "", "7", "{}"])
@pytest.mark.parametrize("name", ["about", "about/below"])
def test_a_description_that_cannot_be_read_is_damage(tmp_path, name, content):
    if content is not None:
        (tmp_path / "about").write_text(content)
    with pytest.raises(KgError, match="is damaged or missing"):
        read_about(tmp_path / name, "checksums")


def places(root, *found):
    for place in found:
        (root / Place(*place).name).mkdir()
    return list_places(root)


def test_the_widest_and_then_the_newest_pack_stands(tmp_path):
    replaced = [(1, 300, 1), (1, 2, 3), (1, 1, 0), (2, 3, 1), (300, 300, 0), (301, 301, 0), (303, 303, 0)]
    standing = [(1, 300, 2), (301, 301, 1), (302, 302, 0), (303, 304, 1)]
    assert places(tmp_path, *standing, *replaced) == (standing, replaced)


@pytest.mark.parametrize(
    ("found", "problem"),
    [
        ([(2, 2)], "segment 1 is missing"),
        ([(1, 1), (3, 3)], "segment 2 is missing"),
        ([(1, 2, 1), (3, 5, 1), (9, 9)], "segment 6 is missing"),
        ([(1, 1), (2, 2), (3, 4, 1), (4, 5, 1)], r"4-0+5-1 and 0+3-0+4-1 overlap"),
        ([(1, 3, 1), (2, 9, 1)], "overlap"),
    ],
)
def test_a_gap_or_an_overlap_is_named(tmp_path, found, problem):
    with pytest.raises(KgError, match=problem):
        places(tmp_path, *found)


def test_an_edit_changes_only_its_kind_and_gives_it_a_new_head(log):
    log.commit(listings=[{"document": "a"}])
    compact(log)
    heads = log.head("pins"), log.head("listings")
    pack(log, log.segments(), {"pins": lambda pins: pins.filter(pl.col("role") != "2")})
    assert (roles(log), log.read("listings").height, names(log)) == ([1, 3], 1, ["1-4-2"])
    assert log.head("pins") != heads[0] and log.head("listings") == heads[1]


def test_a_pack_is_a_generation_above_its_parts_and_keeps_the_time_of_each_commit(log):
    times = [json.loads((one.folder / "commit.json").read_text())["at"] for one in log.segments()]
    for count, name in [(2, "1-2-1"), (2, "1-3-2"), (1, "1-3-3"), (1, "1-3-4")]:
        pack(log, log.segments()[:count])
        assert names(log)[0] == name
    assert json.loads((log.segments()[0].folder / "commit.json").read_text())["times"] == times


def sized(*sizes):
    files = [Mock(**{"stat.return_value.st_size": size}) for size in sizes]
    return Mock(segments=lambda: [Mock(checksums=["pins"], **{"file.return_value": file}) for file in files])


def test_segments_are_packed_until_they_hold_16_megabytes_and_a_lone_one_is_not_copied(monkeypatch):
    full, packed = 16 * 1024 * 1024, []
    monkeypatch.setattr(compaction, "sweep", lambda _: None)
    monkeypatch.setattr(
        compaction, "pack", lambda _, group: packed.append([one.file().stat().st_size for one in group])
    )
    compact(sized(full - 1, 1, full - 2, 1, 5, 7, full, full + 1, full - 1, 1, 2))
    assert packed == [[full - 1, 1], [full - 2, 1, 5], [full - 1, 1]]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([1] * 2, False), ([1] * 4, False), ([1] * 5, True), ([1] * 6, True), ([9] * 5, False), ([1, 1, 9] * 4, True)],
)
def test_a_log_is_cluttered_when_packing_would_save_too_many_segments(monkeypatch, sizes, expected):
    monkeypatch.setattr(compaction, "_TOO_MANY", 3)
    monkeypatch.setattr(compaction, "_FULL", 9)
    assert is_cluttered(sized(*sizes)) is expected


def test_a_folder_that_cannot_be_deleted_is_left_for_the_next_sweep(log, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("os.rmdir", Mock(side_effect=PermissionError))
        compact(log)
    assert len([*log.folder.glob("0*")]) == 4 and roles(log) == [1, 2, 3]
    sweep(log)
    assert len([*log.folder.glob("0*")]) == 1


def test_a_folder_that_is_named_like_a_partition_changes_no_column(tmp_path):
    (root := tmp_path / "role=7").mkdir()
    assert roles(filled(root, 2)) == [1, 2]


def test_only_folders_that_are_no_part_of_the_log_are_strays(tmp_path):
    for name in ("000000000001", "batches", f"{SCRATCH}segment", "archive", "monday"):
        (tmp_path / name).mkdir()
    (tmp_path / "format.json").touch()
    assert [one.name for one in strays(tmp_path, tmp_path / "batches")] == ["archive", "monday"]


def test_a_log_is_in_doubt_from_a_failed_check_to_one_that_passes(tmp_path):
    (log := Log(Paths(tmp_path))).commit(purges=[{"at": "noon"}])
    whole = (file := log.segments()[0].file("purges")).read_bytes()
    for content in (whole, b"", whole):
        file.write_bytes(content)
        assert bool(log.damaged()) == log.paths.damage_seen.exists() == (content != whole)
