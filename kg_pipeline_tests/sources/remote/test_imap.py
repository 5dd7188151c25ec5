import logging
import re
import sys

import pytest

from kg_pipeline.schema import limits
from kg_pipeline.sources.remote import imap
from kg_pipeline.sources.remote.connector import OutOfTimeError, UnavailableError
from kg_pipeline.sources.remote.imap_login import credential_of
from kg_pipeline_tests.sources.remote.dovecot import PASSWORD, mail
from kg_pipeline_tests.sources.remote.polls import connected, contents, fault_of

ONE, TWO, THREE = (mail(number, f"Approved plan {number}.") for number in (1, 2, 3))


@pytest.fixture
def box(imaps_service):
    imaps_service.append(ONE)
    return imaps_service


@pytest.mark.parametrize("at", ["@", "%40"])
def test_mail_is_read_over_dovecots_own_tls_and_stays_unread(box, at, caplog):
    caplog.set_level(logging.DEBUG)
    account = f"imaps://{box.user.replace('@', at)}@127.0.0.1:{box.dovecot.port}"
    found = contents(account)
    assert PASSWORD not in caplog.text and "Approved" not in caplog.text
    validity = box.client.folder_status("INBOX")[b"UIDVALIDITY"]
    assert found == {f"{account}/INBOX/{validity}-1.eml": ONE}
    assert box.client.search("UNSEEN") == [1]


def test_listing_downloads_nothing_and_nothing_is_written(box):
    with connected(box.address) as connector:
        entries = list(connector.entries())
        assert box.downloads() == 0
        assert len(list(connector.fetch(entries))) == box.downloads() == 1
    verbs = set(re.findall(rb"(?m)^\w+ (?:UID )?([A-Z]+)", b"".join(box.commands)))
    assert verbs == {b"CAPABILITY", b"AUTHENTICATE", b"LIST", b"EXAMINE", b"SEARCH", b"FETCH", b"LOGOUT"}


def test_deleted_unsent_and_junk_mail_is_left_out(box):
    for flag in ("\\Deleted", "\\Draft", "$Junk", "Junk"):
        box.append(THREE, [flag])
    box.append(TWO, ["\\Seen", "$NotJunk", "NonJunk"])
    assert list(contents(box.address).values()) == [ONE, TWO]


def test_the_servers_trash_is_not_read_whatever_it_is_called(box):
    assert "in the trash. Name another folder" in str(fault_of(f"{box.account}/Rubbish"))


def test_folders_are_found_as_people_write_them(box):
    box.client.create_folder("Büro.R&D 100%")
    box.append(TWO, folder="Büro.R&D 100%")
    for written in ("Büro/R&D 100%", "Büro.R&D 100%", "Bu\u0308ro/R&D 100%", "B%C3%BCro/R&D%20100%25"):
        assert list(contents(f"{box.account}/{written}").values()) == [TWO]
    assert 'Did you mean "Büro/R&D 100%"?' in str(fault_of(f"{box.account}/buro/R&D 100"))
    assert "It has Büro/R&D 100%, INBOX, Rubbish." in str(fault_of(f"{box.account}/*"))


def test_a_new_uidvalidity_gives_new_names_to_uids_that_are_used_again(box):
    found = []
    for content in (TWO, THREE):
        box.client.create_folder("Deals")
        assert box.append(content, folder="Deals") == 1
        found += contents(f"{box.account}/Deals").items()
        box.client.delete_folder("Deals")
    assert list(dict(found).values()) == [TWO, THREE]


def test_mail_that_is_deleted_during_a_poll_is_left_out(box):
    box.put(2, "Soon gone.")
    with connected(box.address) as connector:
        entries = list(connector.entries())
        box.delete(2)
        assert [content for _, content in connector.fetch(entries)] == [ONE]


def test_batches_are_bounded_and_a_huge_mail_is_not_downloaded(box, monkeypatch):
    monkeypatch.setattr(imap, "_BATCH_BYTES", 2 * len(ONE))
    monkeypatch.setattr(limits, "LARGEST_MAIL", 1000)
    for content in (TWO, mail(4, "word " * 300), THREE):
        box.append(content)
    huge, *others = contents(box.address).values()
    assert "Move it to another folder" in str(huge) and others == [ONE, TWO, THREE]
    assert re.findall(rb"FETCH (\S+) \(BODY", b"".join(box.commands)) == [b"1,2", b"4"]


