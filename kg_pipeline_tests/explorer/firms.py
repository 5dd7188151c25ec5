"""A workspace with what makes a reviewer's job hard: namesakes, like-named calls, long lists and a crowded drawing."""

from kg_pipeline_tests.folders import QuickFolder, marked, rule

RULES = rule("amount > 5000")
LAST_BULLET = "We sold the **harbour crane** to [a dealer](https://dealer.example)."
BULLETS = "# Yard\n\n" + "".join(f"- Pier {n} was swept{' and hosed down' * 6}\n" for n in range(18))
DEALS = ["Odalys Fenwick approved $100 for Marrowgate.", "Odalys Fenwick approved $250 for Marrowgate."]
CREW = [
    *("Alberic Thistlewood-Vane", "Berenike Oyelaran", "Casimir Drummond", "Delphine Achterberg"),
    *("Evander Quillfeather", "Fenella Strathmore", "Gwydion Pellegrino", "Hesper Nakagawa-Lund"),
    *("Ignatius Wolcott", "Jessamy Abernathy", "Kerensa Villalobos", "Leofric Szymanski"),
    *("Marisol Underhill", "Nikodem Fairweather", "Ottoline Brackenbury", "Peregrine Castellanos"),
]


def build(path):
    firm = QuickFolder(path)
    firm.write("rules/limits.rules", RULES)
    firm.write("yard.md", f"{BULLETS}- Good. {LAST_BULLET}\n")
    for n in range(2):
        firm.write(f"staff-{n}.md", f"Note {n}. Odalys Fenwick works at Kestrow.\n")
    firm.write("chairs.md", "Oswin Harle approved $7,000 for Brindlecote.\n")
    for n, day in enumerate(("2020-05-05", "2020-05-12")):
        task = ("Inés Álvarez to send the quote by 30 June 2999", "Joren Pellick to call the bank by 20 May")[n]
        firm.write(f"sync-{n}.md", f"---\ntitle: Weekly sync\ndate: {day}\n---\n\n{DEALS[n]}\n\nACTION: {task}\n")
    crew = marked("[Redfinch|other] is **built** by " + ", ".join(f"[{name}|person]" for name in CREW))
    relations = [{"src": n + 1, "type": "WORKS_ON", "tgt": 0} for n in range(len(CREW))]
    firm.write_lines("crew.jsonl", {"id": "crew", "relations": relations} | crew)
    firm.write_names(
        "people.jsonl",
        sales="[Tavi Orrel|person] sells valves.",
        sales2="[Tavi Orrel|person] sells pumps.",
        kitchen="[Tavi Orrel|person] cooks lunch.",
        before="[Isbet Marlune|person] joined.",
        still="[Isbet Marlune|person] stayed.",
        typo="[Isbet Marlunne|person] is a plumber.",
        after="[Isbet Kallow|person] has married.",
    )
    firm.write_lines("memos.jsonl", *({"id": f"memo {n}", "text": f"Ledger {n} is shut."} for n in range(30)))
    assert firm.run().ok
    return firm
