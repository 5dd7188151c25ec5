from datetime import date

import pytest

from kg_pipeline import KgError
from kg_pipeline.config.ontology import Property, parse_ontology
from kg_pipeline.text.stance import label_key

PROPERTIES = "[types.deal.properties]\n"
PAIR = '[links.OWNS]\ninverse = "OWNED_BY"\n'


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("[types.a\n", 1, "not valid TOML"),
        ('wrold = "open"', 1, 'Did you mean "world"?'),
        ('world = "close"', 1, 'Did you mean "closed"?'),
        ('[types.a]\ntier = "string"', 2, "goes under [types.a.properties]"),
        ('[links.A]\nhint = "not transitve."\ntransitve = true', 3, 'Did you mean "transitive"?'),
        (PROPERTIES + 'a = { type = "date", requierd = true }', 2, 'Did you mean "required"?'),
        (PROPERTIES + 'a = "flaot"\nb = { type = "date" }', 2, 'Did you mean "float"?'),
        (PROPERTIES + 'a = "enum"', 2, "needs values"),
        (PROPERTIES + 'a = { type = "date", values = ["x"] }', 2, "takes no values"),
        (PROPERTIES + 'a = { type = "text", max = 3 }', 2, "bounds are only for"),
        (PROPERTIES + 'a = { type = "float", min = 4, max = 3 }', 2, "min 4 over max 3"),
        (PROPERTIES + 'a = { type = "float", min = nan }', 2, "finite"),
        (PROPERTIES + 'a = "date"\n[types.b.properties]\na = "text"', 4, 'is text here, but date in "deal"'),
        (PROPERTIES + 'due-date = "date"', 2, 'Call it "due_date"'),
        (PROPERTIES + 'class = "text"', 2, 'Call it "its_class"'),
        ("[types.Deal]\n[types.deal]", 2, "case is ignored"),
        ('[types.a]\nis_a = "organisation"', 2, 'Did you mean "organization"?'),
        ('[types.person]\nis_a = "other"', 2, "is built in"),
        ('[types.deal]\n[links.A]\nsrc = ["person"]\ntgt = [\n"dael",\n]', 4, 'Did you mean "deal"?'),
        ('[links.A]\nsrc = ["person"]\nsymmetric = true', 3, "its ends differ"),
        ('[links.A]\nsymmetric = true\ncardinality = "one-to-many"', 3, "cannot be one-to-many"),
        ('[links.A]\nsymmetric = true\ninverse = "B"', 3, "its own inverse"),
        ('[links.A]\ninverse = "a"', 2, "symmetric = true"),
        ('[links.A]\nlabels = ["holds"]\n[links.B]\nlabels = ["HELD"]', 4, "both A and B"),
        ('[links.A]\nlabels = ["?"]', 2, "has no word"),
        (PAIR + 'labels = ["owned by"]', 3, "both the inverse of OWNS and OWNS"),
        (PAIR + '[links.HOLDS]\ninverse = "OWNED_BY"', 4, "both the inverse of OWNS and the inverse of HOLDS"),
        (PAIR + '[links.OWNED_BY]\ninverse = "HOLDS"', 2, "as it is that of HOLDS"),
        (PAIR + 'cardinality = "one-to-many"\n[links.OWNED_BY]\ncardinality = "one-to-many"', 2, "on cardinality"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_a_way_out(text, line, said):
    with pytest.raises(KgError) as raised:
        parse_ontology(text, "ontology.toml")
    assert str(raised.value).startswith(f"ontology.toml:{line}: ") and said in str(raised.value)


def test_types_ignore_case_and_rules_see_every_value_of_an_enum():
    ontology = parse_ontology(
        '[types.Deal.properties]\ntier = { type = "enum", values = ["a", "b"] }\n'
        '[types.lead.properties]\ntier = { type = "enum", values = ["b", "c"] }\n'
        '[links.WON]\nsrc = ["Person"]\ntgt = ["DEAL"]',
        "ontology.toml",
    )
    assert list(ontology.types) == ["deal", "lead"] and ontology.links["WON"].tgt == ["deal"]
    assert ontology.properties["tier"].values == ["a", "b", "c"]


def test_two_links_that_are_each_others_inverse_share_their_constraints():
    other = '[links.OWNED_BY]\ninverse = "owns"\ntgt = ["person"]\ncardinality = "many-to-one"'
    ((name, link),) = parse_ontology(PAIR + other, "ontology.toml").stated_links.items()
    assert (name, link.src, link.cardinality) == ("OWNS", ["person"], "one-to-many")


def test_labels_match_across_inflection_but_not_across_direction():
    assert label_key("WORKS_AT") == label_key("worked at") == label_key("isWorkingAt")
    assert label_key("LEADS") == label_key("led")
    assert len({label_key(label) for label in ("owns", "is owned", "owned by")}) == 3


READ = {
    "string": {" a\nb ": "a b", 12: "12"},
    "text": {"a\nb": "a\nb"},
    "integer": {"12": 12, "-1,200": -1200, "12k": 12000, "twelve": 12, 3.0: 3},
    "float": {"1.234,5": 1234.5, "1.234": 1.234, -2: -2, "1e3": 1000},
    "money": {"€1.234,56": 1234.56, "$5m": 5e6, "-$5": -5, "1200 EUR": 1200, "1,200": 1200, 7: 7},
    "percent": {"15%": 0.15, "7 percent": 0.07, "-5%": -0.05, "150%": 1.5, 0.15: 0.15, "0.15": 0.15},
    "boolean": {"Yes": True, "no": False, True: True, 0: False},
    "date": dict.fromkeys(("12 May 2026", "2026-05-12T09:00:00Z", date(2026, 5, 12)), "2026-05-12"),
    "enum": {"GOLD ": "gold"},
}
REFUSED = {
    "string": [None, ["a"], {}],
    "integer": ["1.5", "about 12", "10-12", "5m", True, "", 2**60, 10**400],
    "float": ["nan", float("inf"), "1e999", "1,2,3", "--1"],
    "money": ["€1.234", "1.234", "under $5", "$5-10", "$5 or $6", "15%", "$-5"],
    "percent": [15, "15", "10-15%", "$5"],
    "boolean": ["maybe", 2],
    "date": ["May 2026", "01/02/2026", "Friday", "2026-02-30", 2026],
    "enum": ["bronze"],
}


@pytest.mark.parametrize("kind", READ)
def test_a_value_is_read_as_people_write_it_and_never_guessed(kind):
    declared = Property(type=kind, values=["gold"], max=0)
    assert {given: declared.read(given) for given in READ[kind]} == READ[kind]
    for given in REFUSED.get(kind, ()):
        with pytest.raises(ValueError, match=r" (is|has|may) "):
            declared.read(given)
