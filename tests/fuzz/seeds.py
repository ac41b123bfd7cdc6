"""First inputs for the fuzz targets, from the tests' builders. The function NAME yields those of fuzz_NAME.c."""

import gzip
import lzma
import struct

import counts_reader
import llvm_profiles
import perf_data as pd
import script_text
from perf_data import small_recording, zstd
from support import PROGRAMS, run


def busy_recording():
    data = small_recording()
    data.mmap(-1, 2**64 - 2**31, 0x10000, "[kernel.kallsyms]_text", old=True)
    data.build_id("[kernel.kallsyms]", b"\xef" * 20, kernel=True)
    data.mmap(7, 0x400800, 0x100, "//anon")
    data.fork(7, 7, tid=9)
    data.comm(7, "worker", tid=9)
    data.sample(7, 2**64 - 2**31, [(2**64 - 2**31, 0x400010), (0, 0)], [pd.CONTEXT_KERNEL, 2**64 - 2**31], kernel=True)
    data.sample(7, 0x400010, [(0x400020, 0x400010)] * 3, tid=9, time=5)
    data.lost(3)
    data.throttle()
    return data


def perf_data(folder):
    compressed = small_recording()
    compressed.records = [pd.record(81, zstd(b"".join(compressed.records)))]
    fields = pd.RAW | pd.REGS_USER | pd.STACK_USER | pd.WEIGHT_STRUCT | pd.DATA_SRC
    wide = pd.PerfData(pd.Event(more_fields=fields, user_registers=1))
    wide.sample(7, 0x1000, tail=pd.words(4, 2, 9, 8, 9, 8, 250, 0x142))
    grouped = pd.PerfData(pd.Event(more_fields=pd.READ, read_format=31))
    grouped.sample(7, 0x1000, tail=pd.words(1, 0, 0, 9, 1, 0))
    grouped.records += [pd.record(66, pd.words(8)) + bytes(8), pd.record(71, pd.words(8, 0, 0, 0, 0)) + bytes(8)]
    for data in (busy_recording(), compressed, wide, grouped):
        yield from (data.as_file(), data.as_pipe())
    yield small_recording().as_file(finished=False)
    phased = pd.PerfData()
    phased.counters(10**9, [(10**9, 1, 10**6 * (second == 0)) for second in range(5)])
    for number in range(50):
        phased.sample(7, 0x1000 if number < 10 else 0x2000, time=10**9 + number * 10**8)
    yield phased.as_file()


def saved_forms(text):
    yield text.encode()
    yield ("\ufeff" + text.replace("\n", "\r\n")).encode()
    yield from (text.encode("utf-16"), text.encode("utf-16-be"))
    yield from (gzip.compress(text.encode(), mtime=0), zstd(text.encode()), zstd(text.encode("utf-16")))


def perf_script(folder):
    path = busy_recording().write(folder / "perf.data")
    for options in (
        "--show-mmap-events --show-task-events --show-lost-events -F comm,pid,tid,time,period,event,ip,sym,dso",
        "--header -F ip",
    ):
        yield run("perf", "script", "-f", "-i", path, *options.split(), text=False).stdout
    stack, chain = script_text.STACK, script_text.CHAIN
    yield b"PERF_RECORD_MMAP2 70/70: [0x400000(0x1000) @ 0x1000 <0a0b0c>]: r-xp /bin/app\n" + stack.encode()
    yield b"3\n\t4005dc\n\t400634\n 0x5(/a (b))/0x6(/a)/M/X/A/7/COND/SPEC_WRONG_PATH\n"
    yield "\n".join([stack, *script_text.NOISE]).encode()
    yield from saved_forms(stack + chain)


def input(folder):
    yield from saved_forms(script_text.CHAIN + "größe \U0001f525\n")
    yield gzip.compress(b"one\r", mtime=0) + gzip.compress(b"two", mtime=0)


def small_profiles(folder):
    for seed in range(3):
        lines = llvm_profiles.random_profile(folder, seed).read_text(encoding="utf-8").splitlines()
        yield "\n".join(lines[:20]) + "\n"


def llvm_text(folder):
    yield from (text.encode() for text in small_profiles(folder))
    yield from saved_forms("# comment\nmain:9:1\n 1.2: 5 f:3 a::b<int, 2>:2\n 2: f:4\n  0: 4\n")
    yield from (b"main:9:1\n 1: 9\n !CFGChecksum: 77\n !Attributes: 1\n", b"[main:1 @ f]:9:1\n 1: 9\n")


