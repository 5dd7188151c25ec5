"""A file's content as its reader takes it, and small PDFs and office files to give it."""

import io
import zipfile
from itertools import pairwise
from pathlib import Path

import openpyxl
import pptx

from kg_pipeline.extract.structure import copies
from kg_pipeline.sources.readers import Source

PICTURE = "q 600 0 0 780 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


def read_with(reader, content, name):
    """The documents, and the source with its notices."""
    source = Source(name, "test", Path(name), content.encode() if isinstance(content, str) else content, [], [], [])
    return [document for _, document in reader.read(source)], source


def stated(*documents):
    """Mentions by name, and relations as (method, source, type, target), where None is the document."""
    mentions, relations = {}, set()
    for _, method, _, run in (copy for document in documents for copy in copies(document)):
        found = run()
        names = {None: None} | {n: one.name for n, one in enumerate(found.mentions)}
        mentions = {one.name: one for one in found.mentions} | mentions
        relations |= {(method, names[one.src], one.type, names[one.tgt]) for one in found.relations}
    return mentions, relations


def printed(*lines, top=700, size=10):
    return " ".join(
        f"BT /F {size} Tf 72 {top - n * size * 1.2} Td ({line}) Tj ET" for n, line in enumerate(lines) if line
    )


def printed_runs(*runs, top=700, left=72):
    """One line of (text, mark) pairs, where a mark is None, "struck", "hidden" or "raised"."""
    drawn = []
    for text, mark in runs:
        size, rise = (6, 4) if mark == "raised" else (10, 0)
        right = left + 0.6 * size * len(text)
        escaped = text.replace("(", "\\(").replace(")", "\\)")
        drawn.append(f"BT /F {size} Tf {3 if mark == 'hidden' else 0} Tr {left} {top + rise} Td ({escaped}) Tj ET")
        if mark == "struck":
            drawn.append(f"{left} {top + 2.5} {right - left} 0.6 re f")
        left = right
    return f"q {' '.join(drawn)} Q"


def printed_table(*rows, top=700, width=150):
    """A ruled table. None stands for a cell that the one above it spans."""
    drawn = []
    for y, row in enumerate(rows):
        for x, text in enumerate(row):
            if text is not None:
                height = 20 * next(
                    (n for n, later in enumerate(rows[y + 1 :], 1) if later[x] is not None), len(rows) - y
                )
                left, upper = 72 + x * width, top - 20 * y
                drawn.append(f"{left} {upper - height} {width} {height} re S")
                drawn.append(printed_runs((text, None), top=upper - height / 2 - 3, left=left + 4))
    return " ".join(drawn)


def widget(entries, left=200, top=700, width=150):
    """A form's field, for `annotations`, on the line that is printed at `top`."""
    return f"/Subtype /Widget /Rect [{left} {top - 3} {left + width} {top + 9}] {entries}"


def printed_box(is_ticked, left=56, top=700, name="Box"):
    """A check box before the line that is printed at `top`."""
    state = "/Yes" if is_ticked else "/Off"
    return widget(f"/FT /Btn /T ({name}) /V {state} /AS {state} /AP << /N << /Yes 4 0 R >> >>", left, top, 12)


def pdf_of(*pages, info="", trailer="", annotations=(), catalog="", resources="", page_entries="", more=()):
    """`annotations` are on the first page. The objects in `more` are numbered from 5."""
    first = 5 + len(more) + len(annotations)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    marks = {f"{n} 0 R": one for n, one in enumerate(annotations, 5 + len(more))}
    if fields := [reference for reference, one in marks.items() if "/Widget" in one and "/Parent" not in one]:
        catalog += f" /AcroForm << /Fields [{' '.join(fields)}] >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 792] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Courier >>",
        f"<< {info} >>",
        *more,
        *(f"<< /Type /Annot {one} >>" for one in annotations),
    ]
    for n, page in enumerate(pages):
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> {resources} >> {page_entries} "
            f"/Annots [{'' if n else ' '.join(marks)}] /Contents {first + 2 * n + 1} 0 R >>"
        )
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for n, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{n} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 4 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + end).encode()


def run(text, mark=None):
    """`mark` is None, "struck", "hidden", "raised", or a run's properties as XML."""
    marks = {"struck": "<w:dstrike/>", "hidden": "<w:vanish/>", "raised": '<w:vertAlign w:val="superscript"/>'}
    return f'<w:r><w:rPr>{marks.get(mark, mark or "")}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, style="Normal"):
    """The styles are Title, Heading2, ListBullet and Quote."""
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{content if "<" in content else run(content)}</w:p>'


def word_table(*rows):
    """None stands for a cell that the one above it spans."""

    def cell(text):
        merge = "<w:vMerge/>" if text is None else '<w:vMerge w:val="restart"/>'
        return f"<w:tc><w:tcPr>{merge}</w:tcPr>{paragraph(text or '')}</w:tc>"

    return "<w:tbl>" + "".join(f"<w:tr>{''.join(map(cell, row))}</w:tr>" for row in rows) + "</w:tbl>"


def word_box(is_ticked):
    """A check box, to stand before a paragraph's runs."""
    state = f'<w14:checkbox><w14:checked w14:val="{int(is_ticked)}"/></w14:checkbox>'
    return f"<w:sdt><w:sdtPr>{state}</w:sdtPr><w:sdtContent>{run('☒' if is_ticked else '☐')}</w:sdtContent></w:sdt>"


