"""How often --skip-warmup cuts a live run where the program's own warm-up function ends."""

import argparse
import json
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from alike import ROOT, output_of

MOST_MISPLACED = 0.05


def time_by_function(hotfeed: Path, run: Path, *options: str) -> Counter[str]:
    rows = json.loads(output_of(hotfeed, "report", "--json", *options, run))["rows"]
    return Counter({row["function"]: row["self"]["weight"] for row in rows})


def misplaced_share(hotfeed: Path, run: Path) -> float:
    """The warm-up that was kept and the steady work that was dropped, out of the whole run."""
    whole, kept = time_by_function(hotfeed, run), time_by_function(hotfeed, run, "--skip-warmup")
    return (kept["warm_up"] + whole["serve"] - kept["serve"]) / whole.total()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", type=Path, default=ROOT / "build" / "hotfeed")
    parser.add_argument("--source", default="auto", help="as for hotfeed record")
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--keep", type=Path, help="a folder to leave the recordings in; those already there are reused")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        program = folder.resolve() / "warm_up"
        if not program.exists():
            output_of("clang-19", "-O2", "-g", "-o", program, ROOT / "tests" / "programs" / "warm_up.c")
        runs = [folder / f"{number}.data" for number in range(options.tries)]
        for run in runs:
            if not run.exists():
                output_of(options.hotfeed, "record", "--source", options.source, "-o", run, "--", program)
        shares = [misplaced_share(options.hotfeed, run) for run in runs]
    right = sum(share <= MOST_MISPLACED for share in shares)
    print(f"right in {right} of {len(shares)}; misplaced: median {statistics.median(shares):.1%}, most {max(shares):.1%}")
    return 0 if right >= 0.95 * len(shares) else 1


if __name__ == "__main__":
    sys.exit(main())