def llvm_extbinary(folder):
    symbols = llvm_profiles.write(folder / "symbols", "main\nnever_sampled\n")
    options = (f"--prof-sym-list={symbols}", "--compress-all-sections", "--use-md5")
    for text, option in zip(small_profiles(folder), options):
        source = llvm_profiles.write(folder / "profile", text)
        yield llvm_profiles.llvm("extbinary", source, option).read_bytes()
    for text in ("[main:1 @ f]:9:1\n 1: 9\n", "main:9:1\n 1: f:9\n  1: 9\n  !CFGChecksum: 7\n  !Attributes: 2\n"):
        source = llvm_profiles.write(folder / "profile", text + " !CFGChecksum: 77\n")
        yield llvm_profiles.llvm("extbinary", source).read_bytes()


def gcc_afdo(folder):
    def string(text, version):
        return struct.pack("<I", 1 if version == 1 else 4) + text.ljust(4, b"\0")

    function = struct.pack("<III IIQ IQQ I III IIQ", 1, 1, 1, 1 << 16, 1, 9, 7, 2, 9, 2 << 16 | 1, 2, 1, 0, 0, 0, 4)
    for version in (1, 2, 3):
        def newest(layout, *values):
            return struct.pack(layout, *values) if version == 3 else b""

        names = b"".join(string(name, version) + newest("<I", 0) for name in (b"", b"f.1", b"g"))
        yield (struct.pack("<III", 0x67636461, version, 0) + newest("<I6QIQQ", 0xa8000000, 13, 9, 1, 2, 1, 1, 10000, 9, 1) +
               struct.pack("<II", 0xaa000000, 0) + newest("<II4s", 1, 4, b"a.c") + struct.pack("<I", 3) + names +
               struct.pack("<IIIQ", 0xac000000, 0, 1, 1) + newest("<Q", 0) + function + struct.pack("<III", 0xae000000, 0, 0))


def debug_line(folder):
    for compiler, *flags in (
        ("gcc", "-gdwarf-3"),
        ("gcc", "-gdwarf-5"),
        ("clang-19", "-gdwarf-2", "-ffunction-sections"),
        ("clang-19", "-gdwarf-4", "-gdwarf64", "-fdebug-info-for-profiling"),
        ("clang-19", "-gdwarf-5", "-fpseudo-probe-for-profiling"),
    ):
        flags += ["-O1", "-shared", "-fPIC", f"-fdebug-prefix-map={PROGRAMS}=/src"]
        run(compiler, *flags, "library.c", "-o", folder / "library", cwd=PROGRAMS)
        run("objcopy", f"--dump-section=.debug_line={folder / 'lines'}", folder / "library")
        yield (folder / "lines").read_bytes()


def binary(folder):
    for architecture, debug, link in (
        ("x86_64", "-gdwarf-5", ["-r"]),
        ("x86_64", "-gdwarf-4", ["-r", "--compress-debug-sections=zlib"]),
        ("aarch64", "-gdwarf-5", ["-r"]),
        ("x86_64", "-gdwarf-4", ["-e", "main"]),
        ("aarch64", "-gdwarf-5", ["-e", "main", "--compress-debug-sections=zstd"]),
    ):
        flags = [f"--target={architecture}-linux-gnu", debug, "-O2", f"-fdebug-prefix-map={PROGRAMS}=/src"]
        run("clang-19", *flags, "-c", "stand_in.c", "-o", folder / "part.o", cwd=PROGRAMS)
        run("ld.lld-19", "--build-id", *link, "part.o", "-o", "binary", cwd=folder)
        yield (folder / "binary").read_bytes()


def debug_formats(folder):
    for version, ranges in ((4, ".debug_ranges"), (5, ".debug_rnglists")):
        flags = [f"-gdwarf-{version}", "-gsplit-dwarf", "-O1", "-ffunction-sections"]
        run("clang-19", *flags, "-c", PROGRAMS / "library.c", cwd=folder)
        run("llvm-dwp-19", "library.dwo", "-o", "library.dwp", cwd=folder)
        run("objcopy", "--add-gnu-debuglink=library.dwo", "library.o", cwd=folder)
        for file, section in (("library.dwp", ".debug_cu_index"), ("library.o", ranges), ("library.o", ".gnu_debuglink")):
            run("llvm-objcopy-19", f"--dump-section={section}=section", file, "copy", cwd=folder)
            yield (folder / "section").read_bytes()


