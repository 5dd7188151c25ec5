"""How much a PDF's streams unpack to, told before PDFium unpacks them with no limit."""

import re
import zlib
from contextlib import suppress

from kg_pipeline.schema import limits

_STREAM = re.compile(rb"stream(?<!endstream)\r?\n")
_NEVER_UNPACKED = re.compile(rb"/Subtype\s*/Image|/EmbeddedFile")
_STEP = 4096


def has_huge_stream(content: bytes) -> bool:
    """Of those that are deflated and no more, as nearly all are."""
    at = 0
    while stream := _STREAM.search(content, at):
        described = content[max(at, stream.start() - 2000) : stream.start()].rpartition(b" obj")[2]
        at, size, inflater = stream.end(), 0, zlib.decompressobj()
        if _NEVER_UNPACKED.search(described):
            continue
        with suppress(zlib.error):
            while not inflater.eof and (piece := content[at : at + _STEP]):
                size += len(inflater.decompress(piece))
                at += len(piece) - len(inflater.unused_data)
                if size > limits.LARGEST_PDF_STREAM:
                    return True
    return False
