"""A sample profile from callgrind's exact counts: the best that any sampling could give. It uses no code of hotfeed's."""

from collections import Counter

import overlap
from shell import Failure, cached, run

# Brings the counts near those of a recording, since clang adds one to each weight.
SCALE = 10
LEAST_COVERAGE = 0.8  # not all, since a function may go by another of its aliases


def instruction_counts(listing, counts):
    """Leaves out the PLT. callgrind counts each element of a rep instruction, so that gets its predecessor's count."""
    kept, previous = {}, 0
    for address in listing.addresses:
        count = counts.get(address, 0)
        previous = min(count, previous) if address in listing.repeated else count
        if previous:
            kept[address] = previous
    return kept


def call_counts(report):
    """{(site, target): calls} within the main binary. To callgrind, a jump to another function is a call too."""
    calls, inside, callee_inside, pending = Counter(), False, False, None
    for line in report.splitlines():
        if line.startswith("ob="):
            inside = callee_inside = line.endswith("/subject")
        elif line.startswith("cob="):
            callee_inside = line.endswith("/subject")
        elif line.startswith("calls="):
            pending = line.removeprefix("calls=").split()
        elif pending:
            if inside and callee_inside:
                calls[int(line.split()[0], 16), int(pending[1], 16)] += int(pending[0])
            pending, callee_inside = None, inside
    return calls


def check_coverage(path, listing, counts):
    """llvm-profgen silently drops the probes of functions whose linkage names are not in the debug info."""
    text = run("llvm-profdata-19", "merge", "--sample", "--text", path, "-o", "-").stdout
    named = {line.split(":")[0] for line in text.splitlines() if not line.startswith(" ")}
    covered = sum(count for address, count in counts.items() if listing.functions[listing.index[address]] in named)
    if (share := covered / sum(counts.values())) < LEAST_COVERAGE:
        raise Failure(f"{path} covers only {share:.0%} of the instructions that ran; "
                      "with pseudo probes, llvm-profgen needs -g or -fdebug-info-for-profiling")


def profile(binary, files):
    """llvm-profgen makes it of lines or of pseudo probes, as the binary has them."""
    listing = overlap.Listing(binary)
    counts = instruction_counts(listing, overlap.exact_counts(binary, files))
    ranges = [f"{address:x}-{address:x}:{count * SCALE}" for address, count in counts.items()]
    branches = [f"{site:x}->{target:x}:{count * SCALE}"
                for (site, target), count in call_counts(overlap.callgrind_report(binary, files)).items()
                if site in listing.index and target in listing.index]
    text = "".join(f"{line}\n" for line in (len(ranges), *ranges, len(branches), *branches))

    def make(folder):
        (folder / "counts").write_text(text)
        run("llvm-profgen-19", f"--binary={binary}", "--unsymbolized-profile=counts", "--use-offset=0",
            "--output=profile", cwd=folder)

    path = cached(f"{binary.name}-exact", [binary, text], make) / "profile"
    check_coverage(path, listing, counts)
    return path
