import json

import pytest

from kg_pipeline import KgError
from kg_pipeline.config.settings import parse_settings
from kg_pipeline.sources.access import Places
from kg_pipeline.sources.ignores import ignores_of_mirrors, is_ignored
from kg_pipeline.store.paths import name_of, path_of


def parsed(*sources):
    return parse_settings(f"sources = [{', '.join(sources)}]", "kg.toml")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("S3://notes/Board/", "s3://notes/Board"),
        ("imaps://oda@example.com@mail.example.com", "imaps://oda@example.com@mail.example.com/INBOX"),
        ("imaps://oda@mail.example.com:1993/Inbox/", "imaps://oda@mail.example.com:1993/INBOX"),
        ("github://Quorvane/Maps.git", "github://quorvane/maps"),
        ("slack://quorvane.slack.com/#Sales", "slack://quorvane/sales"),
    ],
)
def test_an_address_has_one_spelling(typed, meant):
    assert parsed(f'"{typed}"').places == [meant]


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ('"imaps://oda:hunter2@mail.example.com/INBOX"', "no password"),
        ('"imaps://oda@example.com:hunter2@mail.example.com/INBOX"', "written like"),
        ('"s3://KEY:hunter2/x@notes"', "no password"),
        ('"az://notes?sig=hunter2"', "no password"),
        ('"github://hunter2@quorvane/maps"', "written like"),
        ('"imap://oda:hunter2@mail.example.com"', "imaps://user@host/FOLDER"),
        ('{ path = "s3://notes", password = "hunter2" }', "never kept in a workspace"),
        ('"s3://notes/../hunter2"', "written like"),
        ('"s3://notes", "s3://notes/"', "only once"),
        ('{ path = "hr", readers = ["hr"] }', "[[access]]"),
        ('{ path = "s3://notes", readers = [] }', "at least one"),
    ],
)
def test_a_wrong_source_is_refused_without_repeating_a_secret(source, told):
    with pytest.raises(KgError, match="toml:1") as caught:
        parsed(source)
    assert told in str(caught.value) and "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "address", ["imaps://o%40x@[::1]:1993/[Gmail]/All Mail", "s3://notes/a*\\b ]/Ä", "maildir://../Post", "s3://n/a.md"]
)
def test_readers_close_all_of_a_source_and_no_other(address, tmp_path):
    settings = parsed(f'{{ path = {json.dumps(address)}, readers = ["hr"] }}')
    places, prefix = Places(settings.closings), settings.remotes[0].prefix
    assert places.of_path(name := f"{prefix}1.eml") == places.of_path(prefix[:-1]) == [["hr"]]
    assert not places.of_path(f"{prefix[:-1]}-old/1.eml")
    assert name_of(tmp_path, path_of(tmp_path, name)) == name


@pytest.mark.parametrize(
    "typed",
    [
        "maildir:///var/Post/",
        "maildir://~/Post",
        "maildir://../Post",
        "Slack://Quorvane.slack.com/#Sales/",
        "imaps://o@h/Inbox",
    ],
)
def test_a_pattern_may_spell_a_source_as_sources_does(typed, tmp_path):
    settings = parse_settings(f'sources = ["{typed}"]\n[[access]]\npaths = ["{typed}"]\nreaders = ["hr"]', "kg.toml")
    name = f"{settings.remotes[0].prefix}1.eml"
    assert Places(settings.closings).of_path(name) == [["hr"]]
    (tmp_path / ".kgignore").write_text(typed)
    assert is_ignored(name, ignores_of_mirrors(tmp_path))
