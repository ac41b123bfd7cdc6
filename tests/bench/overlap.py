"""Compares a recording's counts with callgrind's exact ones. Only corrected_counts() asks hotfeed."""

import json
import os
import re
from collections import Counter, defaultdict
from itertools import accumulate

import table
from shell import Failure, cached, lines_of, run

EXACT_REPEATS = 2
# Without --skip-plt=no, a stub's instructions count at its caller.
CALLGRIND = ["valgrind", "--tool=callgrind", "--dump-instr=yes", "--dump-line=no", "--skip-plt=no", "--compress-pos=no",
             "--compress-strings=no"]
MAPPING = re.compile(r"PERF_RECORD_MMAP2? (\d+)/\d+: \[0x(\w+)\(0x(\w+)\) @ (\w+) .*\]: (?:x|..x.) (.*)")


class Listing:
    """The instructions of a binary's .text. That leaves out PLT stubs, which callgrind gives to no file."""

    def __init__(self, binary):
        self.binary = binary
        text = run("llvm-objdump-19", "-d", "--section=.text", "--no-show-raw-insn", binary).stdout
        self.addresses, self.functions, self.repeated = [], [], set()
        for address, function, instruction in re.findall(r"^ *([0-9a-f]+)(?: <(.*)>:|:\s+(.*))$", text, re.MULTILINE):
            if function:
                current = function
                continue
            self.addresses.append(int(address, 16))
            self.functions.append(current)
            if re.match(r"rep\w*\s+(movs|stos|cmps|scas|lods)", instruction):
                self.repeated.add(int(address, 16))
        self.index = {address: index for index, address in enumerate(self.addresses)}
        segment = re.search(r"LOAD off +(\w+) vaddr (\w+) .*\n.*flags r-x", run("llvm-objdump-19", "-p", binary).stdout)
        self.address_minus_offset = int(segment[2], 16) - int(segment[1], 16)

    def shares(self, counts):
        """Leaves out rep instructions, which callgrind counts once for each element."""
        kept = {address: count for address, count in counts.items()
                if count and address in self.index and address not in self.repeated}
        total = sum(kept.values())
        return {address: count / total for address, count in kept.items()}


def copy_for_callgrind(binary, folder):
    """valgrind 3.19 cannot read DWARF 5."""
    run("llvm-objcopy-19", "--strip-debug", binary, folder / "subject")
    return folder / "subject"


def callgrind_report(binary, files):
    """The text of callgrind's output, which names the binary "subject". A few repeats stand for many, as all are alike."""
    def make(folder):
        run(*CALLGRIND, "--callgrind-out-file=counts", copy_for_callgrind(binary, folder), EXACT_REPEATS, *files, cwd=folder)

    return (cached(f"{binary.name}-callgrind", [binary, EXACT_REPEATS, *files], make) / "counts").read_text()


def exact_counts(binary, files):
    return counts_in_report(callgrind_report(binary, files), binary)


def counts_in_report(report, binary):
    """{address: executions} in the main binary."""
    counts, inside, is_inclusive = Counter(), False, False
    for line in report.splitlines():
        if line.startswith("ob="):
            inside = line.endswith("/subject")
        elif line.startswith("0x") and inside and not is_inclusive:
            address, count = line.split()
            counts[int(address, 16)] += int(count)
        is_inclusive = line.startswith("calls=")
    if not counts:
        raise Failure(f"callgrind counted nothing in {binary}")
    return counts


class Stacks:
    """What `perf script` finds in a recording. ranges counts straight runs, as (first, last) addresses in the binary."""

    def __init__(self, recording, listing):
        self.ranges, biases, neighbours = Counter(), {}, defaultdict(Counter)
        for line in lines_of("perf", "script", "-i", recording, "-F", "pid,brstack", "--show-mmap-events"):
            if "PERF_RECORD" in line:
                if (mapping := MAPPING.search(line)) and mapping[5] == os.path.realpath(listing.binary):
                    biases[mapping[1]] = int(mapping[2], 16) - int(mapping[4], 16) - listing.address_minus_offset
            elif "/" in line:
                pid, *branches = line.split()
                if pid in biases:
                    neighbours[biases[pid]].update(zip(branches, branches[1:]))
        for bias, pairs in neighbours.items():
            for (newer, older), count in pairs.items():
                self.ranges[int(older.split("/")[1], 16) - bias, int(newer.split("/")[0], 16) - bias] += count

    def counts(self, listing):
        steps = [0] * (len(listing.addresses) + 1)
        for (first, last), count in self.ranges.items():
            if not listing.addresses[0] <= first <= listing.addresses[-1]:
                continue
            if first not in listing.index or last not in listing.index or last < first:
                raise Failure(f"{listing.binary}: a stack runs from {first:#x} to {last:#x}, which no thread can do")
            steps[listing.index[first]] += count
            steps[listing.index[last] + 1] -= count
        return dict(zip(listing.addresses, accumulate(steps)))


def corrected_counts(hotfeed, recording, binary):
    """{address: executions}, as hotfeed makes its profile from them."""
    report = json.loads(run(hotfeed, "annotate", "--json", "--no-fold", "--in", binary.name, recording).stdout)
    return {int(instruction["address"], 16): instruction.get("executions")
            for function in report["functions"] for instruction in function["instructions"]}


def overlap(exact, sampled):
    """The sum of the smaller shares."""
    return sum(min(share, sampled.get(address, 0)) for address, share in exact.items())


def misses(listing, exact, sampled):
    """(function, exact share, sampled share, overlap lost there), worst first."""
    functions = {}
    for address in exact.keys() | sampled.keys():
        sums = functions.setdefault(listing.functions[listing.index[address]], [0, 0, 0])
        sums[0] += exact.get(address, 0)
        sums[1] += sampled.get(address, 0)
        sums[2] += abs(exact.get(address, 0) - sampled.get(address, 0)) / 2
    return sorted(((function, *sums) for function, sums in functions.items()), key=lambda row: -row[3])


def show_misses(title, listing, exact, sampled, count=8):
    table.show(f"{title}: overlap {overlap(exact, sampled):.1%}", [
        ["", "exact", "sampled", "lost"],
        *([function.split(".__uniq")[0][:80], *(f"{share:.2%}" for share in shares)]
          for function, *shares in misses(listing, exact, sampled)[:count])])
