"""Draws the race's speed-ups."""

import math
from html import escape

LEFT, WIDTH, TOP, ROW = 250, 420, 40, 26
TICKS = [1, 2, 5, 10, 20, 50, 100, 200]


def chart(bars: list[tuple[str, float, int]]) -> str:
    """Each bar has a label, a ratio and its target."""

    def x(ratio: float) -> float:
        return LEFT + WIDTH * math.log(min(max(ratio, 1), TICKS[-1])) / math.log(TICKS[-1])

    def text(left: float, top: float, anchor: str, words: str) -> str:
        return f'<text x="{left:.0f}" y="{top:.0f}" text-anchor="{anchor}">{escape(words)}</text>'

    bottom = TOP + ROW * len(bars)
    parts = [text(12, 24, "start", "Times as fast as the peer, on one core. A black mark is the target.")]
    for tick in TICKS:
        parts.append(f'<path d="M{x(tick):.0f} {TOP}V{bottom}" stroke="#ddd"/>')
        parts.append(text(x(tick), bottom + 18, "middle", f"{tick}×"))
    for row, (label, ratio, target) in enumerate(bars):
        top = TOP + ROW * row
        parts += [
            text(LEFT - 10, top + 18, "end", label),
            f'<rect x="{LEFT}" y="{top + 5}" width="{x(ratio) - LEFT:.0f}" height="16" fill="#5b9bd5"/>',
            f'<path d="M{x(target):.0f} {top + 2}v22" stroke="#000" stroke-width="2"/>',
            text(x(max(ratio, target)) + 6, top + 18, "start", f"{ratio:.1f}"),
        ]
    size = f'width="{LEFT + WIDTH + 50}" height="{bottom + 30}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
