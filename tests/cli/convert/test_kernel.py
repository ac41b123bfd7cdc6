"""vmlinux and modules: a user program's run, replayed at the addresses of a kernel built from the same object file."""

import json
import re
import shutil
from pathlib import Path

import pytest
from oracle import PROFILING_FLAGS, needs_tracer, perf_script, profgen, trace
from replay import build_id, emulated_stacks, recorded, symbols, traced_stacks, user_mapping
from support import PROGRAMS, convert, hotfeed, run

pytestmark = needs_tracer
LINKED, SLID, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFF9A600000, 0xFFFFFFFFC0A41000
FUNCTIONS = ("main", "step", "elsewhere", "prepare")
SCRIPT = """SECTIONS {
  . = 0xffffffff81000000;
  .text : { _text = .; . += 0x1c0; _stext = .; *(.text) }
  .sched.text : { *(.sched.text) }
  .init.text ALIGN(0x1000) : { *(.init.text) }
  .notes ALIGN(0x1000) : { *(.note.gnu.build-id) }
}"""


class Run:
    """One object file as a user program, as vmlinux and as a module, and the program's branches."""

    def __init__(self, folder, *flags, architecture="x86_64"):
        self.folder, self.architecture = folder, architecture
        self.user, self.vmlinux, self.module = (folder / name for name in ("user", "vmlinux", "snd-foo.ko"))
        compiler, part = ["clang-19", f"--target={architecture}-linux-gnu"], folder / "part.o"
        run(*compiler, "-O2", "-fPIE", *PROFILING_FLAGS, *flags, "-c", PROGRAMS / "stand_in.c", "-o", part)
        (folder / "script").write_text(SCRIPT)
        run("ld.lld-19", "--build-id=sha1", "-e", "main", "-T", folder / "script", part, "-o", self.vmlinux)
        packing = ["--compress-debug-sections=" + flag[4:] for flag in flags if flag.startswith("-gz=")]
        run("ld.lld-19", "--build-id=sha1", "-r", *packing, part, "-o", self.module)
        linking = ["-no-pie"] if architecture == "x86_64" else ["-static"]
        run(*compiler, "-fuse-ld=lld-19", *linking, "-Wl,--build-id", part, "-o", self.user)
        if architecture == "x86_64":
            self.stacks = traced_stacks(trace(folder / "trace", self.user, depth=16))
        else:
            self.stacks = emulated_stacks(self.user, folder / "log")
        self.symbols = symbols(self.user)
        self.keep(FUNCTIONS)

    def function_at(self, address):
        return next((name for name in FUNCTIONS if 0 <= address - self.symbols[name][0] < self.symbols[name][1]), None)

    def keep(self, names):
        self.stacks = [s for s in self.stacks if s and all(self.function_at(end) in names for b in s for end in b)]

    def write(self, name, stacks, *mappings, **options):
        return recorded(stacks, *mappings, architecture=self.architecture, **options).write(self.folder / name)

    def expected(self, **options):
        profile = convert(self.write("user.data", self.stacks, user_mapping(self.user), **options)).stdout
        assert "elsewhere:" in profile and "mix:" in profile
        return profile

    def moved(self, starts):
        def move(address):
            name = self.function_at(address)
            return address - self.symbols[name][0] + starts[name]

        return [[(move(a), move(b)) for a, b in stack] for stack in self.stacks]

    def in_kernel(self):
        return self.moved({name: place[0] - LINKED + SLID for name, place in symbols(self.vmlinux).items()})

    def in_module(self):
        """Code sections follow each other, aligned, as in the kernel's layout_sections()."""
        bases, end = {".init.text": MODULE + 0x8000}, MODULE
        table = run("readelf", "-SW", self.module).stdout
        for name, size, alignment in re.findall(r"\] (\S+) +PROGBITS +\w+ \w+ (\w+) \w+ +AX +\d+ +\d+ +(\d+)", table):
            if name not in bases:
                bases[name] = end + -end % int(alignment)
                end = bases[name] + int(size, 16)
        sections = {"elsewhere": ".sched.text", "prepare": ".init.text"}
        return self.moved({n: bases[sections.get(n, ".text")] + at[0] for n, at in symbols(self.module).items()})


