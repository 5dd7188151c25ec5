"""Names that are matched and clustered change by change end as they would all at once."""

import random

import polars as pl
import pytest

from kg_pipeline.config.ontology import Ontology
from kg_pipeline.config.settings import Consolidation
from kg_pipeline.resolve.findings import Sighting, table_of
from kg_pipeline.resolve.library import Library
from kg_pipeline.resolve.matching import blocking, changes, scores
from kg_pipeline.resolve.regrouping import Regrouping
from kg_pipeline.schema.judgements import Judgement, Side
from kg_pipeline.schema.patches import Patched
from kg_pipeline.schema.tables import SCHEMAS, among, table
from kg_pipeline_tests.folders import marked

GIVEN = ["Isbet", "Isbeth", "Isolde", "Robert", "Bob", "Tavi", "I.", "Mr.", "Mrs."]
FAMILY = ["Marlune", "Marlunne", "Orrel", "Brenlow", "Dastry", "Dastryn", "Kirnham", "Pellow"]
FIRMS = ["Quorvane", "Quorvanes", "Kestrow", "Hallowick", "Hallowik", "Dunmere", "Redfinch"]
GAPS = [" met. ", " met. ", " met. ", ", ", " aka "]


def mention(pick):
    person, firm = (
        [pick.choice(GIVEN), pick.choice(FAMILY)],
        [pick.choice(FIRMS), pick.choice(["Inc", "Ltd", "Marine"])],
    )
    words, kind = pick.choice([(person, "person"), (person, "person"), (firm, "organization")])
    name = pick.choice([" ".join(words)] * 4 + [*words, words[0][0] + words[1][0]])
    return f"[{name}|{pick.choice([kind] * 6 + ['other', 'location'])}]{pick.choice(GAPS)}"


def sightings_of(name, text):
    line = marked(text)
    spans = [(one["type"], one["start"], one["end"]) for one in line["mentions"]]
    return [Sighting(name, line["text"][a:b], kind, a, b, (0.7, 0.99)[a % 2], "ner") for kind, a, b in spans]


def consolidated(kept, texts, changed, judgements, thresholds):
    kept = kept or {name: Patched.new(table(name)) for name in SCHEMAS}
    held = kept["kept_sightings"]
    new = table_of([one for name in changed for one in sightings_of(name, texts.get(name, ""))])
    now = held.replacing(among("document", changed), pl.concat([held.rows.clear(), new], how="diagonal"))
    library = Library(table("documents", ({"id": name, **marked(texts[name])} for name in sorted(texts))))
    matched = changes.match(kept | {"kept_sightings": now}, held.rows.filter(among("document", changed)), library)
    settings = tuple(Consolidation(threshold=one) for one in thresholds)
    return matched.kept | Regrouping(matched, set(), judgements, settings, Ontology()).tables(), matched.compared


def judgement(pick, texts, number):
    ends = pick.sample([one for name in sorted(texts) for one in sightings_of(name, texts[name])], 2)
    left, right = (Side(one.name, one.type, document=pick.choice([None, None, one.document])) for one in ends)
    return Judgement(id=str(number), action=pick.choice(["merge", "separate"]), left=left, right=right)


@pytest.mark.parametrize("seed", range(3))
def test_each_change_ends_as_a_full_build(seed, monkeypatch, steps=12):
    # Limits this low are crossed all the time.
    pick = random.Random(seed)
    for module, name, low, high in [
        *((blocking, "LARGEST_BLOCK", 2, 4), (blocking, "_MOST_RIVALS", 2, 6), (blocking, "_WINDOW", 1, 3)),
        *((blocking, "_NEAREST", 1, 2), (scores, "_MOST_DOCUMENTS", 2, 5), (scores, "_FEW_NAMES", 20, 30)),
        (changes, "ALL_FROM", 1, 1),
    ]:
        monkeypatch.setattr(module, name, pick.randint(low, high))

    def text():
        return "".join(mention(pick) for _ in range(pick.randint(1, 5)))

    texts, judgements, threshold = {f"d{n}": text() for n in range(30)}, [], 0.85
    kept, all_names = consolidated({}, texts, texts, judgements, [threshold] * 2)
    compared = []
    for step in range(steps):
        name, last = f"d{pick.randrange(36)}", threshold
        match action := pick.choice(["write"] * 4 + ["delete", "delete", "judge", "undo", "threshold"]):
            case "write":
                texts[name] = text()
            case "delete":
                texts.pop(name, None)
            case "judge":
                judgements.append(judgement(pick, texts, step))
            case "undo":
                del judgements[:1]
            case "threshold":
                threshold = pick.choice([0.78, 0.82, 0.85, 0.88, 0.96])
        kept, count = consolidated(kept, texts, [name] * (action in ("write", "delete")), judgements, [last, threshold])
        compared.append(count)
        for table_name, full in consolidated({}, texts, texts, judgements, [threshold] * 2)[0].items():
            assert kept[table_name].rows.rows() == full.rows.rows(), (step, action, table_name)
    assert sum(compared) < steps * all_names / 2


@pytest.mark.parametrize(
    ("new", "before"),
    [
        ("[Mr. Orrel|person] left.", ["[Sam Orrel|person] came. [Mr. Orrel|person] sat; [Mrs. Orrel|person] stood."]),
        (
            "[Quorvane|organization] is everywhere now.",
            [
                *("[Marlune|person] saw [Quorvane|organization].", "[Isolde Marlune|person] sat."),
                "[Isbet Marlune|person] saw [Quorvane|organization].",
            ],
        ),
    ],
    ids=["torn between titles", "no longer telling company"],
)
def test_links_follow_a_name_that_is_at_neither_end(new, before, monkeypatch):
    monkeypatch.setattr(changes, "ALL_FROM", 1)
    monkeypatch.setattr(scores, "_MOST_DOCUMENTS", 2)
    texts = {f"d{n}": text for n, text in enumerate(before)}
    kept, _ = consolidated({}, texts, texts, [], [0.85] * 2)
    kept, _ = consolidated(kept, texts := texts | {"new": new}, ["new"], [], [0.85] * 2)
    assert kept["scores"].rows.rows() == consolidated({}, texts, texts, [], [0.85] * 2)[0]["scores"].rows.rows()
