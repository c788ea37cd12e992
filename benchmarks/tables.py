"""The CPU time of sheets and tables for 2,000 slides, against pandas on the same rows.

python benchmarks/tables.py
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from napari_hueseg.io.sheets import SlideFile, match, read_sheet, rows_of
from napari_hueseg.study.tables import Tables, csv_files

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from snapshots import bone, slide, study

SLIDES = 2000


def seconds(work: Callable[[], object]) -> float:
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    rng = random.Random(0)
    sheet = [{"animal": f"m{i // 4}", "group": f"g{i // 4 % 4}"} for i in range(SLIDES)]
    slides = [
        slide(f"s{i}", bone(rng.uniform(5, 40), 2, rng.uniform(5, 20), rng.uniform(2, 20)), **row)
        for i, row in enumerate(sheet)
    ]
    made, files = study(*slides, control="g0"), [SlideFile(s.name, str(s.path)) for s in slides]
    frame = pd.DataFrame(Tables(made).rows("slide"))

    def with_pandas() -> None:
        animals = frame.groupby(["group", "animal"]).mean(numeric_only=True)
        for table in (frame, animals, animals.groupby("group").agg(["mean", "std", "count"])):
            table.to_csv()

    with tempfile.TemporaryDirectory() as folder:
        frame[["image", "animal", "group"]].to_csv(file := Path(folder, "sheet.csv"), index=False)
        rows, _ = rows_of(read_sheet(file, files))
        print(f"Read a sheet: {seconds(lambda: rows_of(read_sheet(file, files))):.3f} s")
    print(f"Match its rows: {seconds(lambda: match(rows, files)):.3f} s")
    for by in ("slide", "group"):
        print(f"Rows by {by}: {seconds(lambda by=by: Tables(made).rows(by)):.3f} s")
    ours, peer = seconds(lambda: csv_files(made)), seconds(with_pandas)
    print(f"All CSV files: {ours:.3f} s, {ours / peer:.1f} times pandas given the indices")


if __name__ == "__main__":
    main()