def kernel_mapping(symbol="_text", start=SLID, offset=SLID, **more):
    path = f"[kernel.kallsyms]{symbol}"
    return {"pid": -1, "start": start, "length": 0x1000000, "offset": offset, "path": path, **more}


def module_mapping(path="[snd_foo]", **more):
    return {"pid": -1, "start": MODULE, "length": 0x10000, "path": path, **more}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("kernel"))


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize(
    "place",
    [
        {},
        {"symbol": "_stext", "start": SLID + 0x1C0, "offset": SLID + 0x1C0},
        {"symbol": "_stext", "offset": SLID + 0x1C0},
        {"start": 0, "length": 2**64 - 1},
        {"symbol": "_stext", "start": 0x15600000, "length": 2**64 - 0x55600001, "offset": SLID + 0x1C0},  # perf 3.8
    ],
)
def test_a_relocated_kernel_gives_the_profile_of_the_user_program(plain, place, has_id):
    data = recorded(plain.in_kernel(), kernel_mapping(old=True, **place), module_mapping(), kernel=True)
    if has_id:
        data.build_id("[kernel.kallsyms]", build_id(plain.vmlinux), kernel=True)
    path = data.write(plain.folder / "data")
    result = convert("--binary", plain.vmlinux, path)
    assert result.stdout == plain.expected() and ("without a build ID" in result.stderr) != has_id
    assert convert("--binary", plain.vmlinux, perf_script(plain.folder / "text", path)).stdout == result.stdout


def test_llvm_profgen_agrees(plain):
    data = plain.write("data", plain.in_kernel(), kernel_mapping(old=True), kernel=True)
    text = perf_script(plain.folder / "text", data)
    text.write_text(text.read_text().replace("-1/-1:", "-1/0:"))  # as perf writes it, and llvm-profgen needs it
    expected = profgen(plain.folder / "expected", plain.vmlinux, text, "--kernel").read_text()
    assert "elsewhere:" in expected and convert("--binary", plain.vmlinux, text).stdout == expected


def test_samples_without_stacks(plain):
    expected = plain.expected(branches=False)
    for binary, stacks in ((plain.vmlinux, plain.in_kernel()), (plain.module, plain.in_module())):
        data = plain.write("data", stacks, kernel_mapping(), module_mapping(), kernel=True, branches=False)
        assert convert("--binary", binary, data).stdout == expected


def test_another_kernel_is_refused(plain, tmp_path):
    other = Run(tmp_path, "-DOTHER_CODE")
    for identity in (None, build_id(plain.vmlinux)):
        data = plain.write("data", plain.in_kernel(), kernel_mapping(build_id=identity), kernel=True)
        assert "not the binary that was recorded" in convert("--binary", other.vmlinux, data, status=1).stderr
    assert "hot: [kernel.kallsyms]" in convert("--binary", plain.module, data, status=1).stderr


@pytest.mark.parametrize("branches", [True, False])
def test_hidden_addresses_are_named(plain, branches):
    """perf writes zeros for them, and hotfeed no mapping."""
    zeros = kernel_mapping(start=0, offset=0, length=0, build_id=build_id(plain.vmlinux))
    for mapping in (zeros, user_mapping(plain.user)):
        data = plain.write("data", plain.in_kernel(), mapping, kernel=True, branches=branches)
        for binary in (plain.vmlinux, plain.module):
            assert "kernel.kptr_restrict" in convert("--binary", binary, data, status=1).stderr


def test_a_hot_kernel_or_module_is_pointed_out(plain):
    for stacks, advice in ((plain.in_kernel(), "--binary vmlinux"), (plain.in_module(), "--binary snd_foo.ko")):
        assert advice in convert(plain.write("data", stacks, kernel_mapping(), module_mapping()), status=1).stderr
    mixed = plain.write("data", plain.in_kernel() * 2 + plain.stacks, kernel_mapping(), user_mapping(plain.user))
    result = convert(mixed)
    assert result.stdout == plain.expected() and "--binary vmlinux" in result.stderr


