"""Timer estimates for machine code of known counts. The samples lie as cpu-clock leaves them on an AMD EPYC."""

import json
import re

import pytest

from oracle import build
from perf_data import SOFTWARE, Event, PerfData
from replay import build_id, user_mapping
from stores import DirectoryStore
from support import hotfeed, run
from windows import add_windows

# Each instruction is "LABEL: TEXT = SAMPLES", where only the text is needed.
HEAD = "xor %ecx, %ecx; head: test $1, %cl; je arm"
TAIL = "join: inc %rcx = 17; cmp %rcx, %rdi; jne head = 14; out: ret"
CHEAP_ARM = "arm: add %rcx, (%rsi); jmp join"
MULTIPLY = "imul %rax, %rax = 20; add $1, %rax = 60"
ARMS = {
    "beside_divides": f"{HEAD}; xor %edx, %edx = 22; div %r8; xor %edx, %edx = 229; div %r8; mov %rax, (%rsi) = 216; {TAIL}; {CHEAP_ARM}",
    "beside_a_miss": f"{HEAD}; mov (%rsi,%rax), %eax; join: inc %rcx = 335; cmp %rcx, %rdi; jne head; out: ret; {CHEAP_ARM}",
    "behind_a_miss": "nop; head: mov (%rsi,%rax), %eax; test $1, %cl = 450; je arm; join: inc %rcx; cmp %rcx, %rdi; jne head; out: ret; "
    f"arm: {'mov %rcx, (%rsi); ' * 12} jmp join",
    "with_a_call": f"{HEAD}; xor %edx, %edx = 22; div %r8; mov %rax, (%rsi) = 440; {TAIL}; arm: call main; jmp join",
}
BUSY = f"{HEAD}; {MULTIPLY}; {MULTIPLY}; {TAIL}"
BODY = "shl $5, %rdx; sub %rcx, %rdx = 153; add %r8, %rdx = 166"
INNER = f"head: {BODY}; inc %r8 = 166; mov %rdx, %rcx; cmp %r8, %rsi; jne head"


def nest(trips):
    """The outer loop's samples are those of a recording with 20 trips, scaled."""
    text = "nop; outer: mov (%rbx), %rsi; test %rsi, %rsi = {}; jle next = {}; before: xor %r8d, %r8d; mov %rcx, %rdx = {}; "
    text += INNER + "; next: mov %rdx, (%rbp) = {}; inc %rax = {}; mov %rdx, %rcx; cmp %rdi, %rax; jne outer = {}; ret"
    return text.format(*(round(samples * 20 / trips) for samples in (1, 3, 2, 2, 9, 3)))


# What comes before the body and after it, and the trips that the code tells.
COUNTED = {
    "up": ("xor %eax, %eax", "inc %eax; cmp $20, %eax; jne head", 20),
    "down": ("mov $50, %eax", "dec %eax; jne head", 50),
    "to_zero": ("mov $-32, %rax", "add $8, %rax; mov %rdx, %rcx; jne head", 4),
    "to_an_end": ("lea 160(%rdi), %rsi", "add $8, %rdi; cmp %rdi, %rsi; jne head", 20),
    "over_an_array": ("lea main(%rip), %rdi; lea main+56(%rip), %rsi", "add $8, %rdi; cmp %rsi, %rdi; jne head", 7),
    "from_a_copy": ("mov $3, %esi; mov %esi, %eax", "sub $-1, %eax; cmp $12, %eax; jne head", 9),
    "overwritten": ("xor %eax, %eax; mov (%rdi), %al", "inc %eax; cmp $4, %eax; jne head", None),
    "changed_inside": ("xor %eax, %eax", "and %edx, %eax; inc %eax; cmp $4, %eax; jne head", None),
    "other_flags": ("xor %eax, %eax", "inc %eax; cmp $4, %eax; test %edx, %edx; jne head", None),
    "unknown_end": ("xor %eax, %eax; lea 4(%rdi), %esi", "inc %eax; cmp %esi, %eax; jne head", None),
    "passes_its_end": ("xor %eax, %eax", "add $2, %eax; cmp $9, %eax; jne head", None),
    "after_a_call": ("xor %eax, %eax; call main", "inc %eax; cmp $4, %eax; jne head", None),
}
# A busy function whose only call is in a block without samples, and what else leads to it.
CALLEE = "first: shl $5, %rdx = 20; sub %rcx, %rdx = 20; add %r8, %rdx = 20; xor %rdx, %rax = 20; ret = 20"
OTHER_WAYS = {
    "pointed_to": "lea {}(%rip), %rax; ret",
    "loaded": "mov ${}, %eax; ret",
    "wrapped": "nop; .byte 0xe9; .long {} - . - 4",
    "listed": "ret",  # in data
}
CALLEES = ["called_only", *OTHER_WAYS]
SHAPES = {
    **dict.fromkeys(CALLEES, CALLEE),
    **{f"calls_{name}": f"{BUSY}; arm: call {name}; mov %rax, %rdi; jmp join" for name in CALLEES},
    **{f"reaches_{name}": text.format(name) for name, text in OTHER_WAYS.items()},
    **ARMS,
    **{name: f"before: {before}; head: {BODY}; {after}; ret" for name, (before, after, _) in COUNTED.items()},
    "short_arm": f"{BUSY}; {CHEAP_ARM}",
    "error_arm": f"{BUSY}; arm: mov $1, %edi; xor %esi, %esi; mov %rcx, %rdx; mov %rax, %rcx; call main; ud2",
    "long_arm": f"{BUSY}; arm: {'add (%rsi), %rax; ' * 30} jmp join",
    # Loops that take equally long, at eight cycles a trip and at two.
    "chained": f"nop; head: nop; {'add %rax, %rax = 50; ' * 8} jne head; ret",
    "parallel": f"nop; head: nop; {'add %rax, %rcx; add %rax, %rdx; add %rax, %rsi; add %rax, %rdi = 200; ' * 2} jne head; ret",
    "nest_4": nest(4),
    "nest_20": nest(20),
    "nest_50": nest(50),
    "nest_long": nest(5000),
    "leaf": f"before: mov %esi, %ecx; xor %r8d, %r8d; mov %rdi, %rdx; {INNER}; ret",
    "caller": "nop; again: mov (%rbx), %esi; mov %rax, %rdi; call leaf = 8; dec %rbx; jne again; ret",
    # The divide runs as often as the other arm. The samples of both are on their own instructions.
    "exact": "nop; head: test $1, %cl = 14; je other = 20; slow: div %r8 = 100; join: inc %rcx = 14; cmp %rcx, %rdi = 14; "
    "jne head = 20; ret; other: mov (%rsi), %rax = 20; jmp join = 10",
}


