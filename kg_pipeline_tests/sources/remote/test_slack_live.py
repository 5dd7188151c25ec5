import shutil
import time
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kg_pipeline.config.addresses import address_of
from kg_pipeline.schema.reports import Progress
from kg_pipeline.sources.documents import read_documents
from kg_pipeline.sources.folders import AgentFiles, take_inventory
from kg_pipeline.sources.remote import slack_history
from kg_pipeline.sources.remote.mirror import Mirror
from kg_pipeline.sources.remote.poll import last_poll, poll
from kg_pipeline_tests.folders import QuickFolder
from kg_pipeline_tests.sources.remote.polls import connected
from kg_pipeline_tests.sources.remote.slack_service import DAY, MAY_FIRST, Channel, Slack, serving

GENERAL, BOARD = "slack://quorvane/general", "slack://quorvane/board"
APPROVAL = "Approved a 20% discount for Quorvane."
HISTORY, REPLIES = "conversations.history", "conversations.replies"


class Live:
    """A workspace that polls the stand-in, and reads what it then has."""

    def __init__(self, path, slack, sources=(GENERAL,)):
        self.folder, self.slack, self.sources = QuickFolder(path), slack, list(sources)
        self.folder.configure(f"sources = {self.sources}", methods=())
        self.folder.trust()

    def poll(self, thorough=False, source=GENERAL):
        """Gives its failure."""
        self.slack.requests.clear()
        self.slack.messages_sent = 0
        mirror = Mirror(self.folder.path, address_of(source))
        poll(mirror, AgentFiles(), Progress(), thorough=thorough)
        return last_poll(mirror).failure

    def documents(self):
        reading = read_documents(take_inventory(self.folder.path, self.sources), [], {}, {})
        return reading.documents

    def text(self):
        return "\n\n".join(one.text for one in self.documents().values())

    def as_exported(self):
        named = {name.removeprefix("slack://quorvane/"): one for name, one in self.documents().items()}
        return {name: replace(one, id=name, source=name, uri=None) for name, one in named.items()}

    def readers(self):
        """Who, of two groups, sees the board's channel."""
        assert self.folder.run().ok
        views = {group: self.folder.reading_as(group) for group in ("slack:board", "sales")}
        return [group for group, view in views.items() if BOARD in str(view.rows("documents"))]


@pytest.fixture
def slack(slack_service):
    return slack_service


@pytest.fixture
def live(tmp_path_factory, slack):
    return Live(tmp_path_factory.mktemp("live"), slack)


@pytest.fixture
def exported(read_files, tmp_path, slack):
    def read():
        shutil.rmtree(tmp_path / "general", ignore_errors=True)
        return read_files(slack.export()).documents

    return read


@pytest.fixture
def later(monkeypatch):
    """Ends the rest between two rounds through the older messages."""
    return lambda: monkeypatch.setattr(slack_history, "REST_SECONDS", -1)


def chatter(channel, count, start=MAY_FIRST, step=3600):
    return [channel.post(start + n * step, f"Note {n}.") for n in range(count)]


