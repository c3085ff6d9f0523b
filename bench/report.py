"""Prints Markdown tables, and knows which of their rows were asked for."""

import statistics
from collections.abc import Sequence


def medians(rounds: list[list[float]]) -> list[float]:
    """Of each contender, which has one place in every round."""
    return [statistics.median(figures) for figures in zip(*rounds)]


def rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


class Report:
    def __init__(self, word: str) -> None:
        self._word = word.lower()
        self._head = ""
        self.row_count = 0

    def wants(self, name: str) -> bool:
        return self._word in name.lower()

    def begin(self, title: str, *columns: str) -> None:
        """The head is printed with the first row, if there is one."""
        self._head = f"\n| {' | '.join((title, *columns))} |\n|---|{'--:|' * len(columns)}\n"

    def add(self, name: str, *cells: str) -> None:
        print(f"{self._head}| {' | '.join((name, *cells))} |", flush=True)
        self._head = ""
        self.row_count += 1

    def begin_comparison(self, title: str) -> None:
        self.begin(title, "shmdis", "Redis", "Valkey", "against the better")

    def add_comparison(self, name: str, figures: Sequence[float], lower_is_better: bool = False) -> None:
        """The first figure is ours, and is compared with the best of the others."""
        ours, *peers = figures
        ratio = min(peers) / ours if lower_is_better else ours / max(peers)
        self.add(name, *map(rounded, figures), f"{ratio:.2f}x")
