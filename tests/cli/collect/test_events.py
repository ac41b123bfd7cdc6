"""The events chosen for pretended machines, against the CPUs' documented codes, real recordings and perf."""

import errno
import os
import re
import struct
from types import SimpleNamespace

import pytest
from described import GUEST, SAPPHIRE_RAPIDS, SKYLAKE, alder_lake, amd, arm, core, hybrid, intel, write_machine
from support import TOOLS, recording, run

HARDWARE, TIMER = ("-s", 1), ("-s", 3)
USER, KERNEL, ANY = 1, 2, 8
BASIC = 0x10007  # IDENTIFIER, IP, TID, TIME
ADDR, CALLCHAIN, PERIOD, BRANCH_STACK, WEIGHT, DATA_SRC = 0x8, 0x20, 0x100, 0x800, 0x4000, 0x8000
STACK_COPY = 0x3000  # REGS_USER, STACK_USER
FLAGS = {"pinned": 2, "exclude_user": 4, "exclude_kernel": 5, "exclude_hv": 6, "exclude_idle": 7, "freq": 10}
FLAGS |= {"exclude_host": 19, "exclude_guest": 20}


def decode(data):
    kind, _, config, rate, sample_type, _, flags, _, config1, config2, branches = struct.unpack_from("<II9Q", data)
    fields = {name: flags >> bit & 1 for name, bit in FLAGS.items()}
    fields |= {"type": kind, "config": config, "config1": config1, "config2": config2, "rate": rate}
    return SimpleNamespace(sample_type=sample_type, branches=branches, precise_ip=flags >> 15 & 3, **fields)


def pick(attr, names):
    return tuple(getattr(attr, name) for name in names.split())


def recorded(name):
    data = recording(name).read_bytes()
    size, offset, length = struct.unpack_from("<3Q", data, 16)
    return [decode(data[at:]) for at in range(offset, offset + length, size)]


@pytest.fixture
def plan(tmp_path_factory):
    """The plan for a machine, or with a status the error's text. The options are those of tools/plan_events.c."""

    def find(machine, *options, status=0, paranoid=2, rate=100000, pfm=None, rights=0):
        root = tmp_path_factory.mktemp("root")
        write_machine(root, machine, perf_event_paranoid=paranoid, perf_event_max_sample_rate=rate)
        (root / "proc/self").mkdir()
        (root / "proc/self/status").write_text(f"CapEff:\t{rights:016x}\n")
        environment = {**os.environ, **({"LIBPFM_FORCE_PMU": pfm} if pfm else {})}
        result = run(TOOLS / "plan_events", root, *options, status=status, env=environment)
        if status:
            return result.stderr
        source, description, passed_over, *lines = result.stdout.splitlines()
        events = []
        for name, group, attr, cpus in (line.split("\t") for line in lines):
            events.append(decode(bytes.fromhex(attr)))
            events[-1].name, events[-1].cpus = name, [int(cpu) for cpu in cpus.split()]
            events[-1].group = int(group)
        return SimpleNamespace(
            source=source, description=description, passed_over=passed_over, events=events, warnings=result.stderr
        )

    return find


@pytest.mark.parametrize(
    ("models", "config"),
    [
        ([42, 60, 85, 106, 140, 143, 173], 0x20C4),  # Sandy Bridge to Granite Rapids
        ([26, 30, 46, 37, 44, 47], 0x4088),  # Nehalem, Westmere
        ([55, 77, 92, 95], 0xFEC4),  # Silvermont, Goldmont
        ([190, 175], 0xC0C4),  # E-cores alone
        ([0xCC, 0xD5, 0xE5, 0xDD], 0xFBC4),  # Panther Lake, Clearwater Forest
    ],
)
def test_intel(plan, models, config):
    for model in models:
        found = plan(intel(model))
        branches, cycles = found.events
        assert (found.source, found.passed_over) == ("hardware", "")
        assert pick(branches, "type config precise_ip freq rate branches") == (4, config, 1, 0, 500009, ANY | USER)
        assert pick(cycles, "name type config precise_ip freq branches") == ("cycles:pp", 0, 0, 2, 1, 0)
        assert (branches.sample_type, cycles.sample_type) == (BASIC | BRANCH_STACK, BASIC | PERIOD)
        assert all(pick(event, "exclude_user exclude_kernel exclude_hv") == (0, 1, 1) for event in found.events)


