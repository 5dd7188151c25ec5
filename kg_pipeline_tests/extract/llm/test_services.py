"""Hosted and local services, each answering in the shape that it documents."""

import json

import pytest

from kg_pipeline import KgError
from kg_pipeline.models import completions
from kg_pipeline.schema.chat import Request, was_truncated
from kg_pipeline_tests.extract.llm import scripted
from kg_pipeline_tests.extract.llm.scripted import error, facts, reply, supplies
from kg_pipeline_tests.extract.llm.test_agentic import CONTRACT, read

pytestmark = pytest.mark.usefixtures("use_llm")
GOOD = facts(relations=[{"src": "Kestrow", "type": "ships to", "tgt": "Port0", "quote": "Kestrow ships to Port0."}])
LONG = " ".join(f"Kestrow ships to Port{n}. The valves are packed by the dozen and sent off." for n in range(20))


def altered(answer, choice=(), message=(), **fields):
    status, headers, body = answer
    body["choices"][0].update(choice)
    body["choices"][0]["message"].update(message)
    return status, headers, body | fields


def failure(status, **fields):
    return status, {}, {"error": fields}


MODERATION = {"reasons": ["harassment"], "flagged_input": "our credit balance", "provider_name": "OpenAI"}
DECLINED = {
    "filtered": (reply(GOOD, "content_filter"), "content filter"),
    "refusal": (altered(reply(None), message={"refusal": "I will not read that."}), '"I will not read that."'),
    "Gemini's filter": (reply(None, "content_filter: RECITATION"), "recitation"),
    "a router's provider": (altered(reply(GOOD), {"native_finish_reason": "refusal"}), "refusal"),
    "Azure's 400": (failure(400, code="content_filter", message="The prompt was held back."), "held back"),
    "OpenRouter's 403": (failure(403, code=403, message="No.", metadata=MODERATION), "harassment"),
    "a 403 in a 200": (failure(200, code=403, message="No.", metadata=MODERATION), "harassment"),
}
BROKEN = {
    "in a 200": (failure(200, code=502, message="Provider error", metadata={"raw": "The GPU fell over"}), "fell over"),
    "in the choice": (altered(reply(GOOD, "error"), {"error": {"code": 500, "message": "Hung up"}}), "Hung up"),
    "finish reason": (reply(GOOD, "error"), "finish reason: error"),
    "an unknown one": (reply(GOOD, "insufficient_system_resource"), "insufficient_system_resource"),
    "a firewall": (error(403, "Request blocked"), "Request blocked"),
}
LOW_BALANCE = failure(400, type="invalid_request_error", message="Your credit balance is too low to access the API.")


@pytest.mark.parametrize("kind", DECLINED | BROKEN)
def test_a_chunk_that_a_service_turns_down_fails_with_its_reason_and_is_not_cached(workspace, server, use_llm, kind):
    answer, reason = (DECLINED | BROKEN)[kind]
    use_llm(retries=1)
    workspace.write("b.md", "Kestrow ships to Essary.")
    workspace.write("a.md", "Kestrow ships to Port0." if kind in DECLINED else "Nothing.")
    workspace.write("c.md", "Kestrow ships to Port0.")
    is_first = lambda call: call.number == 1 and kind in BROKEN  # noqa: E731
    server.script = lambda call: answer if "Port0" in call.text and not is_first(call) else supplies(call)
    report = workspace.run()
    assert workspace.triples() == {("Kestrow", "SHIPS_TO", "Essary")}
    assert report.failures and all(reason in one.reason and "credit" not in one.reason for one in report.failures)
    assert kind in BROKEN or report.llm_calls == 2
    server.script = supplies
    assert workspace.run().llm_calls == 1 and len(workspace.triples()) == 2


