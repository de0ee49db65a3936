"""The copies as a table, and as a script for `tx -i`."""

import linecache

from ._copies import Site
from ._replay import Finding, Move

NO_COPIES = "No copy changed a layout, a dtype or a device."


def _size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def _copies(count: int, size: int) -> str:
    return f"{count:,} {'copy' if count == 1 else 'copies'}, {_size(size)}"


def _headline(findings: list[Finding]) -> str:
    groups = [finding.group for finding in findings]
    return _copies(sum(group.count for group in groups), sum(group.bytes for group in groups))


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _source(site: Site) -> str:
    return linecache.getline(site.file, site.line).strip()


def table(findings: list[Finding]) -> str:
    if not findings:
        return NO_COPIES
    rows = [("bytes", "count", "op", "line", "")]
    for finding in findings:
        group, site = finding.group, finding.group.largest.site
        rows.append((_size(group.bytes), f"{group.count:,}", site.op, str(site), _source(site)))
    a, b, c, d = (max(len(row[column]) for row in rows) for column in range(4))
    titles, *cells = (f"{size:>{a}}  {count:>{b}}  {op:{c}}  {at:{d}}  {code}" for size, count, op, at, code in rows)
    lines = [_headline(findings), titles]
    for row, finding in zip(cells, findings, strict=True):
        lines += [row, " " * (a + b + 4) + finding.reason]
    return "\n".join(_printable(line.rstrip()) for line in lines)


def script(findings: list[Finding]) -> str:
    """Comments are the slides of `tx -i`, so each copy gets one."""
    blocks = []
    for finding in findings:
        group, site, replay = finding.group, finding.group.largest.site, finding.replay
        slide = [f"{site}, {site.op}: {_copies(group.count, group.bytes)}", f"  {_source(site)}", "", finding.reason]
        if isinstance(replay, Move):
            slide += ["", "One element and a simulated device stand in, since nothing moves on meta."]
        lines = [f"# {_printable(line)}".rstrip() for line in slide]
        blocks.append("\n".join([*lines, *replay.bindings(), replay.source + replay.code] if replay else lines))
    return "\n\n".join(blocks or [f"# {NO_COPIES}"]) + "\n"
