"""Rebuild the manual's tables and figures of results, and the default calibration, from the runs tables here."""

import re
from pathlib import Path

from results import families, headline, ladder, scaled, study

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"<!-- ([\w-]+) -->.*?<!-- end -->", re.DOTALL)


def main() -> None:
    rungs, grids = ladder.read(ROOT), families.read(ROOT)
    tables = study.rebuild(ROOT) | scaled.rebuild(ROOT) | ladder.rebuild(rungs) | families.rebuild(ROOT, grids, rungs)
    headline.draw(ROOT, rungs, grids)
    for name in ("results", "paper", "calibration"):
        page = ROOT / f"docs/{name}.md"
        page.write_text(BLOCK.sub(lambda at: f"<!-- {at[1]} -->\n\n{tables[at[1]]}\n\n<!-- end -->", page.read_text()))


if __name__ == "__main__":
    main()
