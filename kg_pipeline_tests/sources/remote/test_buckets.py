import gc
import time
from dataclasses import replace

import pytest

from kg_pipeline.sources.remote.buckets import bucket
from kg_pipeline.sources.remote.connector import OutOfTimeError
from kg_pipeline_tests.sources.remote.polls import connected, contents, fault_of

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(bucket, "_PAUSES", (0, 0))


@pytest.fixture(params=["s3", "gs", "az"])
def cloud(request):
    service = request.getfixturevalue(f"{request.param}_service")
    service.write("notes/a.md", b"A")
    return service


@pytest.fixture
def s3(s3_service):
    s3_service.write("notes/a.md", b"A")
    return s3_service


def test_odd_keys_are_read_and_neighbours_are_not(cloud):
    keys = ["a b+c.md", "all *.md", "why?.md", "#1.md", "50%20.md", "[x]/Büro & co.md", "x?versionId=1.md"]
    for key in keys:
        cloud.write(f"notes/{key}", key.encode())
    for key in ("notes-old/b.md", "notes.md", "notes/empty/"):
        cloud.write(key, b"")
    expected = {f"{cloud.address}/{key}": key.encode() for key in keys}
    assert contents(cloud.address) == {f"{cloud.address}/a.md": b"A", **expected}
    assert cloud.downloads() == len(keys) + 1


def test_an_address_may_name_one_object_or_a_whole_bucket(cloud):
    cloud.write("notes/a.md.old", b"B")
    assert contents(f"{cloud.address}/a.md") == {f"{cloud.address}/a.md": b"A"}
    assert contents(f"{cloud.address}/a") == {}
    assert sorted(contents(cloud.top).values()) == [b"A", b"B"]


def test_what_happens_to_one_object_stops_no_other(cloud):
    for key in ("changed", "forbidden", "gone"):
        cloud.write(f"notes/{key}", b"B")
    cloud.refused["notes/forbidden"] = "forbidden"
    with connected(cloud.address) as connector:
        entries = list(connector.entries())
        cloud.write("notes/changed", b"C"), cloud.remove("notes/gone")
        found = {entry.name.rpartition("/")[2]: content for entry, content in connector.fetch(entries)}
    assert found.pop("a.md") == b"A"
    assert {name: str(fault).partition(".")[0] for name, fault in found.items()} == {
        "changed": "it changed while it was fetched",
        "forbidden": "it may not be read",
    }


def test_each_fault_says_what_it_is_in_a_listing_and_in_a_fetch(cloud, caplog):
    words = {"outage": "be reached", "cut short": "broke off", "expired": "have expired", "limited": "fewer requests"}
    cloud.write("notes/a.md", b"Long enough to be cut.")
    with connected(cloud.address) as connector:
        entries = list(connector.entries())
        for kind, expected in words.items():
            with cloud.fault(kind):
                fault = fault_of(cloud.address)
                # Azure's library waits seconds before it gives up a download.
                if (cloud.scheme, kind) != ("az", "cut short"):
                    with pytest.raises(type(fault), match=expected):
                        list(connector.fetch(entries))
            assert expected in str(fault) and cloud.secret not in str(fault)
            assert bool(fault.seconds) == (kind == "limited")
    gc.collect()
    assert "ERROR" not in caplog.text and cloud.secret not in caplog.text


def test_a_missing_bucket_or_a_web_page_is_no_empty_listing(cloud):
    assert 'nothing is called "other"' in str(fault_of(f"{cloud.scheme}://other/notes"))
    cloud.edit = lambda listing: b"<html><body>Log in to the hotel's network</body></html>"
    assert "Check" in str(fault_of(cloud.address))


def test_a_busy_service_is_asked_three_times(cloud):
    with cloud.fault("limited"):
        fault_of(cloud.address)
    assert len(cloud.requests) == 3


