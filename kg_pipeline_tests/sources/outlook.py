"""Small Outlook mails, in a compound file of version 4 that has one sector of each table."""

import struct
from datetime import UTC, datetime

SECTOR, SMALL, END, NONE = 4096, 64, 0xFFFFFFFE, 0xFFFFFFFF


def storage(properties, header=8):
    """By their numbers. A dict is an embedded mail, and a tuple holds a text of eight bits."""
    entries, fixed = {}, bytes(header)
    for key, value in properties.items():
        if isinstance(value, datetime):
            ticks = int((value - datetime(1601, 1, 1, tzinfo=UTC)).total_seconds()) * 10**7
            fixed += struct.pack("<HH4xQ", 0x40, key, ticks)
        elif isinstance(value, int):
            fixed += struct.pack("<HH4xQ", 0x03, key, value)
        elif value is not None:
            kind = {str: 0x1F, tuple: 0x1E, bytes: 0x102, dict: 0x0D}[type(value)]
            content = value.encode("utf-16-le") if kind == 0x1F else value[0] if kind == 0x1E else value
            entries[f"__substg1.0_{key:04X}{kind:04X}"] = content
    return entries | {"__properties_version1.0": fixed}


def message(properties, recipients=(), attachments=(), header=32):
    entries = storage({0x001A: "IPM.Note"} | properties, header)
    for name, some in (("recip", recipients), ("attach", attachments)):
        entries |= {f"__{name}_version1.0_#{n:08X}": storage(one) for n, one in enumerate(some)}
    return entries


def compound_file(root):
    """Every stream is shorter than a sector, and so lies among the small ones."""
    directory, small, small_table = [], bytearray(), []

    def add(name, content):
        directory.append(entry := {"name": name, "kind": 1, "right": NONE, "child": NONE, "start": END, "size": 0})
        number, link = len(directory) - 1, (entry, "child")
        if isinstance(content, dict):
            for inner in sorted(content, key=lambda one: (len(one), one.upper())):
                link[0][link[1]] = added = add(inner, content[inner])
                link = directory[added], "right"
        else:
            start, count = len(small_table), -(-len(content) // SMALL)
            entry |= {"kind": 2, "start": start if count else END, "size": len(content)}
            small_table.extend(_chain(start, count))
            small.extend(content.ljust(count * SMALL, b"\0"))
        return number

    add("Root Entry", root)
    listed, held = -(-len(directory) * 128 // SECTOR), -(-len(small) // SECTOR)
    directory[0] |= {"kind": 5, "start": 2 + listed, "size": len(small)}
    entries = b"".join(
        struct.pack("<64sHBB", one["name"].encode("utf-16-le"), 2 * len(one["name"]) + 2, one["kind"], 1)
        + struct.pack("<III36xIQ", NONE, one["right"], one["child"], one["start"], one["size"])
        for one in directory
    )
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 4, 0xFFFE, 12, 6)
    header += struct.pack("<10I", listed, 1, 2, 0, SECTOR, 1, 1, END, 0, 0).ljust(512 - len(header), b"\xff")
    table = [0xFFFFFFFD, END, *_chain(2, listed), *_chain(2 + listed, held)]
    tables = (struct.pack(f"<{len(one)}I", *one).ljust(SECTOR, b"\xff") for one in (table, small_table))
    return b"".join(one + bytes(-len(one) % SECTOR) for one in (header, *tables, entries, bytes(small)))


def _chain(start, count):
    return [*range(start + 1, start + count), END][:count]
