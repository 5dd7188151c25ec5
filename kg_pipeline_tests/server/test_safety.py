import json
import os
import re
import socket

import pytest

from kg_pipeline.server import app
from kg_pipeline.server.access import LARGEST_BODY
from kg_pipeline_tests.folders import QuickFolder, rule
from kg_pipeline_tests.server.firm import DEAL, ONTOLOGY, files_of, serving

SECRET = "Zanzibar"
_PARAMS = {"q": "Isbet", "name": "Isbet", "a": "Isbet", "b": "Kestrow", "id": "a", "by": "owner"}
_READING = {
    "diff": {"threshold": 1, "rule_files": {"rules/a.rules": ""}},
    "rules/validate": {"rule_files": {"rules/a.rules": ""}},
    "rules/evaluate": {"decision": DEAL | {"key": "k"}},
    "rules/backtest": {},
    "ontology/validate": {"text": ONTOLOGY},
}
"""The only routes that are no GET and need no right to write."""


def bearer(workspace, *options):
    return {"Authorization": f"Bearer {workspace.kg('token', 'create', *options).stdout.strip()}"}


def every_route(api, name, headers=None):
    """Whether each route of the OpenAPI document only reads, and its reply."""
    for path, methods in api.app.openapi()["paths"].items():
        if route := path.partition("{workspace}/")[2]:
            for method, operation in methods.items():
                params = _PARAMS | ({"id": "Isbet"} if route == "why" else {})
                params = {one["name"]: params[one["name"]] for one in operation["parameters"] if one["name"] in params}
                url, body = f"../{name}/{route}", _READING.get(route, {}) if method == "post" else None
                yield (
                    method == "get" or route in _READING,
                    api.request(method, url, params=params, json=body, headers=headers),
                )


@pytest.fixture(scope="module")
def pair(copy_firm):
    return copy_firm(), copy_firm("other")


@pytest.fixture(scope="module")
def api(pair):
    with serving(*pair) as client:
        yield client


