#!/usr/bin/python3
"""Counts the samples that are lost or doubled in seeded faults of the agent and of compaction. Fails unless none are.

Each store in S3 takes only a role's credentials, which expire all the time."""

import argparse
import contextlib
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli" / "helpers"))

import agent_faults
import compaction_faults
from compaction_faults import HOURS, KINDS, WINDOWS
from stores import Seaweed, new_store
from windows import Windows

PARTS = {"agent": agent_faults.run_fault, "compaction": compaction_faults.run_fault}
ROLE_FIGURES = ("issued", "expired", "unissued")


def role_figures(store):
    """How many credentials were issued, how many requests found theirs expired, and how many for new ones failed."""
    issuer = getattr(store, "issuer", None)
    return dict(zip(ROLE_FIGURES, (len(issuer.grants), issuer.expired_answers, issuer.failures) if issuer else (0, 0, 0)))


def run_all(seeds, jobs):
    """A seed decides the part, the kind of store, the kind of fault and its place."""
    with contextlib.ExitStack() as stack:
        root, seaweed = Path(stack.enter_context(tempfile.TemporaryDirectory())), Seaweed()
        stack.callback(seaweed.stop)
        seaweed.start()
        subjects = {"compaction": Windows(root, WINDOWS, HOURS), "agent": stack.enter_context(agent_faults.busy_service(root))}

        def run_one(seed):
            part, (kind, fault) = list(PARTS)[seed % 2], KINDS[seed // 2 % len(KINDS)]
            folder = root / str(seed)
            folder.mkdir()
            try:
                with new_store(kind, seaweed, folder / "store") as store:
                    if kind == "s3":
                        store.use_expiring_role(seed, folder)
                    outcome = PARTS[part](store, fault, seed, subjects[part], folder)
            except Exception as error:
                error.add_note(f"with seed {seed}")
                raise
            return {"seed": seed, "part": part, "store": kind, "fault": fault, **asdict(outcome), **role_figures(store)}

        with ThreadPoolExecutor(jobs) as pool:
            return list(pool.map(run_one, seeds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=4, help="how many run at once")
    parser.add_argument("--json", type=Path, help="write each fault's result here")
    options = parser.parse_args()
    results = run_all(range(options.first_seed, options.first_seed + options.faults), options.jobs)
    if options.json:
        options.json.parent.mkdir(parents=True, exist_ok=True)
        options.json.write_text(json.dumps(results, indent=1))

    names = [" ".join(result[key] for key in ("part", "store", "fault")) for result in results]
    print(f"{'':32}" + "".join(f"{name:>10}" for name in ("faults", "samples", "lost", "doubled", *ROLE_FIGURES)))
    for name in [*sorted(set(names)), "all"]:
        chosen = [result for result, own in zip(results, names) if name in (own, "all")]
        sums = [sum(result[key] for result in chosen) for key in ("struck", "samples", "lost", "doubled", *ROLE_FIGURES)]
        print(f"{name:32}" + "".join(f"{number:10,}" for number in sums))
    wrong = [result["seed"] for result in results if result["lost"] or result["doubled"] or not result["struck"]]
    return f"These seeds lost or doubled samples, or their fault never came: {wrong}" if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