def docx_parts(*blocks, core="", styles="", **more):
    """`more` gives the content of other parts, such as `footnotes`."""
    spaces = (
        'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        'xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml"'
    )
    styles += "".join(
        f'<w:style w:type="paragraph" w:styleId="{name.replace(" ", "")}"><w:name w:val="{name}"/></w:style>'
        for name in ("Title", "Heading 2", "List Bullet", "Quote")
    )
    parts = {"document": f"<w:body>{''.join(blocks)}</w:body>", "styles": styles, **more}
    named = {f"word/{name}.xml": f"<w:{name} {spaces}>{xml}</w:{name}>" for name, xml in parts.items()}
    return named | {"docProps/core.xml": f"<core>{core}</core>"}


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in parts.items():
            package.writestr(name, content)
    return file.getvalue()


def docx_of(*blocks, **more):
    return zipped(docx_parts(*blocks, **more))


def xlsx_of(*rows, change=None, **sheets):
    """`rows` go on a first sheet, which `change` may then format. Other sheets are given by name."""
    book = openpyxl.Workbook()
    for sheet, listed in [(book.active, rows), *((book.create_sheet(name), one) for name, one in sheets.items())]:
        for row in listed:
            sheet.append(row)
    if change:
        change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        return {name: package.read(name) for name in package.namelist()}


def pptx_of(*slides):
    """A slide is its layout's number, the texts of its placeholders, and functions that add to it."""
    deck = pptx.Presentation()
    for layout, *contents in slides:
        slide = deck.slides.add_slide(deck.slide_layouts[layout])
        for placeholder, text in zip(slide.placeholders, (one for one in contents if not callable(one)), strict=False):
            placeholder.text = text
        for add in filter(callable, contents):
            add(slide)
    deck.save(file := io.BytesIO())
    return file.getvalue()


def slide_runs(*runs):
    def add(slide):
        paragraph = slide.shapes.add_textbox(0, 0, 9999, 9999).text_frame.paragraphs[0]
        for text, mark in runs:
            (run := paragraph.add_run()).text = text
            look = {"struck": {"strike": "sngStrike"}, "raised": {"baseline": "30000"}, "hidden": {"sz": "100"}}
            run.font._element.attrib.update(look.get(mark, {}))

    return add


def _spans(rows):
    """The column, the first row and the last of each cell that spans the Nones below it."""
    for x, column in enumerate(zip(*rows, strict=True)):
        starts = [y for y, cell in enumerate(column) if cell is not None]
        yield from ((x, top, end - 1) for top, end in pairwise([*starts, len(rows)]) if end > top + 1)


def slide_table(*rows):
    def add(slide):
        table = slide.shapes.add_table(len(rows), len(rows[0]), 0, 0, 9999, 9999).table
        for cell, text in zip(table.iter_cells(), (text for row in rows for text in row), strict=True):
            cell.text = text or ""
        for x, top, bottom in _spans(rows):
            table.cell(top, x).merge(table.cell(bottom, x))

    return add


def odt_table(*rows):
    heights = {(x, top): bottom - top + 1 for x, top, bottom in _spans(rows)}

    def cell(x, y, text):
        span = f'table:number-rows-spanned="{heights.get((x, y), 1)}"'
        return f"<table:table-cell {span}><text:p>{text}</text:p></table:table-cell>"

    lines = (
        "".join("<table:covered-table-cell/>" if text is None else cell(x, y, text) for x, text in enumerate(row))
        for y, row in enumerate(rows)
    )
    return f"<table:table>{''.join(f'<table:table-row>{line}</table:table-row>' for line in lines)}</table:table>"


def odt_run(text, mark=None):
    return f'<text:span text:style-name="{mark}">{text}</text:span>' if mark else text


def odt_of(*blocks, styles="", meta="", manifest=""):
    """The styles of text are "struck", "hidden", "raised", "white" and "black", a highlight."""
    names = {name: name for name in ("office", "text", "table", "style", "meta", "form", "manifest")}
    names |= {"draw": "drawing", "fo": "xsl-fo-compatible"}
    spaces = " ".join(
        f'xmlns:{short}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for short, name in names.items()
    )
    looks = {
        "struck": 'style:text-line-through-style="solid"',
        "hidden": 'text:display="none"',
        "raised": 'style:text-position="super 58%"',
        "white": 'fo:color="#ffffff"',
        "black": 'fo:background-color="#000000"',
    }
    styles += "".join(
        f'<style:style style:family="text" style:name="{name}"><style:text-properties {look}/></style:style>'
        for name, look in looks.items()
    )
    parts = {
        "content": f"<office:body><office:text>{''.join(blocks)}</office:text></office:body>",
        "styles": f"<office:styles>{styles}</office:styles>",
        "meta": f"<office:meta>{meta}</office:meta>",
    }
    named = {
        f"{name}.xml": f"<office:document-{name} {spaces}>{xml}</office:document-{name}>" for name, xml in parts.items()
    }
    listed = {"META-INF/manifest.xml": f"<manifest:manifest {spaces}>{manifest}</manifest:manifest>"}
    return zipped({"mimetype": "application/vnd.oasis.opendocument.text"} | named | listed)