@pytest.fixture(scope="module")
def locked(pair):
    with serving(*pair, own_token=None) as client:
        yield client


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example"},
        {"Host": "localhost@evil.example"},
        {"Host": "evil.example", "Origin": "http://evil.example"},
        {"Host": ""},
        {"Origin": "http://evil.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_sites_page_can_neither_read_nor_write(api, headers):
    assert {(reply.status_code, reply.json()["kind"]) for _, reply in every_route(api, "firm", headers)} == {
        (403, "forbidden")
    }


@pytest.mark.parametrize("host", ["localhost:8737", "127.0.0.1:8737", "[::1]:8737", "LOCALHOST"])
def test_the_servers_own_page_is_answered_and_may_not_be_framed(api, host):
    reply = api.get("rules", headers={"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"})
    assert reply.status_code == 200 and "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_form_cannot_pass_for_json(api):
    assert api.post("decisions", content=json.dumps(DEAL), headers={"Content-Type": "text/plain"}).status_code == 400


@pytest.mark.parametrize("server", ["api", "locked"])
def test_without_a_good_token_only_health_and_the_schema_answer(request, server, pair):
    client, good = request.getfixturevalue(server), bearer(pair[0])["Authorization"]
    for wrong in ("", "Bearer", "Basic own", b"Bearer \xe9", good[:-4] + "AAAA", good.replace("Bearer", "Basic")):
        replies = [reply for _, reply in every_route(client, "firm", {"Authorization": wrong})]
        assert {(one.status_code, one.headers["WWW-Authenticate"]) for one in replies} == {(401, "Bearer")}
    outside = [path for path in client.app.openapi()["paths"] if "{workspace}" not in path] + ["/api/openapi.json"]
    answering = [
        path for path in outside if client.get(f"../../..{path}", headers={"Authorization": ""}).status_code != 401
    ]
    assert answering == ["/api/health", "/api/openapi.json"]


def test_to_a_token_another_workspace_is_as_one_that_does_not_exist(api, pair):
    headers, before = bearer(pair[0], "--write"), files_of(pair[1])
    replies = [reply for name in ("other", "none") for _, reply in every_route(api, name, headers)]
    assert len({one.text for one in replies}) == 1 and {one.status_code for one in replies} == {404}
    listed = api.get("../../workspaces", headers=headers).json()
    assert listed == {"items": [{"name": "firm", "can_write": True, "readers": []}], "total": 1}
    assert files_of(pair[1]) == before


@pytest.mark.parametrize("read_only", [False, True])
def test_a_read_token_and_a_read_only_server_write_nothing(pair, read_only):
    served = pair[0]
    headers, before = bearer(served, *["--write"] * read_only), files_of(served)
    with serving(served, read_only=read_only) as api:
        for only_reads, reply in every_route(api, served.path.name, headers):
            assert reply.status_code == (200 if only_reads else 403), reply.url
    assert files_of(served) == before


def test_a_token_works_under_any_host_name_until_it_is_revoked(locked, pair):
    firm, other = pair
    headers = bearer(firm, "--label", "ci") | {"Host": "kg.example"}
    (listed,) = json.loads(firm.kg("token", "list", "--json").stdout)
    assert locked.get("rules", headers=headers | {"Origin": "https://evil.example"}).status_code == 403
    assert other.kg("token", "revoke", listed["id"]).exit_code == 2 and "No tokens" in other.kg("token", "list").output
    assert locked.get("rules", headers=headers).status_code == 200
    assert firm.kg("token", "revoke", listed["id"]).exit_code == 0
    assert locked.get("rules", headers=headers).status_code == 401


def test_a_token_is_kept_nowhere(workspace):
    secret = bearer(workspace)["Authorization"][-43:]
    (kept,) = os.scandir(f"{os.environ['KG_CONFIG']}/tokens")
    assert secret not in workspace.path.joinpath(kept.path).read_text() + workspace.kg("token", "list", "--json").stdout


@pytest.mark.parametrize("options", [["--host", "0.0.0.0"], ["--host", "::"], ["--tokens"]])
def test_any_address_but_loopback_is_refused_without_a_token_before_it_is_bound(workspace, monkeypatch, options):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would have listened"))
    result = workspace.kg("serve", *options)
    assert result.exit_code == 2 and "kg token create" in result.output


def test_a_port_in_use_and_two_folders_of_one_name_are_explained(firm, pair):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in firm.kg("serve", "--port", str(taken.getsockname()[1])).output
    assert 'both be called "firm"' in firm.kg("serve", str(firm.path), str(pair[0].path)).output


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_may_be_as_large_as_the_limit_and_no_larger(api, is_chunked):
    def send(size):
        body = b"{}".ljust(size)
        content = iter([body[:9], body[9:]]) if is_chunked else body
        return api.post("rules/validate", content=content, headers={"Content-Type": "application/json"})

    assert send(LARGEST_BODY).status_code == 200
    assert ((refusal := send(LARGEST_BODY + 1)).status_code, refusal.json()["kind"]) == (413, "too_large")


@pytest.fixture
def outside(pair):
    """A folder beside the workspace, with rules of its own."""
    other = QuickFolder(pair[0].path.parent / "outside")
    other.write("secret.rules", rule("percent > 0").replace("limit", SECRET))
    before = files_of(other)
    yield other.path
    assert files_of(other) == before


def test_no_name_in_a_request_is_taken_for_a_path(api, outside):
    for name in ("../outside/secret.rules", "rules/../../outside/secret.rules", f"{outside}/secret.rules", "a\0"):
        for spelt in (name, name.replace("/", "\\"), f"kg-inbox/calls/../../{name}"):
            replies = [
                api.get("document", params={"id": spelt}),
                api.delete("document", params={"id": spelt}),
                api.post("turns", json={"call": spelt, "turns": [{"text": "x"}]}),
                api.post("apply", json={"rule_files": {spelt: ""}}),
                api.post("apply", json={"rule_files": {spelt: None}}),
            ]
            assert [one.status_code for one in replies] == [404, 404, 400, 400, 400]


@pytest.mark.parametrize("before", ["", "# a\r", "\ufeff", "\ufeff\ufeff", "# a\u2028", "\x0c"])
def test_a_draft_can_neither_include_a_file_outside_nor_learn_of_it(api, outside, before):
    def reply(name):
        text = f'{before}include "../../outside/{name}.rules"\n'
        return api.post("rules/validate", json={"rule_files": {"rules/a.rules": text}}).text

    assert reply("secret").replace("secret", "absent") == reply("absent")
    assert SECRET not in reply("secret")


def test_every_route_that_takes_drafts_refuses_an_include_from_outside(api, outside):
    document, refusals = api.app.openapi(), []
    drafts = {"rule_files": {"rules/a.rules": f'include "{outside}/secret.rules"'}}
    for path, methods in document["paths"].items():
        shape = re.search(r'schemas/(\w+)"', json.dumps(methods.get("post", {}).get("requestBody")))
        if shape and "rule_files" in (fields := document["components"]["schemas"][shape[1]]["properties"]):
            body = drafts | ({"decision": DEAL} if "decision" in fields else {})
            refusals.append(api.post(path.partition("{workspace}/")[2], json=body).text)
    assert len(refusals) >= 5 and all("can include only" in one for one in refusals)


def test_nothing_is_written_through_a_link_that_leaves_the_workspace(firm, outside):
    for link in ("kg-inbox", "rules/shared"):
        (firm.path / link).symlink_to(outside)
    with serving(firm) as api:
        replies = [
            api.post("documents", json={"documents": [{"id": "x", "text": "x"}]}),
            api.post("turns", json={"call": "x", "turns": [{"text": "x"}]}),
            api.post("apply", json={"rule_files": {"rules/shared/new.rules": ""}}),
            api.post("apply", json={"rule_files": {"rules/shared/secret.rules": None}}),
            api.post("rules/toggle", json={"name": SECRET, "enabled": False}),
        ]
    assert {one.status_code for one in replies} == {400}


@pytest.mark.parametrize("path", ["%2e%2e/app.py", "..%2fapp.py", "%2f{app}", "a%00", "x" * 300])
def test_static_files_come_only_from_the_explorer(api, path):
    assert api.get(f"../../../static/{path.format(app=app.__file__[1:])}").status_code == 404


def test_a_write_bears_the_label_of_its_token(locked, pair):
    headers = bearer(pair[0], "--write", "--label", "Oda's laptop")
    fact = {"src": "Tavi Orrel", "type": "KNOWS", "tgt": "Ulmo Vantry"}
    assert locked.post("judgements/assert", json=fact, headers=headers).json()["by"] == "Oda's laptop"
