"""Print the kill rate of mutmut's last run, and fail if it is too low."""

import json
import sys

from tests.harness.programs import ROOT

LEAST = 0.9

counts = json.loads((ROOT / "mutants/mutmut-cicd-stats.json").read_text())
killed, total = counts["killed"] + counts["timeout"], counts["total"]
print(
    f"Killed {killed:,} of {total:,} mutants: {killed / total:.1%}. `mutmut browse` shows the rest."
)
sys.exit(killed < LEAST * total)
