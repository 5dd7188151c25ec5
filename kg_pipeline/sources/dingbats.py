"""The check boxes of the Wingdings fonts, which Word and its PDFs store under the codes of letters."""

import re

_BOXES = {
    "wingdings": {**dict.fromkeys([0x6F, 0x70, 0x71, 0x72, 0xA8], "☐"), 0x78: "☒", 0xFD: "☒", 0xFE: "☑"},
    "wingdings2": {0x2A: "☐", 0xA3: "☐", 0x51: "☒", 0x52: "☑", 0x53: "☒", 0x54: "☒"},
}
BOXES = ("☐", "☑", "☒")


def with_boxes(text: str, font: str, *, is_bullet: bool = False) -> str:
    """The text with a box for each code that this font draws as one. A symbol font's codes may start at U+F000."""
    name = re.search(r"wingdings\d?", font.casefold().replace(" ", ""))
    boxes = _BOXES.get(name[0], {}) if name else {}
    if is_bullet and 0x71 in boxes:
        # The shadowed squares are stock bullets, and make no checklist.
        boxes = boxes | {0x71: "•", 0x72: "•"}
    return text.translate(boxes | {0xF000 + code: box for code, box in boxes.items()})