def instructions_of(name):
    parts = (re.fullmatch(r"\s*(?:(\w+): )?(.*?)(?: = (\d+))?", part).groups() for part in SHAPES[name].split(";"))
    return [(label, text, int(samples or 0)) for label, text, samples in parts]


def function_of(name):
    """Each instruction has a line of its own, so its number is its offset in the profile."""
    lines = [
        (f".L{name}_{label}: " if label else "") + re.sub(r"^(j\w+) ", rf"\1 .L{name}_", text) for label, text, _ in instructions_of(name)
    ]
    return f"__attribute__((naked)) void {name}(void) {{\n" + "".join(f'asm("{line}");\n' for line in lines) + "}\n"


@pytest.fixture(scope="module", name="app")
def app_fixture(tmp_path_factory):
    source = tmp_path_factory.mktemp("shapes") / "app.c"
    source.write_text("int main(void) {}\n" + "".join(map(function_of, SHAPES)) + "void (*list)(void) = listed;\n")
    return build(source.with_name("app"), source, "-no-pie", "-fno-pic")


def recorded(path, app, event, names):
    data, listing = PerfData(event), run("objdump", "--no-show-raw-insn", "-d", app).stdout
    data.mmap(**user_mapping(app, build_id=build_id(app)))
    for name in names:
        addresses = re.findall(r"(\w+):\t", listing.split(f"<{name}>:")[1])
        for address, (_, _, samples) in zip(addresses, instructions_of(name)):
            for _ in range(samples):
                data.sample(7, int(address, 16))
    return data.write(path)


def counts_in(profile, name):
    """By label."""
    lines = dict(re.findall(r"^ (\d+): (\d+)", re.search(rf"^{name}:.*\n((?: .*\n)*)", profile, re.M)[1], re.M))
    return {label: int(lines.get(str(number), 0)) for number, (label, _, _) in enumerate(instructions_of(name), 1) if label}


def converted(*inputs):
    return hotfeed("convert", "--format=text", "-o-", *inputs).stdout


@pytest.fixture(scope="module", name="profile")
def profile_fixture(app):
    return converted(recorded(app.with_name("clock"), app, Event("cpu-clock", type=SOFTWARE, period=250000), SHAPES))


@pytest.mark.parametrize("name", ARMS)
def test_an_arm_that_a_stall_hides_is_warm(profile, name):
    counts = counts_in(profile, name)
    assert counts["arm"] > 0.05 * counts["head"]  # in truth 0.5
    assert counts["out"] < 0.05 * counts["head"]


def test_a_short_arm_without_samples_is_rare_but_not_dead(profile):
    counts = counts_in(profile, "short_arm")
    assert 0 < counts["arm"] < 0.02 * counts["head"]


@pytest.mark.parametrize("name", ["error_arm", "long_arm"])
def test_an_arm_that_would_have_been_seen_is_cold(profile, name):
    counts = counts_in(profile, name)
    assert counts["arm"] == 0 < counts["head"]


def test_a_block_without_samples_runs_as_often_as_the_function_that_only_it_calls(profile):
    entries = counts_in(profile, "called_only")["first"]
    assert counts_in(profile, "calls_called_only")["arm"] == pytest.approx(entries, rel=0.1)
    assert entries > 0.7 * counts_in(profile, "listed")["first"]


