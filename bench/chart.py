"""Draws the README's chart, docs/speed.svg, from the tables in docs/performance.md."""

from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROWS = [
    "GET",
    "SET",
    "SET with a TTL",
    "INCR",
    "SET NX PX, DEL",
    "HSET, HGET, 10 elements",
    "ZADD, ZRANK, 100,000 elements",
    "EVALSHA of a counter",
    "GET, SET, no pipelining",
]
SERIES = {"shmdis": "#1f6feb", "Redis 8.8": "#d1495b", "Valkey 9.1": "#8b949e"}
WIDTH, LEFT, TOP, LONGEST_BAR, BAR, ROW = 760, 245, 60, 460, 11, 44


def read_figures() -> dict[str, list[float]]:
    section = (DOCS / "performance.md").read_text().split("## Through a socket")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines()]
    return {name: [float(cell.replace(",", "")) for cell in cells[:3]] for name, *cells in rows if name in ROWS}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def main() -> None:
    figures = read_figures()
    scale = LONGEST_BAR / max(max(row) for row in figures.values())
    shapes = [text(LEFT, 22, "Million replies per second of server CPU time", 'font-weight="bold"')]
    for index, (name, colour) in enumerate(SERIES.items()):
        shapes += [bar(LEFT + 110 * index, 34, 14, colour), text(LEFT + 110 * index + 20, 44, name)]
    for row, name in enumerate(ROWS):
        shapes.append(text(LEFT - 10, TOP + ROW * row + 2 * BAR - 1, name, 'text-anchor="end"'))
        for index, (figure, colour) in enumerate(zip(figures[name], SERIES.values())):
            y = TOP + ROW * row + BAR * index
            shapes.append(bar(LEFT, y, figure * scale, colour))
            shapes.append(text(LEFT + figure * scale + 5, y + BAR - 2, f"{figure / 1000:.2f}", 'font-size="10"'))
    size = f'width="{WIDTH}" height="{TOP + ROW * len(ROWS)}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    (DOCS / "speed.svg").write_text("\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