@pytest.mark.parametrize("machine", [intel(1, family=19), intel(0x55, family=19), intel(0xF0), hybrid(0xF0), ("cpu\t\t: POWER10\n", core())])
def test_unknown_cpu_gets_the_generic_branch_event(plan, machine):
    event = plan(machine).events[0]
    # On a hybrid, the upper half names the PMU.
    assert (event.type, event.config & 0xFFFFFFFF, event.branches) == (0, 4, ANY | USER)


def test_both_kinds_of_core_in_panther_lake_have_one_code(plan):
    assert [event.name for event in plan(hybrid(0xE5)).events[:2]] == ["cpu_core/rfbc4/p", "cpu_atom/rfbc4/p"]


@pytest.mark.parametrize("model", [151, 186, 170, 189])
def test_hybrid(plan, model):
    big, small = [0, 1, 2, 3], [4, 5, 6, 7, 8, 9, 11]
    assert [pick(event, "name type config cpus") for event in plan(hybrid(model)).events] == [
        ("cpu_core/r20c4/p", 4, 0x20C4, big),
        ("cpu_atom/rc0c4/p", 7, 0xC0C4, small),
        ("cpu_core/cycles/pp", 0, 4 << 32, big),
        ("cpu_atom/cycles/pp", 0, 7 << 32, small),
    ]


@pytest.mark.parametrize(("flag", "name"), [("brs", "AMD BRS"), ("amd_lbr_v2", "AMD LbrExtV2")])
def test_amd(plan, flag, name):
    found = plan(amd(flag, swfilt=True))
    branches, cycles = found.events
    assert found.description == f"{name}, with precise cycles (IBS)"
    assert pick(branches, "type config config2 precise_ip freq branches") == (4, 0xC4, 0, 0, 0, ANY | USER)
    assert pick(cycles, "precise_ip config2 exclude_kernel exclude_guest") == (2, 1, 1, 0)
    # Without the kernel's filter, IBS refuses every exclusion.
    assert pick(plan(amd(flag)).events[1], "config2 exclude_kernel exclude_hv exclude_guest") == (0, 0, 0, 0)
    assert plan(amd(flag, ibs=False)).description == f"{name}, with cycles"


def test_amd_without_branch_hardware(plan):
    found = plan(amd("", ibs=False))
    assert (found.source, found.description) == ("timer", "cycles")
    assert "neither BRS nor LbrExtV2" in found.passed_over


def test_arm(plan):
    found = plan(arm(armv8_pmuv3_0="0-7"))
    assert found.description == "Arm BRBE, with cycles"
    fields = "type config precise_ip exclude_host freq branches"
    assert [pick(event, fields) for event in found.events] == [(8, 0x21, 0, 0, 0, 9), (0, 0, 0, 0, 1, 0)]
    mixed = plan(arm(armv9_cortex_a520="0-1", armv9_cortex_x4="2"))
    assert [pick(event, "type config cpus") for event in mixed.events] == [
        (8, 0x21, [0, 1]),
        (9, 0x21, [2]),
        (0, 8 << 32, [0, 1]),
        (0, 9 << 32, [2]),
    ]


def test_three_kinds_of_core(plan):
    arrow_lake = intel(0xC5, core("cpu_core", 4, "0-1") | core("cpu_atom", 7, "2") | core("cpu_lowpower", 8, "3"))
    assert [pick(event, "name cpus") for event in plan(arrow_lake).events if "lowpower" in event.name] == [
        ("cpu_lowpower/rc0c4/p", [3]),
        ("cpu_lowpower/cycles/pp", [3]),
    ]


def test_time_is_sampled_where_ibs_is_refused(plan):
    found = plan(amd("amd_lbr_v2"), "-P", 0)
    assert [pick(event, "name freq exclude_kernel") for event in found.events] == [("cpu/rc4/", 0, 1), ("cycles", 1, 1)]


@pytest.mark.parametrize("machine", [SKYLAKE, hybrid(), amd("amd_lbr_v2", swfilt=True)])
@pytest.mark.parametrize("options", [[], TIMER, ["-b"], ["-e", "cycles:P"]])
def test_stacks_are_copied_from_imprecise_events(plan, machine, options):
    found = plan(machine, "-G", *options)
    assert {(event.precise_ip, event.sample_type & STACK_COPY) for event in found.events} == {(0, STACK_COPY)}
    assert found.warnings == ""