def test_many_filtered_chunks_in_a_row_are_paid_for_and_not_taken_for_an_outage(workspace, server):
    for n in range(14):
        workspace.write(f"{n}.md", f"Kestrow ships to Port{n}.")
    server.script = lambda _: DECLINED["filtered"][0]
    report = workspace.run()
    assert (report.llm_calls, report.llm.input_tokens) == (14, 14_000)
    assert all("content filter" in one.reason for one in report.failures)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (LOW_BALANCE, "out of credit"),
        (error(400, "You have reached your specified API usage limits."), "out of credit"),
        (failure(429, code="insufficient_quota", message="You exceeded your current quota."), "out of credit"),
        (error(402, "This request requires more credits, or fewer max_tokens."), "out of credit"),
        (failure(200, code=402, message="Pay up."), "out of credit"),
        (error(403, "Key limit exceeded."), "out of credit"),
        (error(403, "Forbidden"), "$KG_LLM_API_KEY"),
        ((400, {}, [{"error": {"code": 400, "message": "API key not valid."}}]), "$KG_LLM_API_KEY"),
    ],
)
def test_no_credit_or_a_wrong_key_stops_the_run_whatever_the_status(workspace, server, answer, advice):
    workspace.write("a.md", "Kestrow ships to Essary.")
    workspace.write("b.md", "Kestrow ships to Hallowick.")
    server.script = lambda _: answer
    failures = workspace.run().failures
    assert len(server.calls) == 1 and len(failures) == 2 and all(advice in one.reason for one in failures)


def test_a_quota_by_the_minute_is_waited_for(workspace, server):
    workspace.write("a.md", "Kestrow ships to Essary.")
    busy = (
        429,
        {},
        [{"error": {"code": 429, "message": "You exceeded your current quota, check your billing details."}}],
    )
    server.script = lambda call: busy if call.number == 1 else supplies(call)
    assert workspace.run().ok


def tokens_in(call):
    return sum(len(message["content"] or "") for message in call.body["messages"]) // 3


CONTEXT = "This model's maximum context length is {size} tokens"
VLLM = CONTEXT + ". However, you requested {total} tokens ({asked} in the messages, {limit} in the completion)."
WORDINGS = [
    VLLM,
    "'max_tokens' or 'max_completion_tokens' is too large: {limit}. " + CONTEXT + " and your request has {asked} input "
    "tokens ({limit} > {size} - {asked}).",
    CONTEXT + ". However, you requested {limit} output tokens and your prompt contains at least {over} input tokens.",
    "You passed {over} input tokens and requested {limit} output tokens. However, the model's context length is only "
    "{size} tokens.",
    "max_tokens={limit} cannot be greater than max_model_len=max_total_tokens={size}.",
    "`inputs` tokens + `max_new_tokens` must be <= {size}. Given: {asked} `inputs` tokens and {limit} `max_new_tokens`",
    "input length and `max_tokens` exceed context limit: {asked} + {limit} > {size}",
    "max_tokens is too large: {limit}. This model supports at most 1000 completion tokens.",
]


def vllm(size, wording, answer=supplies):
    def script(call):
        asked, limit = tokens_in(call), call.body["max_tokens"]
        if asked + limit <= size:
            return reply(answer(call), usage=(asked, 50))
        said = wording.format(size=size, asked=asked, limit=limit, total=asked + limit, over=max(size - limit, 0) + 1)
        return 400, {}, {"object": "error", "message": said, "type": "BadRequestError", "code": 400}

    return script


@pytest.mark.parametrize("wording", WORDINGS, ids=range(len(WORDINGS)))
def test_a_reply_limit_that_does_not_fit_is_shortened_and_stays_so(workspace, server, wording):
    notes = [f"Kestrow ships to Port{n}." for n in range(4)]
    for n, text in enumerate(notes):
        workspace.write(f"{n}.md", text)
    server.script = vllm(2048, wording)
    assert workspace.run().ok and len(workspace.triples()) == 4
    assert len(server.calls) <= 4 + 2 and server.calls[-1].body["max_tokens"] > 600


