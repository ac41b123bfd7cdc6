"""Pretended machines: each is the text of /proc/cpuinfo, and the files of its PMUs in /sys."""


def core(name="cpu", kind=4, cpus=None, precise=3):
    files = {"type": kind, "caps/max_precise": precise, "format/event": "config:0-7", "format/umask": "config:8-15"}
    files |= {"format/inv": "config:23", "format/cmask": "config:24-31", "format/ldlat": "config1:0-15"}
    files |= {"events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", **({"cpus": cpus} if cpus else {})}
    return {f"{name}/{file}": text for file, text in files.items()}


def intel(model, pmus=None, family=6):
    return f"vendor_id\t: GenuineIntel\ncpu family\t: {family}\nmodel\t\t: {model}\nflags\t\t: fpu\n", pmus or core()


def hybrid(model=186):
    return intel(model, core("cpu_core", 4, "0-3") | core("cpu_atom", 7, "4-9,11"))


def amd(flags, ibs=True, swfilt=False):
    pmus = core(precise=0) | {"cpu/format/event": "config:0-7,32-35"}
    pmus |= ({"ibs_op/type": 11} if ibs else {}) | ({"ibs_op/format/swfilt": "config2:0"} if swfilt else {})
    return f"vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\nflags\t\t: ibrs {flags} sse\n", pmus


def arm(**pmus):
    files = {}
    for kind, (name, cpus) in enumerate(pmus.items(), 8):
        files |= {f"{name}/type": kind, f"{name}/cpus": cpus}
    return "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\n", files


SKYLAKE = intel(85)
GUEST = ("vendor_id\t: GenuineIntel\nflags\t\t: fpu hypervisor\n", {"software/type": 1})
AUXILIARY = "event=0x03,umask=0x82"
SAPPHIRE_RAPIDS = intel(143, core() | {"cpu/events/mem-loads-aux": AUXILIARY})


def alder_lake(big="0-3", small="4-7"):
    pmus = core("cpu_core", 4, big) | core("cpu_atom", 7, small) | {"cpu_core/events/mem-loads-aux": AUXILIARY}
    return intel(151, pmus | {"cpu_atom/events/mem-loads": "event=0xd0,umask=0x5,ldlat=3"})


def write_machine(root, machine, **settings):
    """The settings are those of /proc/sys/kernel."""
    files = {f"sys/bus/event_source/devices/{name}": text for name, text in machine[1].items()}
    files |= {"proc/cpuinfo": machine[0]} | {f"proc/sys/kernel/{name}": text for name, text in settings.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root