@pytest.mark.parametrize(
    ("machine", "options", "precision"),
    [(SKYLAKE, ["-e", "cycles:pp"], 2), (SKYLAKE, ["-d", "-e", "mem-loads:P"], 3), (amd(""), ["-e", "ibs_op//"], 0)],
)
def test_precise_events_keep_the_kernels_chains(plan, machine, options, precision):
    found = plan(machine, "-G", *options, "-e", "cpu-clock:pp")
    precise, clock = found.events
    assert (precise.precise_ip, precise.sample_type & (STACK_COPY | CALLCHAIN)) == (precision, CALLCHAIN)
    assert clock.sample_type & STACK_COPY == STACK_COPY
    assert found.warnings.count("need frame pointers") == 1


@pytest.mark.parametrize(
    "event", ["mem-loads:pp", "cpu/mem-loads,ldlat=30/P", "r1cd:pp", "{mem-loads:pp}", "{mem-loads-aux,mem-loads:pp}"]
)
def test_the_auxiliary_event_leads_the_loads(plan, event):
    leader, loads = plan(SAPPHIRE_RAPIDS, "-d", "-e", event).events
    assert (leader.config, leader.precise_ip, loads.config) == (0x8203, 0, 0x1CD)
    assert leader.group == loads.group != 0
    assert loads.precise_ip >= 2


def test_only_loads_with_a_data_source_on_big_cores_get_that_event(plan):
    events = plan(alder_lake(), "-d", "-e", "mem-loads:ppD").events
    assert [pick(event, "name group pinned rate cpus") for event in events] == [
        ("cpu_core/mem-loads-aux/", 1, 1, 0, [0, 1, 2, 3]),
        ("cpu_core/mem-loads/ppD", 1, 1, 4000, [0, 1, 2, 3]),
        ("cpu_atom/mem-loads/ppD", 0, 1, 4000, [4, 5, 6, 7]),
    ]
    assert len(plan(SAPPHIRE_RAPIDS, "-e", "mem-loads:pp").events) == 1
    assert len(plan(SKYLAKE, "-d", "-e", "mem-loads:pp").events) == 1


def test_groups(plan):
    found = plan(SKYLAKE, "-e", "{cycles,instructions},branches", "-e", "{cache-misses,branch-misses}")
    assert ([event.group for event in found.events], found.passed_over) == ([1, 1, 0, 4, 4], "")
    # Each kind of core holds a group of its own, here of three.
    assert {event.group for event in plan(hybrid(), "-C", 3, "-e", "{cpu-clock,cycles,instructions}").events} == {1}
    found = plan(SAPPHIRE_RAPIDS, "-C", 2, "-d", "-e", "{cycles,instructions,mem-loads:pp}")
    assert [pick(event, "config group") for event in found.events] == [(0, 0), (1, 0), (0x8203, 1), (0x1CD, 1)]
    assert "refuses a group" in found.passed_over


def test_events_that_never_fire_are_passed_over(plan):
    for options in [], TIMER:
        found = plan(SKYLAKE, "-S", 0, *options)
        assert (found.source, found.description) == ("timer", "cpu-clock")
        assert "gives no samples" in found.passed_over
    assert plan(SKYLAKE, "-S", 1).description == "Intel LBR, with cycles"
    assert plan(SKYLAKE, "-S", 1, *TIMER).description == "cycles"
    assert "gives no branches" in plan(SKYLAKE, "-S", 0, *HARDWARE, status=1)
    assert plan(SKYLAKE, "-S", 0, "-e", "cache-misses").description == "cache-misses"


def test_fallbacks(plan):
    assert [event.precise_ip for event in plan(SKYLAKE, "-P", 1).events] == [1, 1]
    assert [pick(event, "config precise_ip") for event in plan(SKYLAKE, "-P", 0).events] == [(0x20C4, 0), (0, 0)]
    found = plan(SKYLAKE, "-B")
    assert (found.source, found.events[0].name) == ("timer", "cycles:ppp")
    assert "records no branches" in found.passed_over
    assert plan(SKYLAKE, "-H").description == "cpu-clock"
    found = plan(GUEST)
    assert [pick(event, "type config freq rate") for event in found.events] == [(1, 0, 1, 4000)]
    assert found.passed_over == "this virtual machine has no PMU"
    assert plan(SKYLAKE, "-e", "cycles:P", "-P", 2).events[0].precise_ip == 2


@pytest.mark.parametrize("options", [HARDWARE, ["-b"], ["-j", "any"]])
def test_what_is_asked_for_never_falls_back(plan, options):
    assert "records no branches" in plan(SKYLAKE, "-B", *options, status=1)
    assert "has no PMU" in plan(GUEST, *options, status=1)
    assert plan(SKYLAKE, "-e", "cycles", *options).events[0].branches == ANY | USER