def test_a_channel_gives_the_documents_of_its_export(live, slack, exported):
    general, slack.page = slack.general, 1
    slack.channels.append(Channel("C02", "deals"))
    root = general.post(MAY_FIRST, "<@U02> may we, as in <#C02>?", files=[{"name": "a.pdf", "url_private": "xoxe"}])
    general.post(MAY_FIRST + 1, "joined", subtype="channel_join")
    general.post(
        MAY_FIRST + 2, "", None, subtype="bot_message", bot_profile={"name": "CI"}, attachments=[{"text": "Up."}]
    )
    general.post(MAY_FIRST + 3, "From outside.", "U77", user_profile={"real_name": "Oda Brenlow"})
    general.react(general.reply(root, MAY_FIRST + DAY // 2 - 1, "Before midnight."), "+1", "U01")
    general.reply(root, MAY_FIRST + DAY // 2, APPROVAL, broadcast=True)
    assert live.poll() is None
    assert live.as_exported() == exported()
    assert {name: (one.uri, len(one.turns)) for name, one in live.documents().items()} == {
        f"{GENERAL}/2026-05-01.json": ("https://quorvane.slack.com/archives/C01", 4),
        f"{GENERAL}/2026-05-02.json": ("https://quorvane.slack.com/archives/C01", 1),
    }
    stored = {file.name: file.read_bytes() for file in live.folder.stored()}
    assert not [name for name, content in stored.items() if b"xoxe" in content or b"phone" in content]
    assert b"Approved" not in stored["cursor.json"]


STEPS = st.one_of(
    st.tuples(st.sampled_from(["post", "reply", "reply", "broadcast", "edit", "react", "delete"]), st.integers(0, 30)),
    st.tuples(st.sampled_from(["poll", "thorough"]), st.integers(0, 14)),
)


@settings(max_examples=20, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=8, max_size=30), st.integers(1, 3))
def test_after_any_changes_and_interruptions_it_equals_the_export(tmp_path_factory, slack, exported, steps, page):
    slack.reset()
    live, general, slack.page = Live(tmp_path_factory.mktemp("live"), slack), slack.general, page
    chatter(general, 3, MAY_FIRST - DAY, DAY // 3)
    for turn, (step, number) in enumerate(steps):
        now, standing = MAY_FIRST + turn * DAY // 5, [ts for ts, one in general.messages.items() if "hidden" not in one]
        if step in ("poll", "thorough"):
            slack.allowance["all"] = number
            live.poll(step == "thorough")
        elif step == "post" or not standing:
            general.post(now, f"Note {turn}.")
        elif (ts := standing[number % len(standing)]) and step in ("reply", "broadcast"):
            general.reply(general.messages[ts].get("thread_ts", ts), now, f"Reply {turn}.", "U02", step == "broadcast")
        else:
            getattr(general, step)(ts, *[] if step == "delete" else [f"changed{turn}"])
    slack.allowance.clear()
    # The first ends a thorough poll that was interrupted.
    assert (live.poll(), live.poll(thorough=True)) == (None, None)
    assert live.as_exported() == exported()


def test_an_idle_poll_reads_one_page_and_no_thread_and_a_change_only_its_own(live, slack):
    notes = chatter(slack.general, 300)
    for ts in notes[::20]:
        slack.general.reply(ts, float(ts) + 1, "Noted.")
    live.poll()
    assert slack.messages_sent == 300 + 2 * 15
    live.poll()
    assert (slack.requests, slack.messages_sent) == (["auth.test", "conversations.info", HISTORY], 50)

    slack.general.edit(notes[-1], "Edited.")
    slack.general.delete(notes[-2])
    slack.general.react(notes[-3], "+1")
    slack.general.reply(notes[-20], MAY_FIRST + 20 * DAY, "Late.")
    live.poll()
    assert slack.requests[2:] == [HISTORY, REPLIES]
    assert "Edited." in (text := live.text()) and "Late." in text and "Note 298." not in text
    assert [turn["id"] for one in live.documents().values() for turn in one.turns if turn["reactions"]] == [notes[-3]]


def test_what_happens_to_older_messages_arrives_a_page_a_poll(live, slack, later, exported):
    notes = chatter(slack.general, 300)
    live.poll()
    slack.general.reply(notes[0], MAY_FIRST + 20 * DAY, APPROVAL)
    slack.general.edit(notes[100], "Edited.")
    later()
    live.poll()
    assert (slack.messages_sent, "Edited." in live.text(), APPROVAL in live.text()) == (250, True, False)
    live.poll()
    assert live.as_exported() == exported()


def test_an_edited_reply_arrives_at_once_in_a_lively_thread_and_else_with_a_thorough_poll(live, slack):
    roots = chatter(slack.general, 2)
    replies = [
        slack.general.reply(root, at, "Maybe.") for root, at in zip(roots, [MAY_FIRST + DAY, time.time()], strict=True)
    ]
    live.poll()
    for ts, text in zip(replies, ["Yes, long ago.", "Yes, just now."], strict=True):
        slack.general.edit(ts, text)
    live.poll()
    assert "just now" in live.text() and "long ago" not in live.text()
    live.poll(thorough=True)
    assert "Maybe" not in live.text()


def test_a_restricted_app_loads_everything_bit_by_bit_and_then_polls_within_its_limit(live, slack, later, exported):
    notes, slack.page = chatter(slack.general, 50, step=DAY // 10), 15
    for n in range(20):
        slack.general.reply(notes[0], MAY_FIRST + 100 + n, f"Reply {n}.")
    slack.allowance |= {HISTORY: 1, REPLIES: 1}
    assert "rate limit" in live.poll()
    for _ in range(20):
        slack.allowance |= {HISTORY: 2, REPLIES: 2}
        if not live.poll():
            break
    assert live.as_exported() == exported()
    later()
    slack.allowance[HISTORY] = 1
    assert live.poll() is None


@pytest.mark.parametrize("has_expired", [False, True])
def test_a_thread_that_takes_two_polls_arrives_whole(live, slack, exported, has_expired):
    [root], slack.page = chatter(slack.general, 1), 2
    for n in range(1, 5):
        slack.general.reply(root, MAY_FIRST + n * DAY, f"Reply {n}.")
    slack.allowance[REPLIES] = 2
    assert live.poll()
    slack.allowance.clear()
    slack.cursors += "new" * has_expired
    assert live.poll() is None
    assert live.as_exported() == exported()


def test_a_short_rate_limit_is_waited_out_and_an_endless_one_reported(live, slack):
    slack.put(1, APPROVAL)
    slack.retry_after, answer = 0, slack.answer
    with slack.fault("limited"):
        assert "rate limit" in live.poll() and len(slack.requests) == 3

    def every_other(*asked):
        slack.allowance["all"] = len(slack.requests) % 2
        return answer(*asked)

    slack.answer = every_other
    assert live.poll() is None and APPROVAL in live.text()


def test_a_lost_copy_is_fetched_again(live, slack, exported):
    notes = chatter(slack.general, 80)
    slack.general.reply(notes[0], MAY_FIRST + DAY, APPROVAL)
    live.poll()
    shutil.rmtree(live.folder.path / ".kg/remote/slack")
    assert live.poll() is None
    assert live.as_exported() == exported()


def test_a_message_that_changes_between_listing_and_fetching_and_changes_back_is_fetched_again(slack):
    first, cursor = chatter(slack.general, 80)[0], {}
    with connected(GENERAL, cursor=cursor) as channel:
        listed = set(channel.entries())
    with connected(GENERAL, cursor=cursor, is_thorough=False) as channel:
        assert set(channel.entries()) == listed
        slack.general.react(first, "+1")
        [reacted] = [entry for entry, content in channel.fetch(list(listed)) if b"+1" in content]
    del slack.general.messages[first]["reactions"]
    with connected(GENERAL, cursor=cursor) as channel:
        assert listed - set(channel.entries()) == {reacted}


def test_a_day_that_was_hidden_when_its_copy_was_lost_returns_with_a_paid_plan(live, slack, exported):
    chatter(slack.general, 2, step=DAY)
    live.poll()
    slack.hidden_before = MAY_FIRST + 1
    shutil.rmtree(live.folder.path / ".kg/remote/slack")
    assert live.poll() is None and live.text() == "Tavi Orlo: Note 1."
    slack.hidden_before = 0
    live.poll()
    assert live.as_exported() == exported()


def test_what_a_free_plan_hides_outlasts_the_loss_of_the_mirror_unless_it_is_ignored(workspace, slack):
    workspace.configure(f'sources = ["{GENERAL}"]')
    workspace.trust()
    for age in (100, 5):
        slack.general.post(time.time() - age * DAY, f"Aged {age}.")
    workspace.run()
    slack.hidden_before = time.time() - 90 * DAY
    shutil.rmtree(workspace.path / ".kg/remote")
    assert workspace.run().ok
    old, new = workspace.rows("documents")
    assert (old["stale"], new["stale"]) == (True, False) and not workspace.run().materialized
    workspace.write(".kgignore", old["id"])
    assert workspace.run().documents.removed == 1


def test_people_are_listed_again_only_for_one_who_is_new(live, slack):
    slack.put(1, "Hello.")
    live.poll()
    slack.users.append({"id": "U03", "real_name": "Oda Brenlow"})
    listings = []
    for second, user in enumerate(["U02", "U03", "U77", "U77"], 1):
        slack.general.post(MAY_FIRST + second, "Hello.", user)
        live.poll()
        listings.append(slack.requests.count("users.list"))
    assert listings == [0, 1, 1, 0] and "Oda Brenlow: Hello." in live.text()


def test_what_a_plan_hides_is_kept_and_what_retention_deletes_is_not(live, slack):
    now, general = time.time(), slack.general
    dropped, hidden, recent = (general.post(now - age * DAY, f"Aged {age}.") for age in (200, 100, 5))
    general.reply(hidden, now - 10 * DAY, "Answered.", broadcast=True)
    live.poll()
    general.delete(dropped)
    live.poll()
    assert "Aged 200." not in live.text()

    slack.hidden_before = now - 90 * DAY
    general.delete(recent)
    assert live.poll(thorough=True) is None
    assert (kept := live.text()) == "Tavi Orlo: Aged 100.\n\nIsbet Marn: Answered."
    # After a year, the plan deletes it, and no longer says that there is more.
    general.messages.clear()
    assert live.poll(thorough=True) is None and live.text() == kept


@pytest.fixture
def board(slack):
    slack.channels.append(board := Channel("C02", "board"))
    board.post(MAY_FIRST, APPROVAL)
    slack.put(1, "Hello.")
    return board


def test_a_private_channel_is_closed_for_as_long_as_it_is_private(tmp_path, slack, board):
    live = Live(tmp_path, slack, [GENERAL, BOARD])
    for board.is_private in (True, False, True):
        assert live.readers() == ["slack:board", "sales"][: 1 if board.is_private else 2]


def test_a_renamed_channel_keeps_its_documents_and_its_readers(tmp_path, slack, board):
    live = Live(tmp_path, slack, [GENERAL, BOARD])
    live.folder.run()
    before = live.documents()
    board.rename("directors")
    assert live.readers() == ["slack:board", "sales"] and live.documents() == before
    # As after restoring a backup.
    shutil.rmtree(live.folder.path / ".kg/remote")
    assert live.poll(source=BOARD) is None

    board.is_private = True
    slack.channels.append(Channel("C03", "board"))
    assert live.readers() == ["slack:board"]


def test_the_lists_are_the_same_whichever_channel_wrote_them(tmp_path, slack, board):
    lists = []
    for source in (GENERAL, BOARD):
        (live := Live(tmp_path / source[-5:], slack, [source])).poll(source=source)
        lists.append({file.name: file.read_bytes() for file in live.folder.path.glob(".kg/remote/slack/*/*.json")})
    assert lists[0] == lists[1] and lists[0].keys() == {"channels.json", "users.json"}


@pytest.mark.parametrize(
    ("spoil", "fix"),
    [
        (lambda slack, _: setattr(slack, "url", "https://other.slack.com/"), 'of the workspace "other"'),
        (lambda slack, _: setattr(slack.general, "is_member", False), "/invite"),
        (lambda slack, _: setattr(slack.general, "name", "random"), "no such channel"),
        (lambda slack, _: slack.scopes.remove("users:read"), "lacks the scope users:read"),
        (lambda slack, _: setattr(slack, "_conversations_history", lambda _: {}), "cut short"),
        (lambda slack, _: setattr(slack, "_users_list", lambda _: {"members": [], "has_more": True}), "cut short"),
        (lambda _, env: env.delenv("SLACK_BOT_TOKEN"), "Set $SLACK_BOT_TOKEN"),
        (lambda _, env: env.setenv("SLACK_BOT_TOKEN", "xoxb-a\nb"), "is no token"),
        (lambda slack, env: env.setenv("SLACK_API_URL", slack.api.replace("http", "ftp")), "must be an https"),
    ],
)
def test_a_fault_is_told_with_its_fix(live, slack, monkeypatch, spoil, fix):
    spoil(slack, monkeypatch)
    assert fix in live.poll()


def test_a_users_token_serves_and_follows_no_redirect(live, slack, monkeypatch):
    monkeypatch.delenv("SLACK_BOT_TOKEN")
    monkeypatch.setenv("SLACK_USER_TOKEN", slack.secret)
    assert live.poll() is None
    with serving(other := Slack()) as address:
        slack.redirect = f"{address}auth.test"
        assert live.poll()
    assert other.tokens == [None]
