"""How well the verdict on enough samples matches real halves, and whether following its advice gives enough.

Shorter recordings are made by dropping samples by lot, which keeps the mix of phases.
"""

import argparse
import json
import random
import struct
import sys
import tempfile
from pathlib import Path

from alike import ROOT, output_of

SAMPLE, READ, DATA_SECTION_AT = 9, 8, 40
SHARES = [1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32]


def thin(recording: Path, share: float, lots: random.Random, thinned: Path) -> Path:
    """A dropped sample becomes a record that readers pass over."""
    data = bytearray(recording.read_bytes())
    start, size = struct.unpack_from("<QQ", data, DATA_SECTION_AT)
    at = start
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        if kind == SAMPLE and lots.random() >= share:
            struct.pack_into("<I", data, at, READ)
        at += length
    thinned.write_bytes(data)
    return thinned


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotfeed", type=Path, default=ROOT / "build" / "hotfeed")
    parser.add_argument("--halves", type=Path, required=True, help="a build of 83ae8ad, which deals samples to halves")
    parser.add_argument("recordings", type=Path, nargs="+")
    options = parser.parse_args()
    lots, errors, alike, followed = random.Random(0), [], 0, []
    with tempfile.TemporaryDirectory() as folder:
        for recording in options.recordings:
            for share in SHARES:
                short = thin(recording, share, lots, Path(folder) / "perf.data")
                found, real = (
                    json.loads(output_of(build, "inspect", "--json", short))["sufficiency"]
                    for build in (options.hotfeed, options.halves)
                )
                if found["samples"] < 50:
                    break
                errors.append(abs(found["agreement"] - real["agreement"]))
                alike += found["enough"] == real["enough"]
                line = f"{recording.name:24} {found['samples']:6} samples: {found['agreement']:.1%}, real {real['agreement']:.1%}"
                if not found["enough"] and share * found["factor"] <= 1:
                    longer = thin(recording, share * found["factor"], lots, short)
                    after = json.loads(output_of(options.hotfeed, "inspect", "--json", longer))["sufficiency"]
                    line += f"; {found['factor']:.1f} times as long: {after['agreement']:.1%}"
                    line += " (a lower bound)" if found["lower_bound"] else ""
                    followed += [] if found["lower_bound"] else [after["enough"]]
                print(line)
    print(f"the verdict of real halves in {alike} of {len(errors)}")
    print(f"agreement is off by {sum(errors) / len(errors):.1%} on average, and {max(errors):.1%} at most")
    print(f"enough after following the advice in {sum(followed)} of {len(followed)}")
    return 0 if sum(followed) >= 0.9 * len(followed) else 1


if __name__ == "__main__":
    sys.exit(main())
