"""How `kg serve` holds up on a large workspace: many clients that emit during a run, each page of the explorer, and
searches and entity pages for clients that also write.

python benchmarks/serving.py emits|pages|mixed [--size N] [--folder DIR] [--seconds N] [--pause SECONDS]

With --folder, the workspace is kept for the next time: that of office.py for `mixed`, and otherwise that of team.py.
What is written goes to a copy of it.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from typing import Any
from urllib.parse import quote, urlencode

from office import Office
from playwright.sync_api import sync_playwright
from team import STATIC_MODEL, Team

from kg_pipeline import Workspace

KG = Path(sys.executable).with_name("kg")
CLIENTS, ALONE = 16, 500
VISITS = 21
WRITERS, WRITES = 8, 0.1
"""So many clients, of whose requests this share are writes."""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
HEALTH = "async () => { const start = performance.now(); await fetch('/api/health'); return performance.now() - start }"
VISIT = """async (link) => {
    history.pushState(null, "", link);
    const start = performance.now();
    dispatchEvent(new PopStateEvent("popstate"));
    do await new Promise(requestAnimationFrame);
    while (document.querySelector("main [aria-busy=true], main .loading"));
    if (document.querySelector("main [role=alert]")) throw new Error(document.querySelector("main").innerText);
    return performance.now() - start;
}"""


@contextmanager
def served(folder: Path) -> Iterator[dict[str, str]]:
    """Its `url` and its `token`."""
    with subprocess.Popen([KG, "serve", folder, "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())
        finally:
            server.terminate()


def emit_all(
    server: dict[str, str], folder: Path, decisions: list[dict[str, Any]], clients: int
) -> tuple[dict[str, str], float]:
    """The outcome of each id, and how many were answered in a second."""
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {server['token']}"}

    def client(own: list[dict[str, Any]]) -> list[dict[str, Any]]:
        connection, answers = HTTPConnection(server["url"].removeprefix("http://")), []
        for decision in own:
            route = f"/api/workspaces/{folder.name}/decisions"
            connection.request("POST", route, json.dumps(decision).encode(), headers)
            answers.append(answer := json.load(reply := connection.getresponse()))
            assert reply.status in (200, 422), answer
        return answers

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = [one for some in pool.map(client, (decisions[n::clients] for n in range(clients))) for one in some]
    return {one["id"]: one["outcome"] for one in answers}, len(answers) / (time.perf_counter() - started)


def run_until(done: Event, folder: Path) -> int:
    """One run after another, each with another threshold."""
    settings, runs = (folder / "kg.toml").read_text(), 0
    while not done.is_set():
        runs += 1
        (folder / "next.toml").write_text(f"{settings}\nconsolidation.threshold = {0.85 + runs % 2 / 20}\n")
        (folder / "next.toml").replace(folder / "kg.toml")
        subprocess.run([KG, "run", folder], check=True, capture_output=True)
    return runs


def emits(folder: Path, team: Team, count: int) -> None:
    def decision(n: int) -> dict[str, Any]:
        (src, src_type), (tgt, tgt_type) = (team.names[(n * step + step) % team.size] for step in (7, 11))
        terms = {"percent": n % 40 / 100, "amount": n * 13 % 100_000, "currency": "USD", "approved_via": "slack"}
        # With no key, so that nothing hides one that is recorded twice.
        return {
            "src": src,
            "src_type": src_type,
            "tgt": tgt,
            "tgt_type": tgt_type,
            "relation_type": "APPROVES",
            **terms,
        }

    decisions, done = list(map(decision, range(1 + ALONE + count))), Event()
    before = Workspace(folder).decisions(limit=0).total
    with served(folder) as server, ThreadPoolExecutor(1) as pool:
        first, _ = emit_all(server, folder, decisions[:1], 1)
        running = pool.submit(run_until, done, folder)
        try:
            together, rate = emit_all(server, folder, decisions[-count:], CLIENTS)
            alone, baseline = emit_all(server, folder, decisions[1:-count], 1)
        finally:
            done.set()
        print(f"During {running.result()} runs: {CLIENTS} clients emit {rate:,.0f} decisions a second,", end=" ")
        print(f"{rate / baseline:.1f} times the {baseline:,.0f} of one client.")
    subprocess.run([KG, "run", folder], check=True, capture_output=True)
    told, published = first | together | alone, Counter(Workspace(folder).table("decisions")["id"])
    lost, extra = len(told.keys() - published.keys()), published.total() - before - len(decisions)
    print(f"{len(decisions):,} sent, {len(told):,} ids answered, {lost} lost, {extra + lost} doubled.")


def pages(folder: Path, team: Team) -> None:
    """From following a link to the last part being drawn, in Chromium."""
    notes = Workspace(folder)
    ranked, questions = notes.entities(), list(team.questions(VISITS))
    some = random.Random(0).sample(ranked, VISITS)
    hubs = [one["id"] for one in ranked[:VISITS]]
    sizes = [notes.neighbours(hub, limit=1)["total"] for hub in hubs]
    views = {
        "overview": [""] * VISITS,
        "search": [f"search?q={quote(question)}" for question in questions],
        **{name: [name] * VISITS for name in ("entities", "documents", "decisions", "records", "review", "what-if")},
        "an entity": [f"entity?name={one['id']}" for one in some],
        "its timeline": [f"entity?name={one['id']}&tab=timeline" for one in some],
        "a document": [f"document?id=note-{n * 997 % team.size}&start=0&end=9" for n in range(VISITS)],
        "a decision": [f"decision?id={one['id']}" for one in notes.decisions(limit=VISITS)],
        f"hubs of {min(sizes):,} to {max(sizes):,} neighbours": [f"entity?name={hub}" for hub in hubs],
        "their timelines": [f"entity?name={hub}&tab=timeline" for hub in hubs],
        "what-if, another threshold": [f"what-if?threshold={0.78 + n / 100:.2f}" for n in range(5)],
    }
    with served(folder) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(f"{server['url']}/w/{folder.name}/documents#token={server['token']}")
        print("| view | first ms | median ms | p95 ms | times `/api/health` |\n|---|---|---|---|---|")
        floor = statistics.median(page.evaluate(HEALTH) for _ in range(VISITS))
        for name, links in views.items():
            first, *times = (page.evaluate(VISIT, f"/w/{folder.name}/{link}") for link in links)
            median, p95 = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
            print(f"| {name} | {first:,.0f} | {median:,.0f} | {p95:,.0f} | {median / floor:,.0f} |", flush=True)


class Client:
    """It asks about the office's documents, in which a few names come up very often."""

    def __init__(self, server: dict[str, str], folder: Path, office: Office, seed: int) -> None:
        self._connection, self._base = (
            HTTPConnection(server["url"].removeprefix("http://")),
            f"/api/workspaces/{folder.name}/",
        )
        self._headers = {"Content-Type": "application/json", "Authorization": f"Bearer {server['token']}"}
        self._office, self.pick, self._entities = office, random.Random(seed), []

    def call(self, route: str, body: Any = None, **parameters: Any) -> Any:
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        self._connection.request(method, f"{self._base}{route}?{urlencode(parameters)}", content, self._headers)
        answer = json.load(reply := self._connection.getresponse())
        assert reply.status == 200 or answer.get("outcome") == "REJECT", answer
        return answer

    def _slots(self) -> dict[str, str]:
        return self._office.slots(self.pick.randrange(self._office.size))

    def learn_entities(self, count: int) -> None:
        """As if it followed the links of documents."""
        for _ in range(count):
            found = self.call("document", id=self._office.path(self.pick.randrange(self._office.size)))
            self._entities += [one["entity"] for one in found["mentions"] if one["entity"]]

    def search(self) -> None:
        self.call(
            "search",
            q=self.pick.choice(["{thing} {o0}", "what did {p0} say about the {thing}", "{topic} decision"]).format(
                **self._slots()
            ),
            k=10,
        )

    def entity(self) -> None:
        self.call("entity", name=self.pick.choice(self._entities))

    def document(self, wait: int = 0) -> None:
        number = self._office.size + self.pick.randrange(10**9)
        self.call("documents", {"documents": [{"id": f"new-{number}", "text": self._office.text(number)}]}, wait=wait)

    def emit(self) -> None:
        slots = self._slots()
        parties = {"src": slots["p0"], "src_type": "person", "tgt": slots["o0"], "tgt_type": "organization"}
        self.call(
            "decisions",
            parties | {"relation_type": "APPROVES", "amount": self.pick.randrange(10**5), "currency": "USD"},
        )