def test_a_damaged_mail_fails_by_itself(box):
    box.append(TWO), box.append(THREE)
    box.refusal = lambda command: re.search(rb"FETCH \S*2\S* \(BODY", command) and b"NO Could not be converted"
    first, second, third = contents(box.address).values()
    assert (first, type(second), third) == (ONE, UnavailableError, THREE)


def test_a_search_that_shows_only_some_messages_is_a_fault(box):
    box.append(TWO)
    box.edit = lambda answer: answer.replace(b"* SEARCH 1 2", b"* SEARCH 2")
    assert "fewer messages" in str(fault_of(box.address))


def test_a_very_large_folder_is_listed(box):
    many = " ".join(map(str, range(10**9, 10**9 + 100_000))).encode()
    box.edit = lambda answer: answer.replace(b"* SEARCH 1", b"* SEARCH " + many)
    with connected(box.address) as connector:
        assert len(list(connector.entries())) == 100_000


@pytest.mark.parametrize(
    ("kind", "words", "is_left_alone"),
    [
        ("outage", "cannot be reached", False),
        ("cut short", "broke off", False),
        ("limited", "is busy", True),
        ("expired", "refused the password", True),
    ],
)
def test_a_fault_says_what_it_is(box, kind, words, is_left_alone):
    with box.fault(kind):
        fault = fault_of(box.address)
    assert words in str(fault) and PASSWORD not in str(fault)
    assert (fault.seconds > 60) == is_left_alone


def test_no_password_goes_to_a_server_that_is_not_verified(box, monkeypatch):
    assert "is not trusted" in str(fault_of(box.address.replace("127.0.0.1", "localhost")))
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "$SSL_CERT_FILE" in str(fault_of(box.address))
    assert box.commands == []


def test_a_wrong_port_is_named(box):
    assert "IMAP over TLS" in str(fault_of(f"imaps://{box.user}@127.0.0.1:{box.dovecot.plain_port}"))
    assert "no host and port" in str(fault_of(f"imaps://{box.user}@127.0.0.1:99999"))


def test_a_poll_that_is_out_of_time_ends(box):
    with pytest.raises(OutOfTimeError), connected(box.address, deadline=0):
        pass


def test_a_server_without_sasl_gets_a_plain_login(box):
    box.edit = lambda answer: answer.replace(b" AUTH=PLAIN", b"")
    assert list(contents(box.address).values()) == [ONE]
    assert any(b" LOGIN " in command for command in box.commands)


@pytest.mark.parametrize(
    ("name", "value"),
    [("KG_IMAP_TOKEN", PASSWORD), ("KG_IMAP_TOKEN_COMMAND", f"{sys.executable} -c 'print(\"{PASSWORD}\")'")],
    ids=["token", "command"],
)
def test_a_token_logs_in(box, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert list(contents(box.address).values()) == [ONE]
    assert any(b"XOAUTH2" in command for command in box.commands)
    with box.fault("expired"):
        assert f"refused the token of {box.user} from ${name}." in str(fault_of(box.address))


@pytest.fixture
def netrc(tmp_path, monkeypatch):
    for name in ("NETRC", "KG_IMAP_PASSWORD", "KG_IMAP_TOKEN", "KG_IMAP_TOKEN_COMMAND"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    (file := tmp_path / ".netrc").touch(0o600)
    return file


def test_netrc_gives_each_account_its_own_password_and_no_other(netrc, monkeypatch):
    netrc.write_text(
        'machine Mail.example.com login tavi password "one \\"twö\\""\r\n\r\n'
        "# machine mail.example.com login wren password old\n"
        "machine mail.example.com\n  login wren\n  password #three  # new in May\n"
        "default login tavi password four\n"
    )
    with pytest.raises(UnavailableError, match=r"machine other\.example\.com login tavi"):
        credential_of("tavi", "other.example.com")
    monkeypatch.setenv("KG_IMAP_PASSWORD", "five")
    secrets = [credential_of(user, "mail.example.com").secret for user in ("tavi", "wren", "isko")]
    assert secrets == ['one "twö"', "#three", "five"]


def test_a_password_with_spaces_is_neither_cut_nor_shown(netrc):
    netrc.write_text("machine mail.example.com login tavi password abcd efgh\n")
    with pytest.raises(UnavailableError, match="netrc:1 has a word too many") as raised:
        credential_of("tavi", "mail.example.com")
    assert "efgh" not in str(raised.value)


def test_a_failing_token_command_is_reported(netrc, monkeypatch):
    monkeypatch.setenv("KG_IMAP_TOKEN_COMMAND", str(netrc.with_name("missing")))
    with pytest.raises(UnavailableError, match="Run it yourself"):
        credential_of("tavi", "mail.example.com")