@pytest.mark.parametrize("cloud", ["s3", "gs"], indirect=True)
def test_without_credentials_only_a_public_bucket_is_read(cloud, monkeypatch):
    for name in cloud.credentials:
        monkeypatch.delenv(name)
    assert "no credentials were found" in str(fault_of(cloud.address))
    cloud.make_public()
    assert list(contents(cloud.address).values()) == [b"A"]


def test_a_profile_gives_credentials(s3, monkeypatch):
    (s3.home / "credentials").write_text(f"[work]\naws_access_key_id = tester\naws_secret_access_key = {s3.secret}\n")
    for name in s3.credentials:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "wrok")
    assert "$AWS_PROFILE" in str(fault_of(s3.address))
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert list(contents(s3.address).values()) == [b"A"]


def test_a_wrong_key_and_an_ended_sso_session_say_how_to_log_in(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "wrong or have expired" in str(fault_of(s3.address))
    for name in s3.credentials:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(s3.home))
    (s3.home / "config").write_text(
        f"[default]\nsso_start_url = {s3.url}\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = r\n"
    )
    assert "have expired, or this machine's clock is off. Run `aws sso login`" in str(fault_of(s3.address))


def test_keys_that_are_no_paths_do_not_end_a_listing(s3):
    # MinIO stores no such keys, but Amazon does.
    s3.write("notes/b.md", b"B"), s3.write("notes/c.md", b"C")
    s3.edit = lambda listing: listing.replace(b"/b.md", b"//b.md").replace(b"/c.md", b"/../c.md")
    with connected(s3.address) as connector:
        names = [entry.name.removeprefix(s3.address) for entry in connector.entries()]
    assert names == ["/a.md", "//b.md", "/../c.md"]


def test_pages_are_followed_but_not_in_a_circle_or_into_nothing(s3):
    s3.edit = lambda listing: listing.replace(b"<IsTruncated>false", b"<IsTruncated>true")
    assert "no whole listing" in str(fault_of(s3.address))
    answer, s3.requests = s3.answer, []
    s3.edit = lambda listing: listing.replace(b"<IsT", b"<NextContinuationToken>t</NextContinuationToken><IsT")
    s3.answer = lambda request, key: answer(s3.requests[0], key)
    assert "did not answer as expected" in str(fault_of(s3.address))
    assert [request.query.get("continuation-token") for request in s3.requests] == [None, "t"]


def test_an_archived_object_is_asked_for_only_in_a_thorough_poll(s3):
    s3.edit = lambda listing: listing.replace(b"STANDARD", b"GLACIER")
    s3.refused["notes/a.md"] = "archived"
    for is_thorough in (False, True):
        with connected(s3.address, is_thorough=is_thorough) as connector:
            ((_, fault),) = connector.fetch(list(connector.entries()))
        assert "Restore it" in str(fault)
        assert any(map(s3.key_of, s3.requests)) == is_thorough


def test_large_objects_are_not_held_together(gs_service, monkeypatch):
    monkeypatch.setattr(bucket, "_BYTES_AT_ONCE", 25)
    for number in range(6):
        gs_service.write(f"notes/{number}", bytes(10))
    with connected(gs_service.address) as connector:
        ahead = [gs_service.downloads() - done for done, _ in enumerate(connector.fetch(list(connector.entries())))]
    assert len(ahead) == 6 and max(ahead) <= 2


def test_what_is_begun_is_finished_when_time_runs_out(gs_service):
    for number in range(12):
        gs_service.put(number, "Noted.")
    fetched = []
    with pytest.raises(OutOfTimeError), connected(gs_service.address) as connector:
        for one in connector.fetch(list(connector.entries())):
            fetched.append(one)
            connector._poll = replace(connector._poll, deadline=time.monotonic() - 1)
    assert 1 < len(fetched) == gs_service.downloads() < 12


def test_azure_needs_the_name_of_an_account(az_service, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", "cut off")
    assert "is malformed" in str(fault_of(az_service.address))
    monkeypatch.delenv("AZURE_STORAGE_CONNECTION_STRING")
    assert "Set $AZURE_STORAGE_ACCOUNT" in str(fault_of(az_service.address))
