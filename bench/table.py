"""Tables, and their places in docs/results.md."""

import re
from pathlib import Path

import numpy as np

Table = list[list[str]]
PAGE = Path(__file__).parents[1] / "docs/results.md"


def percent(shares) -> str:
    return f"{100 * np.mean(shares):.1f}%"


def publish(name: str, table: Table) -> None:
    """Replaces what lies between <!-- name --> and <!-- end -->."""
    head, *rows = table
    text = "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))
    print(text, flush=True)
    place = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(place.sub(lambda _: text, PAGE.read_text(), count=1))
