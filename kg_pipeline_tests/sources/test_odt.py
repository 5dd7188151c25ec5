import pytest

from kg_pipeline.sources.files import UnreadableError
from kg_pipeline.sources.formats import odt, word
from kg_pipeline_tests.sources.files import docx_of, odt_of, odt_run, odt_table, paragraph, read_with, word_table

CLAIM = "I approve $40,000."
STYLES = """
<style:style style:family="paragraph" style:name="Title"/>
<style:style style:family="paragraph" style:name="P1" style:parent-style-name="Title"/>
<style:style style:family="paragraph" style:name="Quotations"/>
<style:style style:family="paragraph" style:name="Gone"><style:text-properties text:display="none"/></style:style>
<style:style style:family="paragraph" style:name="Heir" style:parent-style-name="Gone"/>
<style:style style:family="paragraph" style:name="Loop" style:parent-style-name="Loop"/>
<style:style style:family="paragraph" style:name="Banner">
  <style:paragraph-properties fo:background-color="#1f3864"/></style:style>
<text:list-style style:name="Numbers"><text:list-level-style-number text:level="1"/></text:list-style>
<text:list-style style:name="Boxes">
  <text:list-level-style-bullet text:level="1" text:bullet-char="☐"/></text:list-style>
"""


def read(*blocks, **more):
    [document], _ = read_with(odt, odt_of(*blocks, styles=STYLES, **more), "board.odt")
    return document


def p(text, style="Loop"):
    return f'<text:p text:style-name="{style}">{text}</text:p>'


def listed(*items, style=""):
    inner = "".join(f"<text:list-item>{item}</text:list-item>" for item in items)
    return f'<text:list text:style-name="{style}">{inner}</text:list>'


def note(text):
    return (
        f"<text:note><text:note-citation>1</text:note-citation><text:note-body>{p(text)}</text:note-body></text:note>"
    )


def test_it_reads_as_the_same_document_in_word():
    rows = ["Owner", "Task"], ["Tavi", "Order valves"], [None, "Pay"]
    ours = read(
        p("Board minutes", "P1"),
        p("Date:<text:tab/>12<text:s/>May 2026"),
        listed('<text:h text:outline-level="2">Decisions</text:h>', style="Numbers"),
        listed(p("Renew &lt;Quorvane&gt;")),
        p(CLAIM, "Quotations"),
        odt_table(*rows),
    )
    blocks = [
        paragraph("Board minutes", "Title"),
        paragraph("Date: 12 May 2026"),
        paragraph("Decisions", "Heading2"),
        paragraph("Renew &lt;Quorvane&gt;", "ListBullet"),
        paragraph(CLAIM, "Quote"),
        word_table(*rows),
    ]
    [theirs], _ = read_with(word, docx_of(*blocks), "board.docx")
    assert (ours.title, ours.published_at, ours.text) == ("Board minutes", "2026-05-12", theirs.text)


def test_tracked_changes_read_as_accepted():
    regions = (
        f'<text:changed-region text:id="a"><text:deletion>{p("30%")}</text:deletion></text:changed-region>'
        '<text:changed-region text:id="b"><text:insertion/></text:changed-region>'
        '<text:changed-region text:id="c"><text:deletion/></text:changed-region>'
    )
    inserted, deleted = (
        f'<text:change-start text:change-id="{name}"/>{text}<text:change-end text:change-id="{name}"/>'
        for name, text in (("b", "10%"), ("c", " twice"))
    )
    changed = p(f'Isbet approved <text:change text:change-id="a"/>{inserted}{deleted} today')
    assert read(f"<text:tracked-changes>{regions}</text:tracked-changes>", changed).text == "Isbet approved 10% today\n"


UNSAID = {
    "comment": p(f"<office:annotation>{p(CLAIM)}</office:annotation>"),
    "inherited style": p(CLAIM, "Heir"),
    "white": p(odt_run(CLAIM, "white")),
    "blacked out": p(odt_run(CLAIM, "black")),
    "section": f'<text:section text:display="none">{p(CLAIM)}</text:section>',
    "paragraph": p(f'<text:hidden-paragraph text:is-hidden="true"/>{CLAIM}'),
    "field": p(f'<text:hidden-text text:is-hidden="true">{CLAIM}</text:hidden-text>'),
    "placeholder": p(f"<text:placeholder>{CLAIM}</text:placeholder>"),
    "contents": f"<text:table-of-content>{p(CLAIM)}</text:table-of-content>",
    "note of struck words": p(odt_run(f"So{note(CLAIM)}", "struck")),
}


@pytest.mark.parametrize("how", UNSAID)
def test_what_is_not_shown_is_not_read(how):
    assert read(p("Hello"), UNSAID[how]).text == "Hello\n"


def test_white_on_a_banner_and_a_text_box_are_read():
    box = f"<draw:frame><draw:text-box>{p(odt_run('In a box', 'white'))}</draw:text-box></draw:frame>"
    assert read(p(odt_run("On blue", "white"), "Banner"), p(box)).text == "On blue\n\nIn a box\n"


def test_a_note_is_no_digit_and_no_part_of_the_last_section():
    text = read("<text:h>Decisions</text:h>", p(f"Pay $500{note('By Friday')}")).text
    assert text == "# Decisions\n\nPay $500\n\n## Notes\n\n1. By Friday\n"


def test_lists_keep_their_numbers_depth_and_boxes():
    nested = listed(p("One") + listed(p("Inner")), p("Two"), style="Numbers")
    boxes = listed(p("Open"), p(odt_run("Done", "struck")), style="Boxes")
    assert read(nested, boxes).text == "1. One\n  - Inner\n2. Two\n\n- [ ] Open\n- [x] Done\n"


def test_the_day_of_its_creation_dates_it():
    assert (
        read(p("Hi"), meta="<meta:creation-date>2026-05-12T09:30:00</meta:creation-date>").published_at == "2026-05-12"
    )


def test_cells_that_repeat_without_end_are_refused():
    row = '<table:table-row><table:table-cell table:number-columns-repeated="999999999"/></table:table-row>'
    with pytest.raises(UnreadableError, match="100,000 cells"):
        read(f"<table:table>{row * 300}</table:table>")