def test_a_text_that_found_no_room_is_asked_about_whole_once_there_is(workspace, server):
    workspace.write("a.md", LONG)
    server.script = vllm(600, VLLM)
    assert "no room" in workspace.run().failures[0].reason
    server.script = vllm(8192, VLLM)
    assert workspace.dry_run().llm_calls == workspace.run().llm_calls == 1 and len(workspace.triples()) == 20


def ollama(context, kept=None, answer=supplies):
    def script(call):
        if (asked := tokens_in(call)) <= context:
            return altered(reply(answer(call), usage=(asked, 50)), system_fingerprint="fp_ollama")
        return altered(reply(facts(), usage=(kept or context, 50)), system_fingerprint="fp_ollama")

    return script


@pytest.mark.parametrize(("context", "kept", "advice"), [(2048, 2048, 110), (2048, 1026, 110), (800, 512, 0)])
def test_a_prompt_that_the_server_cuts_silently_is_split(workspace, server, use_llm, context, kept, advice):
    use_llm(instructions="Keep to what the text says. " * advice)
    workspace.write("a.md", LONG)
    server.script = ollama(context, kept)
    assert workspace.run().ok and len(workspace.triples()) == 20


@pytest.mark.parametrize("is_dropped", [True, False])
def test_a_text_that_the_server_drops_from_a_conversation_is_noticed(workspace, server, use_llm, is_dropped):
    def script(call):
        if len(messages := call.body["messages"]) == 2:
            return altered(read(1), usage={"prompt_tokens": tokens_in(call)}, system_fingerprint="fp_ollama")
        del messages[1 : 1 + is_dropped]
        return altered(reply(facts(), usage=(tokens_in(call), 9)), system_fingerprint="fp_ollama")

    use_llm(agentic=["*"], max_calls=4)
    workspace.write("a.md", CONTRACT)
    server.script = script
    assert workspace.run().ok is not is_dropped


def test_a_cut_prompt_that_a_log_holds_as_whole_is_asked_again(workspace, server, use_llm, monkeypatch):
    use_llm(instructions="Keep to what the text says. " * 110)
    workspace.write("a.md", LONG)
    workspace.write("b.md", "Kestrow ships to Essary.")
    server.script = ollama(2048)
    with monkeypatch.context() as earlier:
        earlier.setattr(completions.ContextWindow, "has_cut", lambda *_, **__: False)
        earlier.setattr("kg_pipeline.extract.llm.extractor.PARSER_VERSION", 3)
        assert workspace.run().ok and len(workspace.triples()) == 1
    server.script = ollama(8192)
    assert workspace.run().llm_calls == 1 and len(workspace.triples()) == 21


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {"prompt_tokens": 10},
        {"prompt_tokens": 100},
        {"prompt_tokens": 380},
        {"prompt_tokens": 256, "prompt_tokens_details": {"cached_tokens": 1400}},
        {"prompt_tokens": 1700, "prompt_tokens_details": {"cached_tokens": 1536}},
    ],
)
def test_a_prompt_cache_or_a_lack_of_figures_is_no_truncation(workspace, server, use_llm, usage):
    use_llm(instructions="Keep to what the text says. " * 110)
    workspace.write("a.md", LONG)
    server.script = lambda call: altered(reply(supplies(call)), usage=usage)
    assert workspace.run().llm_calls == 1 and len(workspace.triples()) == 20


@pytest.mark.parametrize(
    ("text", "counted", "is_cut"),
    [
        ("Поставка клапанов одобрена. " * 70, 512, False),
        ("| a |" + " " * 3000 + "-" * 3000, 513, False),
        ("valve " * 350, 512, False),
        ("valve " * 700, 512, True),
        ("valve " * 3000, 1500, True),
        ("valve " * 3000, 1000, False),
        ("阀门已经发货" * 600, 2048, True),
    ],
    ids=["Russian", "padding", "chance", "small context", "odd context", "placeholder", "Chinese"],
)
def test_a_count_is_weighed_against_what_any_tokenizer_could_give(text, counted, is_cut):
    assert was_truncated(Request([{"role": "user", "content": text}], None), counted) is is_cut


