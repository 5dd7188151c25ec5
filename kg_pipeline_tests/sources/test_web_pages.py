import json

import pytest

from kg_pipeline.sources.formats import jsonl, web_page
from kg_pipeline_tests.sources.files import read_with, stated


def read(content):
    [document], _ = read_with(web_page, content, "news.html")
    return document


def with_data(data, body="<p>By Isbet Marlune</p>"):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>{body}'


def test_only_the_main_text_is_kept_as_markdown():
    page = """<style>.gone {display: none} @media print {.shown {display: none}}</style>
    <header><nav>Home</nav>Site</header><script>track()</script>
    <article><header><h1>Quorvane <b>re</b>news</h1></header><p class=shown>Isbet
    agreed.<span hidden>a</span><span style="display:none"><i hidden>b</i></span><i class=gone>c</i><!-- d --></p>
    <ol><li>Valves<ul><li>Brass</ul><li><p>Pumps</ol>
    <table><tr><th>Owner<th>Task<tr><td>Tavi<td>Order<br>valves</table></article><footer>Imprint</footer>"""
    assert read(page).text == (
        "# Quorvane renews\n\nIsbet agreed.\n\n1. Valves\n  - Brass\n2. Pumps\n\n"
        "| Owner | Task |\n| --- | --- |\n| Tavi | Order valves |\n"
    )


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("koi8-r", "koi8-r"), ("koi8-r", "utf-8"), ("koi8-r", "utf-16"), ("nonsense", "utf-8-sig"), ("hex", "utf-16")],
)
def test_the_encoding_is_that_of_the_mark_or_the_label(label, encoding):
    assert read(f'<meta charset="{label}"><p>Да</p>'.encode(encoding)).text == "Да\n"


def test_the_head_gives_the_title_the_date_the_address_and_open_graph_facts():
    document = read("""<title>Renewal | Velmora Post</title><script src="a.js"/><meta property=og:title content=Renewal>
    <link rel=canonical href="https://post.example/renewal"><meta property=og:site_name content="Velmora Post">
    <meta property=article:published_time content=2026-05-12>
    <meta property=article:author content="https://post.example/isbet"><p>Signed.""")
    assert (document.title, document.published_at) == ("Renewal", "2026-05-12")
    assert document.uri == "https://post.example/renewal"
    assert stated(document)[1] == {("open-graph", None, "PUBLISHED_BY", "Velmora Post")}


def test_json_ld_gives_entities_and_relations_with_a_span_where_the_text_has_the_name():
    firm = {"@type": ["Corporation"], "name": "Tarn &amp; Orrel", "founder": ["Tavi Orrel"]}
    graph = [
        {"@type": "NewsArticle", "author": [{"@id": "#isbet"}], "publisher": {"@id": "#nobody"}},
        {"@type": "Person", "@id": "#isbet", "name": "Isbet Marlune", "jobTitle": "CFO", "worksFor": firm},
        {"@type": "BreadcrumbList", "itemListElement": [{"@type": "ListItem", "name": "Home"}]},
    ]
    mentions, relations = stated(read(with_data({"@graph": graph})))
    assert {relation[1:] for relation in relations} == {
        (None, "AUTHORED_BY", "Isbet Marlune"),
        ("Isbet Marlune", "WORKS_AT", "Tarn & Orrel"),
        ("Tavi Orrel", "FOUNDED", "Tarn & Orrel"),
    }
    assert {name: (one.type, one.start) for name, one in mentions.items()} == {
        "Isbet Marlune": ("person", 3),
        "Tarn & Orrel": ("organization", None),
        "Tavi Orrel": ("person", None),
    }
    assert json.loads(mentions["Isbet Marlune"].properties) == {"job_title": "CFO"}


@pytest.mark.parametrize("data", [None, 7, [[]], {"@type": {}, "@id": []}, {"@type": "Person", "name": "\ud800"}])
def test_odd_json_ld_gives_nothing(data):
    assert read(with_data(data)).annotations is None


def test_broken_json_ld_is_a_warning():
    [document], source = read_with(web_page, '<script type="application/ld+json">{"a":</script>Hello', "news.html")
    assert document.text == "Hello\n"
    assert "JSON-LD block 1" in source.warnings[0].reason


def test_any_depth_of_nesting_is_read():
    assert read("<div>" * 2000 + "Deep").text == "Deep\n"


def test_a_page_that_only_scripts_fill_is_skipped_with_the_reason():
    assert "scripts" in read_with(web_page, "<div id=app></div><script>go()</script>", "app.html")[1].skipped[0].reason


def test_a_json_line_cannot_pose_as_a_reader():
    facts = [{"method": "json-ld", "model": "x", "mentions": [{"name": "Tavi", "type": "person"}]}]
    line = {"id": "a", "text": "Isbet", "mentions": [{"start": 0, "end": 5}], "stated": facts}
    assert list(stated(*read_with(jsonl, json.dumps(line), "a.jsonl")[0])[0]) == ["Isbet"]