def go_table(magic, first_line, call):
    """One function of 64 bytes, with one inlined call."""
    names, units, files = b"main.f\0main.g\0", struct.pack("<I", 0), b"a.go\0"
    values = bytes([0, 2, 64, 0, 22, 16, 4, 48, 0, 0, 16, 2, 32, 1, 16, 0])
    record = struct.pack("<9I", 0, 0, 0, 0, 0, 1, 4, 3, 0) + first_line + struct.pack("<8I", 4 << 24, 0, 0, 9, 0, 0, 0, 72)
    parts = [call, names, units, files, values, struct.pack("<4I", 0, 16, 64, 0) + record]
    offsets = [72 + sum(map(len, parts[:number])) for number in range(1, 6)]
    return struct.pack("<IHBB8Q", magic, 0, 1, 8, 1, 1, 0, *offsets) + b"".join(parts)


def code_names(folder):
    yield go_table(0xFFFFFFF1, struct.pack("<I", 9), struct.pack("<4I", 0, 7, 2, 20))
    yield go_table(0xFFFFFFF0, b"", struct.pack("<5I", 0xFFFF, 0, 10, 7, 2))
    run("clang-19", "-O1", "-fexceptions", "-c", PROGRAMS / "library.c", cwd=folder)
    run("llvm-objcopy-19", "--dump-section=.eh_frame=section", "library.o", "copy", cwd=folder)
    yield (folder / "section").read_bytes()
    run("ld.lld-19", "-shared", "library.o", "-o", "library.so", cwd=folder)
    yield lzma.compress((folder / "library.so").read_bytes(), check=lzma.CHECK_NONE, preset=0)


def compile_commands(folder):
    yield rb"""[{"directory": "/b", "file": "a.c", "command": "ccache cc -DA=\"b c\" 'd' -MF a.d -o a.o -c a.c"}]"""
    yield b'[{"directory": ".", "file": "a.cc", "arguments": ["c++", "-Xclang", "-o", "--", "a.cc"]}]'


def perf_map(folder):
    yield from (b"1000 20 LazyCompile:*main a.js:1\n0x1010 0x8 inner\n", b"ffffffffffffff00 ff last\r\nbad\n")


def block_map(folder):
    for version, flag in ((14, "sections=labels"), (19, "address-map"), (22, "address-map")):
        run(f"clang-{version}", f"-fbasic-block-{flag}", "-O2", "-c", PROGRAMS / "library.c", cwd=folder)
        run("llvm-objcopy-19", "--dump-section=.llvm_bb_addr_map=section", "library.o", "copy", cwd=folder)
        yield (folder / "section").read_bytes()


def events(folder):
    yield from (b"cycles:pp,r20c4:u\nany,u", b"{cpu-clock,L1-dcache-load-misses}:k", b"\ncond,stack,save_type")
    yield from (b"cpu_core/event=0xc4,umask=32,inv,period=9,name=x/uP", b"mem-loads,cpu_atom/cycles,freq=9/,ibs_op//")


def selector(folder):
    yield from (b'search{service=~"s.*|(?i)x", host!="a",}\nsearch', b"{'a'='\\u00e9\\x41\\101\\n', service!~`\\d+`}\n12")
    yield from (b"1w2d1.5h", b"2026-03-01T12:00:00.25+01:00", b"@1772366400")


def source_marks(folder):
    body = b"\n{\n    if (a)\n        g(b);\n    return 1;\n}\n"
    for name, old, new in (
        (b"f", b"int f(int a)", b"#line 1 \"a.c\"\nint h(int a, // new\n long c)\n"),
        (b"_ZN1f1fIlEEiSt4pairIiiEPFvvE.__uniq.1", b"int f(pair<int, int> a, void (*b)())",
         b"int h(pair<int, int> a, const std::size_t /* n */ = 0, void (*b)())"),
    ):
        yield from (b"\0".join([name, old + body, new + body, damage]) for damage in (b"", bytes(40) + b"\1"))