def test_code_that_was_patched_at_run_time(tmp_path):
    """The file has tracing hooks, which the run passes over, and its calls run as shorter ones."""
    hooked = Run(tmp_path, "-pg", "-mfentry", "-DHOOKS")
    hook = hooked.symbols["__fentry__"][0]
    stacks = traced_stacks(trace(tmp_path / "trace", hooked.user, depth=64))
    hooked.stacks = [[branch for branch in stack if hook not in branch] for stack in stacks]
    hooked.keep(FUNCTIONS)
    image = bytearray(hooked.user.read_bytes())
    mapping = user_mapping(hooked.user)
    for name in FUNCTIONS:
        offset = hooked.symbols[name][0] - mapping["start"] + mapping["offset"]
        assert image[offset] == 0xE8
        image[offset : offset + 5] = bytes.fromhex("0f1f440000")
    hooked.user.write_bytes(image)
    stacks = hooked.in_kernel()
    step = symbols(hooked.vmlinux)["step"][0] - LINKED + SLID
    listing = run("objdump", "-d", hooked.vmlinux).stdout
    calls = [int(word, 16) - LINKED + SLID for word in re.findall(r"^(\w+):.*\tcall .*<step>", listing, re.M)]
    assert any((call, step) in stack for call in calls for stack in stacks)
    stacks = [[(a + (a in calls), b - 2 * (b - 5 in calls)) for a, b in stack] for stack in stacks]
    result = convert("--binary", hooked.vmlinux, hooked.write("data", stacks, kernel_mapping(), kernel=True))
    assert result.stdout == hooked.expected() and "mapped:  100" in result.stderr


@pytest.mark.parametrize(
    ("flags", "architecture"),
    [([], "x86_64"), (["-gdwarf-4", "-gz=zlib"], "x86_64"), (["-gz=zstd"], "x86_64"), ([], "aarch64")],
)
def test_a_module_gives_the_profile_of_the_user_program(tmp_path, flags, architecture):
    built = Run(tmp_path, *flags, architecture=architecture)
    built.keep({"main", "step", "elsewhere"})
    expected = built.expected()
    for mapping in (
        module_mapping(),
        module_mapping("/lib/modules/6.1.0/snd-foo.ko.xz", old=True),
        module_mapping("[renamed]", build_id=build_id(built.module)),
    ):
        data = built.write("data", built.in_module(), kernel_mapping(), mapping, kernel=True)
        assert convert("--binary", built.module, data).stdout == expected
    assert convert("--binary", built.module, perf_script(tmp_path / "text", data)).stdout == expected
    data = built.write("data", built.in_kernel(), kernel_mapping(), kernel=True)
    assert convert("--binary", built.vmlinux, data).stdout == expected


def test_a_module_s_code_for_initialization_is_dropped_and_counted(plain):
    start = MODULE + 0x8000
    stacks = [*plain.in_module(), [(start + 9, MODULE), (MODULE + 0x9000, start)]]
    data = plain.write("data", stacks, module_mapping(build_id=build_id(plain.module)), kernel=True)
    result = convert("--binary", plain.module, data)
    assert "prepare:" not in result.stdout and re.search(r"% of ranges are outside the binary's code", result.stderr)


def test_a_damaged_module_is_an_error(plain, tmp_path):
    data = plain.write("data", plain.in_module(), module_mapping(), kernel=True)
    cut = Path(shutil.copy(plain.module, tmp_path))
    cut.write_bytes(cut.read_bytes()[:-100])
    assert "cut short or damaged" in convert("--binary", cut, data, status=1).stderr


def test_the_recorder_describes_the_kernel(tmp_path):
    with open("/proc/kallsyms") as lines:
        start = next(int(line.split()[0], 16) for line in lines if line.endswith(" _text\n"))
    data, work = tmp_path / "data", ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000"]
    result = hotfeed("record", "-e", "cpu-clock:k", "-o", data, "--", *work, status=None)
    if not start or "perf_event_paranoid" in result.stderr:
        pytest.skip("this user may not sample the kernel")
    assert result.returncode == 0, result.stderr
    hottest = json.loads(hotfeed("inspect", "--json", data).stdout)["binaries"][0]
    assert hottest["kind"] == "kernel" and hottest["build_id"] == run("perf", "buildid-list", "-k").stdout.strip()
    assert f"{hottest['build_id']} [kernel.kallsyms]" in run("perf", "buildid-list", "-i", data).stdout
    text = run("perf", "script", "-i", data, "--show-mmap-events", "-F", "ip,sym").stdout
    assert f"@ {start:#x}" in text and re.search(r"read_zero|clear_user|rep_stos|vfs_read", text)
