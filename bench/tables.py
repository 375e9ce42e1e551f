"""The default design on small tables, beside class means and standardised 1-NN.

It takes each CSV file in the folder `tables` of SPIKEWRIGHT_DATA. A fixed sixth of each is the
test set, and the seed changes the order of training.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

import spikewright
from spikewright.progress import quietly
from spikewright.report.tables import Spread, Table

SEEDS = 5


def score(table: Path) -> list[Spread]:
    """Percent right: ours, of class means, and of the nearest neighbour."""
    runs = []
    for seed in range(SEEDS):
        design = spikewright.load_design(None, {"data.source": table, "seed": seed})
        with tempfile.TemporaryDirectory() as folder, quietly():
            runs.append(spikewright.Flow(design, folder).train())
    baselines = [Spread(100 * each["accuracy"]) for each in runs[0]["baselines"].values()]
    return [Spread.of([100 * run["accuracy"] for run in runs]), *baselines]


def main() -> None:
    """Print each table's accuracies, and their mean."""
    tables = sorted(Path(os.environ.get("SPIKEWRIGHT_DATA", "."), "tables").glob("*.csv"))
    if not tables:
        print("Skipped: SPIKEWRIGHT_DATA has no folder `tables` of CSV files.", file=sys.stderr)
        return
    scores = {table.stem: score(table) for table in tables}
    columns = zip(*scores.values(), strict=True)
    scores["Mean"] = [Spread(statistics.fmean(each.mean for each in own)) for own in columns]
    rows = [[name, *own] for name, own in scores.items()]
    print(Table("", "Accuracy (%)", ["Table", "Selective", "Class means", "1-NN"], rows).as_text())


if __name__ == "__main__":
    main()