def test_signatures_go_back_with_their_tool_call_even_in_a_later_run(workspace, server, use_llm):
    signature, details = {"google": {"thought_signature": "c2lnbmVk"}}, [{"type": "reasoning.encrypted", "data": "e30"}]

    def script(call):
        if len(call.body["messages"]) > 2:
            return facts()
        answer = altered(read(1), message={"reasoning_details": details})
        answer[2]["choices"][0]["message"]["tool_calls"][0]["extra_content"] = signature
        return answer

    use_llm(agentic=["*"], max_calls=1)
    workspace.write("a.md", CONTRACT)
    server.script = script
    assert not workspace.run().ok
    use_llm(agentic=["*"])
    assert workspace.run().ok and len(server.calls) == 4
    function = {"name": "read_part", "arguments": '{"number": 1}'}
    sent = [{"id": "c1", "type": "function", "function": function, "extra_content": signature}]
    turn = {"role": "assistant", "content": None, "tool_calls": sent, "reasoning_details": details}
    assert [call.body["messages"][2] for call in server.calls if len(call.body["messages"]) > 2] == [turn, turn]


def test_a_turn_that_was_logged_without_its_signature_is_taken_again(workspace, server, use_llm, monkeypatch):
    use_llm(agentic=["*"], max_calls=1)
    workspace.write("a.md", CONTRACT)
    bare = completions.Reply(tool_calls='[{"id": "c1", "name": "read_part", "args": {"number": 1}}]', input_tokens=900)
    server.script = lambda _: facts()
    with monkeypatch.context() as earlier:
        earlier.setattr(completions.Completion, "as_reply", lambda *_: bare)
        assert not workspace.run().ok
    use_llm(agentic=["*"])
    assert workspace.run().ok and {len(call.body["messages"]) for call in server.calls} == {2}


def reason_of_a_run(workspace):
    return " ".join(one.reason for one in workspace.run().failures)


def reason_of_a_draft(draft):
    try:
        return json.dumps(draft())
    except KgError as error:
        return str(error)


PATHS = {
    "agentic": lambda workspace: workspace.write("contracts/a.md", CONTRACT) or reason_of_a_run(workspace),
    "agent file": lambda workspace: (
        workspace.write("AGENTS.md", "Never push on a Friday.") or reason_of_a_run(workspace)
    ),
    "ask": lambda workspace: workspace.ask("Who uses Redfinch?")["reason"] or "",
    "rule": lambda workspace: reason_of_a_draft(lambda: workspace.draft_rule("Large refunds go to finance")),
    "ontology": lambda workspace: reason_of_a_draft(workspace.draft_ontology),
}


@pytest.mark.parametrize("path", PATHS)
def test_every_use_of_the_model_tells_the_same_faults(workspace, server, use_llm, monkeypatch, path):
    def call(path, headers, body, number):
        return type("Call", (), {"body": body, "number": number})

    monkeypatch.setattr(scripted, "Call", call)
    use_llm(["patterns"])
    workspace.write("a.md", "Kestrow uses Redfinch.")
    workspace.run()
    use_llm(["patterns", "llm"], agentic=["contracts/"], retries=0)
    workspace.write("a.md", "")
    for script, reason in (
        (lambda _: DECLINED["filtered"][0], "content filter"),
        (lambda _: DECLINED["refusal"][0], "I will not read that."),
        (lambda _: BROKEN["in a 200"][0], "fell over"),
        (lambda _: LOW_BALANCE, "out of credit"),
        (ollama(128), "cut the prompt to 128 tokens"),
    ):
        server.script = script
        assert reason in PATHS[path](workspace)
    server.calls.clear()
    server.script = vllm(4096, VLLM, lambda _: json.dumps({"entities": [], "memories": [], "searches": []}))
    assert "no room" not in PATHS[path](workspace)
    assert 3600 < tokens_in(server.calls[1]) + server.calls[1].body["max_tokens"] <= 4096