def test_rates_and_sample_contents(plan):
    assert [pick(event, "freq rate") for event in plan(SKYLAKE, "-c", 1009).events] == [(0, 1009), (1, 4000)]
    assert [pick(event, "freq rate") for event in plan(SKYLAKE, "-F", 99).events] == [(1, 99), (1, 99)]
    quiet, loud = plan(GUEST, rate=1000), plan(GUEST, "-F", 5000, rate=1000)
    assert (quiet.events[0].rate, quiet.warnings, loud.events[0].rate) == (1000, "", 1000)
    assert "perf_event_max_sample_rate" in loud.warnings
    found = plan(SKYLAKE, "-e", "cycles", "-c", 7, "-d", "-g")
    assert (found.source, found.events[0].sample_type) == ("timer", BASIC | ADDR | DATA_SRC | WEIGHT | CALLCHAIN)
    assert pick(plan(SKYLAKE, "-j", "k").events[0], "branches exclude_kernel") == (ANY | KERNEL, 0)


WHAT = "type config config1 precise_ip freq rate"


@pytest.mark.parametrize(
    ("name", "machine", "options", "fields"),
    [
        ("lbr-amd.data", amd("amd_lbr_v2", ibs=False), ["-c", 50], WHAT),
        ("lbr-amd.data", amd("amd_lbr_v2"), ["-e", "rc4", "-c", 50, "-b"], WHAT + " exclude_guest"),
        ("lbr-skylake-pie.data", SKYLAKE, ["-e", "cycles", "-b"], WHAT + " exclude_kernel exclude_hv exclude_guest"),
        ("lbr-zero-entries.data", intel(78), ["-e", "cycles:ppp", "-b"], WHAT),
        ("lbr-callchain.data", intel(42), ["-e", "cycles", "-b", "-g"], WHAT),
        ("hybrid.data", hybrid(), TIMER, WHAT + " exclude_guest"),
        ("hybrid.data", hybrid(), ["-e", "cpu_core/cycles/ppp,cpu_atom/cycles/ppp"], WHAT),
        ("pebs-group-lost.data", intel(69), ["-e", "{cycles,instructions,branch-instructions}:pp", "-c", 20003], WHAT),
        ("pebs-mem-weight.data", SKYLAKE, ["-e", "cpu/ldlat=64,mem-loads/ppD", "-c", 10009, "-d"], WHAT + " pinned"),
        (
            "pebs-mem-weight.data",
            SKYLAKE,
            ["-e", "MEM_TRANS_RETIRED.LOAD_LATENCY:ldlat=64:precise=2:mh:mg:pinned", "-c", 10009, "-d"],
            WHAT + " pinned",
        ),
    ],
)
def test_matches_real_recordings(plan, name, machine, options, fields):
    def essence(attr):
        return *pick(attr, fields), attr.branches & ~USER, attr.sample_type & (BRANCH_STACK | CALLCHAIN | ADDR | DATA_SRC)

    theirs = [attr for attr in recorded(name) if pick(attr, "type config") != (1, 9)]  # all but perf's dummy event
    ours = plan(machine, *options, pfm="skx").events
    if options == ["-c", 50]:
        assert ours.pop().name == "cycles"  # our own addition to the branches
    assert [essence(attr) for attr in ours] == [essence(attr) for attr in theirs]


@pytest.mark.parametrize(("pfm", "model"), [("snb", 42), ("hsw", 60), ("skl", 94), ("icx", 106), ("spr", 143)])
def test_default_code_is_what_libpfm_calls_near_taken(plan, pfm, model):
    named = plan(intel(model), "-e", "br_inst_retired.near_taken:up", pfm=pfm).events[0]
    fields = "type config precise_ip exclude_kernel"
    assert pick(named, fields) == pick(plan(intel(model)).events[0], fields)


def test_terms(plan):
    event = plan(SKYLAKE, "-e", "cpu/event=0xc4,umask=32,inv,cmask=2,period=101,name=mine/k").events[0]
    assert pick(event, "name config freq rate exclude_user") == ("mine", 0x28020C4, 0, 101, 1)
    assert plan(amd("brs"), "-e", "cpu/event=0x1c2/").events[0].config == 0x1000000C2
    assert [pick(event, "type config config1") for event in plan(hybrid(), "-e", "mem-loads").events] == [
        (4, 0x1CD, 3),
        (7, 0x1CD, 3),
    ]