def manifest(folder):
    yield (b'{"manifest_version": 1, "store": "s", "selector": "{}", "output": {"format": "gcc", "md5": true, '
           b'"gcov_version": 2, "sha256": "00"}, "binaries": [{"build_id": "ab", "path": "/a", "debug_info": true}], '
           b'"counts": "KLUv/Q=="}')


def options(folder):
    yield from (b"-fc5\n--number=12.5%\n--list\na\n-lb\n--\n-x", b"--duration\n2m\n--pause=500us\n--choice=timer\n-ta\nb\n-h")


def drop_in(folder):
    yield from (b"-binary\napp\n--use-md5=0\n--format=text\n-o\nout", b"--nouse_lbr\n--profiler=perf\n-gcov=x\n--help")


def probes(folder):
    for compiler in ("clang-14", "clang-19"):
        flags = ["-O2", "-g", "-fpseudo-probe-for-profiling", "-mllvm", "-enable-fs-discriminator"]
        run(compiler, *flags, PROGRAMS / "control_flow.c", "-o", "program", cwd=folder)
        dumps = ["--dump-section=.pseudo_probe_desc=descriptors", "--dump-section=.pseudo_probe=trees"]
        run("objcopy", *dumps, "program", cwd=folder)
        descriptors = (folder / "descriptors").read_bytes()
        yield len(descriptors).to_bytes(2, "little") + descriptors + (folder / "trees").read_bytes()


def folded(folder):
    text = "# comment\nmain;<[u8; 4]>::eq_[i];_ZN1a1bEi_[k] 0.25\nmain 1.5e3\n"
    yield from saved_forms(text)
    data = small_recording()
    yield text.encode().join([data.as_file(), data.as_pipe(), script_text.CHAIN.encode(), gzip.compress(b"a 1", mtime=0)])


def s3(folder):
    yield b"[default] ; ours\r\naws_access_key_id=a\r\naws_secret_access_key = b/c+d=efghij # old\r\n[profile \"x y\"]\r\n"
    yield b"[services local]\ns3 =\n  endpoint_url = http://127.0.0.1:1\nsts =\n"
    yield b' \n<?xml version="1.0"?><Error><Code>SlowDown</Code><Message>a &amp; b</Message><Region>r</Region></Error>'
    yield b"<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
    yield (b"<ListBucketResult><Contents><Key>a+b%2F%00</Key><Size>1</Size></Contents><EncodingType>url</EncodingType>"
           b"<CommonPrefixes><Prefix>c/</Prefix></CommonPrefixes><IsTruncated>true</IsTruncated>"
           b"<NextContinuationToken>t</NextContinuationToken></ListBucketResult>")


def counts_file(folder):
    def sized(data):
        return bytes([len(data)]) + data

    # One of everything, in numbers that each take a byte.
    module, series = b"/bin/app\0" + bytes([0, 0, 62, 7, 1]) + sized(b"id"), b"cycles\0" + bytes([1] * 15)
    machine, tally = b"x86_64\0cpu\0kernel\0host\0" + bytes([1] * 9), bytes([0, 1, 0, 3, 9, 5])
    places = bytes([2, 16, 8, 4, 4, 2, 3, 1, 20, 7, 3, 1, 9, 1, 16, 3, 9, 0, 1, 16, 66, 1, 50, 1])
    paths = bytes([1, 3]) + sized(bytes([2, 32, 8, 3, 0, 32, 8, 2]))
    stacks = b"\2app\0main\0" + bytes([2, 1, 32, 2, 0, 0, 31, 0, 1, 1, 0, 1, 1, 1, 7, 7, 0, 2, 1, 0, 3, 9])
    head = b"\1" + module + b"\1" + series + bytes([1] * 22) + b"\1" + machine + b"\1" + tally
    full, empty = head + sized(places) + sized(paths) + sized(stacks), bytes(28) + sized(bytes(3))
    for contents in ([full], [empty, full, full]):
        index = counts_reader.MAGIC + b"\1\1" + bytes(16) + bytes([len(contents)])
        for content in contents:
            index += b"\1service\0app\0" + bytes([1, 2, 1, len(content) & 127 | 128, len(content) >> 7])
        yield index + b"".join(contents)
        frames = []
        for part in (index, *contents):
            frames.append(run("zstd", f"--stream-size={len(part)}", input=part, text=False).stdout)
        yield b"".join(frames)