def mixed(folder: Path, office: Office, seconds: float, pause: float) -> None:
    times: dict[str, list[float]] = defaultdict(list)

    def work(client: Client) -> None:
        requests = [client.search, client.entity, client.document, client.emit]
        while time.monotonic() < end:
            [request], started = client.pick.choices(requests, [1 - WRITES] * 2 + [WRITES] * 2), time.perf_counter()
            request()
            times[request.__name__].append(1000 * (time.perf_counter() - started))
            time.sleep(client.pick.uniform(0, 2 * pause))

    with served(folder) as server, ThreadPoolExecutor(WRITERS) as pool:
        # The first requests load the models, and index the tables' bases.
        (first := Client(server, folder, office, -WRITERS)).document(wait=600)
        first.learn_entities(5)
        for request in [first.search, first.entity, first.emit] * 10:
            request()
        first.call("wait", wait=600)
        clients = [Client(server, folder, office, seed) for seed in range(WRITERS)]
        for client in clients:
            client.learn_entities(20)
        end, manifest, states = time.monotonic() + seconds, folder / ".kg/derived/graph_projection.json", set()
        working = [pool.submit(work, client) for client in clients]
        while time.monotonic() < end:
            states.add(manifest.stat().st_mtime_ns)
            time.sleep(0.1)
        for one in working:
            one.result()
    print(f"{WRITERS} clients for {seconds:g} s, in which {len(states) - 1} graphs were published.")
    print("| request | count | median ms | p90 ms | p99 ms |\n|---|---|---|---|---|")
    for name, some in sorted(times.items()):
        cuts = statistics.quantiles(some, n=100, method="inclusive")
        print(f"| {name} | {len(some):,} | {cuts[49]:,.0f} | {cuts[89]:,.0f} | {cuts[98]:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["emits", "pages", "mixed"])
    parser.add_argument("--size", type=int, default=100_000, help="documents and names")
    parser.add_argument("--emits", type=int, default=10_000)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--seconds", type=float, default=120, help="how long the mixed clients go on")
    parser.add_argument("--pause", type=float, default=0, help="a mixed client's mean wait between requests")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.what == "mixed":
            (office := Office(options.size)).build(kept := options.folder or Path(scratch, "office"))
            subprocess.run(
                [KG, "run", copy := shutil.copytree(kept, Path(scratch, "copy"))], check=True, stdout=subprocess.DEVNULL
            )
            return mixed(copy, office, options.seconds, options.pause)
        folder, team = options.folder or Path(scratch, "team"), Team(options.size)
        team.write(folder, STATIC_MODEL)
        subprocess.run([KG, "run", folder], check=True, stdout=subprocess.DEVNULL)
        if options.what == "emits":
            emits(shutil.copytree(folder, Path(scratch, "copy")), team, options.emits)
        else:
            pages(folder, team)
    return None


if __name__ == "__main__":
    main()