@pytest.mark.parametrize("name", OTHER_WAYS)
def test_a_block_without_samples_is_not_given_calls_that_may_come_from_elsewhere(profile, name):
    assert counts_in(profile, f"calls_{name}")["arm"] < 0.05 * counts_in(profile, name)["first"]


def test_a_folded_twin_that_is_never_called_gets_nothing_from_a_call_without_samples(tmp_path):
    source = tmp_path / "app.c"
    twin = function_of("called_only").replace("called_only", "twin")
    caller = "void caller(volatile int *p) { for (;;) { *p += 3; *p *= 5; if (*p & 1) called_only(); } }\n"
    source.write_text(twin + function_of("called_only") + "__attribute__((noinline)) " + caller + "int main(void) {}\n")
    flags = ["-no-pie", "-fno-pic", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"]
    app = build(tmp_path / "app", source, *flags)
    places = {name: int(address, 16) for address, name in re.findall(r"^(\w+) T (\w+)", run("nm", app).stdout, re.M)}
    assert places["twin"] == places["called_only"]
    listing = run("objdump", "--no-show-raw-insn", "-d", app).stdout
    data = PerfData(Event("cpu-clock", type=SOFTWARE, period=250000))
    data.mmap(**user_mapping(app, build_id=build_id(app)))
    body = re.findall(r"(\w+):\t(\w+)", listing.split("<caller>:")[1].split("\n\n")[0])
    test = next(number for number, (_, text) in enumerate(body) if text.startswith("test"))
    for address in [int(address, 16) for address, _ in body[test - 3 : test + 1]] + [places["twin"] + offset for offset in (4, 7, 10, 13)]:
        for _ in range(40):
            data.sample(7, address)
    entries = dict(re.findall(r"^(\w+):\d+:(\d+)", converted(data.write(tmp_path / "data")), re.M))
    assert int(entries.get("twin", 0)) == 0 < int(entries["called_only"])


def trips_of(profile, name):
    counts = counts_in(profile, name)
    return counts["head"] / max(counts["before"], 1)


@pytest.mark.parametrize("name, trips", [("nest_4", 4), ("nest_20", 20), ("nest_50", 50), ("leaf", 20)])
def test_a_short_loop_is_within_a_factor_of_two(profile, name, trips):
    assert trips / 2 <= trips_of(profile, name) <= trips * 2


@pytest.mark.parametrize("name", ["nest_long", *(name for name, shape in COUNTED.items() if not shape[2])])
def test_a_loop_with_no_samples_around_it_is_long(profile, name):
    assert trips_of(profile, name) > 64


@pytest.mark.parametrize("name", [name for name, shape in COUNTED.items() if shape[2]])
def test_a_loop_makes_the_trips_that_its_code_tells(profile, name):
    assert trips_of(profile, name) == pytest.approx(COUNTED[name][2], rel=0.02)


def test_a_loop_whose_samples_lie_in_fewer_piles_makes_more_trips_in_the_same_time(profile):
    assert 1.4 < counts_in(profile, "parallel")["head"] / counts_in(profile, "chained")["head"] <= 4


EVENTS = {
    "PEBS": (Event("cycles:ppp", precise=3), True),
    "PEBS off by one": (Event("cycles:p", precise=1), False),
    "IBS": (Event("cycles:p", precise=1, exact=True), True),
    "IBS by name": (Event("ibs_op//", type=11, exact=True), True),
    "Arm": (Event("cycles:ppp", precise=3, exact=False), False),
}


def odds_of_divide(profile):
    """Taken for skid, the divide's samples are those of the branch before it, and make its arm the hotter."""
    counts = counts_in(profile, "exact")
    return counts["slow"] / counts["other"]


@pytest.mark.parametrize("event, is_exact", EVENTS.values(), ids=EVENTS)
def test_the_kernel_tells_which_addresses_are_exact(app, tmp_path, event, is_exact):
    data, counts = recorded(tmp_path / "data", app, event, ["exact"]), tmp_path / "counts"
    hotfeed("convert", "--format=counts", "-o", counts, data)
    for source in (data, counts):
        odds = odds_of_divide(converted(source))
        assert odds == pytest.approx(1, rel=0.1) if is_exact else odds > 2
        assert [each["precise"] for each in json.loads(hotfeed("annotate", "--json", source).stdout)["events"]] == [is_exact]


def test_exact_samples_and_others_of_one_event_stay_apart_in_a_store(app, tmp_path):
    store = DirectoryStore(tmp_path / "store")
    inputs = [recorded(tmp_path / name, app, EVENTS[name][0], [shape]) for name, shape in [("PEBS", "exact"), ("Arm", "nest_20")]]
    for data in inputs:
        add_windows(store, data)
    hotfeed("store", "add-binary", "--store", store.url, app)
    for profile in (converted(*inputs), hotfeed("pull", "--format=text", "-o-", "--store", store.url, "{}").stdout):
        assert odds_of_divide(profile) == pytest.approx(1, rel=0.1)
        assert trips_of(profile, "nest_20") == pytest.approx(trips_of(converted(inputs[1]), "nest_20"), rel=0.05)
