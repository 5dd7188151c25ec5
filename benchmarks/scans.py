"""How many amounts and percentages on generated scans are read right, are marked unreadable, or are wrong yet trusted.

python benchmarks/scans.py [--pages 20] [--seed 1000] [--misses]

It needs Tesseract and the DejaVu fonts. The cuts in `sources/formats/ocr.py` were not chosen on seeds from 1000.
"""

import argparse
import io
import random
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from rapidfuzz import fuzz

from kg_pipeline.sources.formats import pdf
from kg_pipeline.sources.readers import Source
from kg_pipeline.text.numerals import ILLEGIBLE
from kg_pipeline.text.quantities import read_quantities

FONTS = "DejaVuSans.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf", "DejaVuSerifCondensed.ttf", "DejaVuSansCondensed.ttf"
SHORT = "¤¤¤¤¤"
"""As long as a number is, so that a sentence is still found by its length."""
SENTENCES = (
    "The board approved {} for the renewal of the lease.",
    "We agreed to give Quorvane {} on its next order.",
    "Isbet Marlune signed off on {} for travel this spring.",
    "Finance rejected the request for {} from marketing.",
    "A refund of {} was granted to the Velmora account.",
    "It was decided that support may offer {} without asking.",
    "Tavi will pay {} to the agency once the work is done.",
    "Oda Brenlow authorised {} for new laboratory equipment.",
    "After some debate the committee settled on {} as the ceiling.",
    "Legal accepted a penalty of {} under the old contract.",
)
# The resolutions, and the most blur (in pixels at 300 dpi), noise (of 255) and skew (in degrees).
QUALITIES = {"good": ((200, 300), 1, 6, 1), "worn": ((150, 200), 2.2, 16, 2), "bad": ((75, 100, 150), 3.2, 28, 3)}


def figure(chance: random.Random) -> str:
    whole = chance.choice([chance.randrange(10, 10**size) for size in (3, 5, 7)] + [chance.randrange(1, 400) * 250])
    cents, share = chance.randrange(100), chance.randrange(2, 60)
    money = f"${whole:,}", f"${whole:,}.{cents:02}", f"£{whole:,}", f"€{whole:,}", f"EUR {whole:,}", f"{whole:,} USD"
    return chance.choice([*money, f"{share}%", f"{share}.5%"])


def scan(lines: list[str], quality: str, chance: random.Random) -> bytes:
    resolutions, blur, noise, skew = QUALITIES[quality]
    font, dpi = ImageFont.truetype(chance.choice(FONTS), chance.randint(9, 12) * 300 // 72), chance.choice(resolutions)
    page = Image.new("L", (2550, 1500), 235)
    for number, line in enumerate(lines):
        ImageDraw.Draw(page).text((150, 120 + 125 * number), line, font=font, fill=chance.randrange(50))
    page = page.rotate(chance.uniform(-skew, skew), Image.Resampling.BICUBIC, fillcolor=235)
    page = page.filter(ImageFilter.GaussianBlur(chance.uniform(blur / 3, blur)))
    page = page.resize((page.width * dpi // 300, page.height * dpi // 300), Image.Resampling.BOX)
    grain = np.random.default_rng(chance.randrange(2**32)).normal(0, chance.uniform(noise / 3, noise), page.size[::-1])
    page = Image.fromarray((np.asarray(page) + grain).clip(0, 255).astype("uint8"))
    page.save(file := io.BytesIO(), "PDF", resolution=dpi, quality=chance.randrange(40, 90))
    return file.getvalue()


def outcome(written: str, read: str) -> str:
    meant, found = read_quantities(written), read_quantities(read)
    if ("percent" if meant.amount is None else "amount") in found.unreadable:
        return "unreadable"
    if found.amount is None and found.percent is None:
        return "missed"
    return "right" if found[:3] == meant[:3] else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=20, help="of each quality")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--misses", action="store_true")
    given = parser.parse_args()
    for quality in QUALITIES:
        counts, began = Counter[str](), time.perf_counter()
        for seed in range(given.seed, given.seed + given.pages):
            chance = random.Random(f"{quality} {seed}")
            lines = [one.format(figure(chance)) for one in chance.sample(SENTENCES, len(SENTENCES))]
            source = Source("scan.pdf", "pdf", Path(), scan(lines, quality, chance), [], [], [])
            text = "".join(document.text for _, document in pdf.read(source)).replace(ILLEGIBLE, SHORT)
            for line in lines:
                near = fuzz.partial_ratio_alignment(line, text, score_cutoff=60)
                read = text[near.dest_start : near.dest_end + 5].replace(SHORT, ILLEGIBLE) if near else ""
                kind = outcome(line, read) if text else "page skipped"
                counts[kind] += 1
                if given.misses and kind in ("wrong", "missed"):
                    print(f"  {kind}: {line!r} as {read!r}")
        print(quality, dict(counts.most_common()), f"{(time.perf_counter() - began) / given.pages:.1f} s a page")


if __name__ == "__main__":
    main()
