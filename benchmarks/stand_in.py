"""Fictional notes, and an OpenAI-compatible server on loopback that knows what they say.

python benchmarks/stand_in.py [--delay SECONDS]

Prints its base URL, and serves until its standard input closes. GET /v1/counts tells what it was asked.
"""

import argparse
import asyncio
import json
import random
import re
import socket
import sys
import time
from dataclasses import asdict, dataclass

WORDS = 150
LIGHTRAG_MODEL = "stand-in-lightrag"
SYLLABLES = "bar cel dov fen gul hax jor kim lut mev nor pas quo rin sab tey vol wis yan zed".split()  # noqa: SIM905
FILLER = (
    "The budget was reviewed line by line and the totals held up.",
    "Two of the open questions from last week are still waiting for an answer.",
    "Testing took longer than planned because the sample data arrived late.",
    "Most of the discussion was about the order of the remaining work.",
    "The draft schedule leaves little room for holidays or for illness.",
    "Support requests fell again after the guide was rewritten.",
    "Nobody had seen the latest figures before the meeting began.",
    "The old system is still running beside the new one for now.",
    "Feedback from the pilot was mixed but mostly about small things.",
    "Shipping costs rose slightly while storage costs stayed flat.",
    "There was a short demonstration of the reporting screens at the end.",
    "The risks are the same as before and none has grown.",
    "Training sessions were well attended in both of the offices.",
    "A few invoices were sent twice and have since been corrected.",
)
TYPES = {"person": "person", "project": "project", "company": "organization", "town": "location"}
# Every relation touches the note's own project, so no two notes state the same one.
RELATIONS = (
    ("person", "LEADS", "project", "{person} leads {project}."),
    ("company", "FUNDS", "project", "{company} funds {project}."),
    ("project", "BASED_IN", "town", "{project} is based in {town}."),
)
NAMES = re.compile(
    r" leads (?P<project>Project \w+ \d+)\. (?P<company>\w+ Works) funds (?P=project)\. "
    r"(?P=project) is based in (?P<town>\w+)\. Questions go to (?P<person>\w+ \w+)\."
)


def invented(seed: str) -> str:
    return "".join(random.Random(seed).choices(SYLLABLES, k=3)).title()


def note(n: int) -> str:
    """People, companies and towns recur, and as often among many notes as among few."""
    names = {
        "person": f"{invented(f'given {n // 4}')} {invented(f'family {n // 4}')}",
        "project": f"Project {invented(f'project {n}')} {n}",
        "company": f"{invented(f'company {n // 10}')} Works",
        "town": invented(f"town {n // 5}"),
    }
    facts = [sentence.format(**names) for *_, sentence in RELATIONS]
    sentences = [*facts, f"Questions go to {names['person']}.", *random.Random(n).sample(FILLER, len(FILLER))]
    return " ".join(" ".join(sentences).split()[:WORDS]).removesuffix(".") + ".\n"


def facts_in(prompt: str) -> tuple[list[dict], list[dict]]:
    names = NAMES.search(prompt)
    if not names:
        return [], []
    entities = [{"name": names[role], "type": kind} for role, kind in TYPES.items()]
    relations = [
        {"src": names[src], "type": kind, "tgt": names[tgt], "quote": sentence.format(**names.groupdict())}
        for src, kind, tgt, sentence in RELATIONS
    ]
    return entities, relations


def lightrag_reply(prompt: str, entities: list[dict], relations: list[dict]) -> str:
    end = "<|COMPLETE|>"
    if end not in prompt:
        return "A summary of the descriptions."
    rows = []
    for entity in entities:
        description = next(one["quote"] for one in relations if entity["name"] in one["quote"])
        rows.append(("entity", entity["name"], entity["type"], description))
    rows += [("relation", one["src"], one["tgt"], one["type"], one["quote"]) for one in relations]
    # Its second call asks what was missed without repeating the note, and so gets no rows.
    return "\n".join([*("<|#|>".join(row) for row in rows), end])


def text_of(message: dict) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


@dataclass
class Counts:
    calls: int = 0
    characters: int = 0
    """Of every message, and of `response_format` as JSON."""
    entities: int = 0
    relations: int = 0
    busy_seconds: float = 0.0
    """From the start of the first call to the end of the last."""


class StandIn:
    def __init__(self, delay: float) -> None:
        self.delay = delay
        self.counts = Counts()
        self.first_call: float | None = None

    async def complete(self, request: dict) -> dict:
        started = time.perf_counter()
        self.first_call = self.first_call or started
        prompt = text_of([message for message in request["messages"] if message["role"] == "user"][-1])
        entities, relations = facts_in(prompt)
        if request["model"] == LIGHTRAG_MODEL:
            content = lightrag_reply(prompt, entities, relations)
        else:
            content = json.dumps({"entities": entities, "relations": relations, "decisions": [], "records": []})
        characters = sum(len(text_of(message)) for message in request["messages"])
        if request.get("response_format"):
            characters += len(json.dumps(request["response_format"], ensure_ascii=False, separators=(",", ":")))
        if self.delay:
            await asyncio.sleep(started + self.delay - time.perf_counter())
        self.counts.calls += 1
        self.counts.characters += characters
        self.counts.entities += len(entities)
        self.counts.relations += len(relations)
        self.counts.busy_seconds = time.perf_counter() - self.first_call
        asked, answered = characters // 4, len(content) // 4
        return {
            "id": f"call-{self.counts.calls}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}],
            "usage": {"prompt_tokens": asked, "completion_tokens": answered, "total_tokens": asked + answered},
        }

    async def answer(self, head: bytes, body: bytes) -> tuple[str, dict]:
        if head.startswith(b"GET /v1/counts "):
            return "200 OK", asdict(self.counts)
        if not head.startswith(b"POST /v1/chat/completions "):
            return "404 Not Found", {"error": {"message": "Only chat completions are served."}}
        try:
            return "200 OK", await self.complete(json.loads(body))
        except (ValueError, LookupError, TypeError) as error:
            return "400 Bad Request", {"error": {"message": f"Not a chat completion request: {error!r}"}}

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?im)^content-length: *(\d+)", head)
                status, answer = await self.answer(head, await reader.readexactly(int(length[1]) if length else 0))
                body = json.dumps(answer)
                headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
                writer.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}".encode())
                await writer.drain()
        except (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            writer.close()


async def serve(delay: float) -> None:
    server = await asyncio.start_server(StandIn(delay).converse, "127.0.0.1", 0)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    # The pipe closes however the benchmark ends, so no server is left behind.
    await asyncio.to_thread(sys.stdin.read)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--delay", type=float, default=0.0, metavar="SECONDS", help="how long each reply takes")
    asyncio.run(serve(parser.parse_args().delay))


if __name__ == "__main__":
    main()
