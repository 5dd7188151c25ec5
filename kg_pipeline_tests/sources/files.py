"""A file's content as its reader takes it, and small PDFs and Word documents to give it."""

import io
import zipfile
from pathlib import Path

from kg_pipeline.extraction.supplied import copies
from kg_pipeline.sources.formats import Source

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


def pdf_of(*pages, info="", trailer=""):
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 792] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Courier >>",
        f"<< {info} >>",
    ]
    for n, page in enumerate(pages):
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> /Contents {6 + 2 * n} 0 R >>"
        )
        objects.append(f"<< /Length {len(page)} >>\nstream\n{page}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for n, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{n} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 4 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + end).encode()


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{content if "<" in content else run(content)}</w:p>'


def docx_of(*blocks, core=""):
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="{name.replace(" ", "")}"><w:name w:val="{name}"/></w:style>'
        for name in ("Title", "Heading 2", "List Bullet")
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("word/document.xml", f"<w:document {space}><w:body>{''.join(blocks)}</w:body></w:document>")
        package.writestr("word/styles.xml", f"<w:styles {space}>{styles}</w:styles>")
        package.writestr("docProps/core.xml", f"<core>{core}</core>")
    return file.getvalue()
