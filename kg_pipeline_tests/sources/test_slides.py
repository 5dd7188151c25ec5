import pytest
from pptx.dml.color import RGBColor
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI
from pptx.util import Inches

from kg_pipeline.sources.formats import slides
from kg_pipeline_tests.sources.files import pptx_of, read_with, slide_table

CLAIM = "I approve $40,000."
TITLE, LIST, COMPARISON, BLANK = 0, 1, 4, 6


def read(*given):
    [document], _ = read_with(slides, pptx_of(*given), "board.pptx")
    return document


def box(text, left=1, top=1, width=2, change=None):
    def add(slide):
        shape = slide.shapes.add_textbox(Inches(left), Inches(top), Inches(width), Inches(0.5))
        shape.text_frame.text = text
        if change:
            change(shape)

    return add


def notes(text):
    return lambda slide: setattr(slide.notes_slide.notes_text_frame, "text", text)


def hide(slide):
    slide.element.set("show", "0")


def whiten(shape):
    shape.text_frame.paragraphs[0].runs[0].font.color.rgb = RGBColor(255, 255, 255)


def words(document):
    return [line for line in document.text.splitlines()[1:] if line]


def test_each_slide_is_a_page_with_its_title_text_and_notes():
    def indent(slide):
        slide.placeholders[1].text_frame.paragraphs[1].level = 1

    deck = pptx_of(
        (TITLE, "Board\vmeeting", "12 May 2026"),
        (LIST, "Backup", CLAIM, hide, notes(CLAIM)),
        (LIST, "Decisions", "Renew <Quorvane>\nFor a year", indent, notes("Smile")),
        (BLANK, box("Thanks")),
    )
    [document], source = read_with(slides, deck, "board.pptx")
    assert (document.title, document.published_at) == ("Board meeting", "2026-05-12")
    assert [
        document.text[start:end] for start, end in zip(document.pages, [*document.pages[1:], None], strict=True)
    ] == [
        "# Board meeting\n\n12 May 2026\n\n",
        "",
        "## Decisions\n\n- Renew <Quorvane>\n  - For a year\n\n## Notes\n\nSmile\n\n",
        "## Slide 4\n\nThanks\n",
    ]
    assert source.skipped == [("board.pptx (slide 2)", "a hidden slide")]


def test_a_list_stays_under_its_own_label():
    document = read((COMPARISON, "Requests", "Approved", "Laptops\nDesks", "Rejected", "Boats\nCars"))
    assert words(document) == ["Approved", "- Laptops", "- Desks", "Rejected", "- Boats", "- Cars"]


def test_columns_go_on_between_shapes_that_span_them():
    boxes = box("f", 1, 5, 7), box("e", 5, 3), box("c", 1, 3), box("d", 5, 2), box("b", 1, 2), box("a", 1, 1, 7)
    assert words(read((BLANK, *boxes))) == [*"abcdef"]


def test_labels_down_the_side_keep_their_values():
    boxes = box("Amount:"), box("Approved by:", 1, 2), box("$500", 4), box("Isbet", 4, 2)
    assert words(read((BLANK, *boxes))) == ["Amount:", "$500", "Approved by:", "Isbet"]


def test_a_group_is_read_where_it_was_moved_to():
    def group(slide):
        shape = slide.shapes.add_group_shape()
        box("Second", 1, -9)(shape)
        shape.top = Inches(3)

    assert words(read((BLANK, group, box("First"), box("Third", 1, 5)))) == ["First", "Second", "Third"]


UNSAID = {
    "beside the slide": box(CLAIM, 20),
    "hidden shape": box(CLAIM, change=lambda shape: shape.element.find("*/{*}cNvPr").set("hidden", "1")),
    "white": box(CLAIM, change=whiten),
    "no ink": box(CLAIM, change=lambda shape: shape.text_frame.paragraphs[0].runs[0].font.fill.background()),
}


@pytest.mark.parametrize("how", UNSAID)
def test_what_is_not_shown_is_not_read(how):
    assert words(read((BLANK, box("Hello", 1, 4), UNSAID[how]))) == ["Hello"]


def darken(slide):
    slide.background.fill.solid()
    slide.background.fill.fore_color.rgb = RGBColor(0, 0, 80)


@pytest.mark.parametrize("behind", [darken, lambda slide: slide.shapes.add_shape(1, 0, 0, Inches(5), Inches(5))])
def test_white_on_a_colour_is_read(behind):
    assert words(read((BLANK, behind, box("Hello", change=whiten)))) == ["Hello"]


def test_smartart_is_read():
    def diagram(slide):
        slide_table(["a"])(slide)
        points = b"<data xmlns='d'><pt><t><p><r><t>Renew Quorvane</t></r></p></t></pt></data>"
        part = Part(PackURI("/ppt/diagrams/data1.xml"), "application/xml", slide.part.package, points)
        table = slide.element.find(".//{*}tbl")
        table.clear()
        table.tag = "{d}relIds"
        table.set("{r}dm", slide.part.relate_to(part, "diagramData"))

    assert words(read((BLANK, diagram))) == ["Renew Quorvane"]