def perf_attr(tmp_path, *options):
    """The first attr that perf would open. It prints that before it asks the kernel, so no PMU is needed."""
    output = run("perf", *options[:1], "-vv", *options[1:], "true", status=None, cwd=tmp_path).stderr
    block = re.search(r"perf_event_attr:\n(.*?)\n---", output, re.S)
    assert block, output
    return dict(re.findall(r"^  (\w+) +(\S+)", block[1], re.M))


@pytest.mark.parametrize(
    "event",
    "cycles:u ref-cycles:k branch-misses:ukh instructions:uppp r1a8:uI task-clock:uD major-faults:uG cs:uH "
    "L1-dcache-load-misses:u LLC-stores:u dTLB-prefetch-misses:u branch-loads:u software/config=3/u".split(),
)
def test_events_parse_as_in_perf(plan, tmp_path, event):
    theirs = perf_attr(tmp_path, "stat", "-e", event)
    ours = plan(GUEST, "-e", event).events[0]
    fields = "type config precise_ip pinned exclude_user exclude_kernel exclude_hv exclude_idle exclude_host"
    theirs["config"] = hex(int(theirs.get("config", "0"), 0) & 0xFFFFFFFF)  # without a hybrid CPU's PMU
    assert pick(ours, fields) == tuple(int(theirs.get(name, "0"), 0) for name in fields.split())


@pytest.mark.parametrize("text", ["any,u", "any_call,any_ret,k", "u,cond,ind_jmp,save_type", "ind_call,hv,no_tx", "stack,u"])
def test_branch_filters_parse_as_in_perf(plan, tmp_path, text):
    names = "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP CALL"
    names = [*names.split(), "NO_FLAGS", "NO_CYCLES", "TYPE_SAVE"]
    theirs = perf_attr(tmp_path, "record", "--no-bpf-event", "-e", "cpu-clock:u", "-j", text)["branch_sample_type"]
    ours = plan(SKYLAKE, "-j", text).events[0].branches
    assert {name for bit, name in enumerate(names) if ours >> bit & 1} == set(theirs.split("|")) - {"HW_INDEX"}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["-F", 1, "-c", 1], 2, "exclude each other"),
        (["-b", "-j", "any"], 2, "exclude each other"),
        (["-b", *TIMER], 2, "does not record"),
        (["-j", "any,"], 2, "unknown branch filter ''"),
        (["-e", ""], 2, "no name"),
        (["-e", "cycles,"], 2, "no name"),
        (["-e", "{cycles"], 2, "closing }"),
        (["-e", "{{cycles}}"], 2, "no name"),
        (["-e", "cycles}"], 2, "comma is missing"),
        (["-e", "cpu/event=1"], 2, "closing /"),
        (["-e", "cpu/event=,/"], 2, "incomplete"),
        (["-e", "cpu/event=1/z"], 2, "unknown modifier"),
        (["-e", "cycles:z"], 2, "unknown modifier"),
        (["-e", "cycles:pppp"], 2, "highest precision"),
        (["-e", "cpu/event=0x100/"], 1, "does not fit"),
        (["-e", "cpu/event=-1/"], 1, "not a number"),
        (["-e", "cpu/evnt=1/"], 1, "It takes: cmask, event"),
        (["-e", "gpu/event=1/"], 1, "It has: cpu."),
        (["-e", "no_such_event"], 1, "no such event"),
        (["-e", "cycles:pp", "-P", 1], 1, "fewer p modifiers"),
        (["-e", "cpu-clock", "-b", "-B"], 1, "software event has no branch stacks"),
        (["-j", "cond", "-B"], 1, "Use -b"),
        (["-e", "cycles:k", "-E", errno.EACCES], 1, "perf_event_paranoid=1"),
        (["-w", "-E", errno.EACCES], 1, "perf_event_paranoid=0"),
        (["-E", errno.EACCES], 1, "SELinux"),
        (["-E", errno.ENOSYS], 1, "CONFIG_PERF_EVENTS"),
    ],
)
def test_errors(plan, options, status, message):
    assert message in plan(SKYLAKE, *options, status=status)


def test_errors_of_particular_machines(plan):
    assert "perf_event_paranoid=2" in plan(GUEST, "-E", errno.EACCES, paranoid=4, status=1)
    assert "set the sysctl on its node" in plan(GUEST, "-E", errno.EACCES, paranoid=3, rights=1 << 38, status=1)
    assert "fixed period" in plan(amd("brs"), "-b", "-F", 99, "-B", status=1)
    assert "Leave out the p" in plan(amd("amd_lbr_v2"), "-b", "-e", "rc4:p", "-B", status=1)
