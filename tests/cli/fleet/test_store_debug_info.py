"""Debug info in several files gets through a store whole, and a build is complete only if `pull` can use it."""

import re
import shutil
import time
from types import SimpleNamespace

import oracle
import pytest
from agents import TIMER
from stores import DirectoryStore, clean_environment, s3_store, seaweed  # noqa: F401
from support import ROOT, build_id, hotfeed, run
from windows import add_windows, answer, command

pytestmark = oracle.needs_tracer

SOURCES = {
    "main.c": "int other(int);\nint main(void) {\n int sum = 0;\n for (int i = 0; i < 40; i++)\n  sum += other(i);\n return !sum;\n}\n",
    "other.c": "volatile int sink;\nstatic void inlined(int n) {\n if (n % 3)\n  sink++;\n}\nint other(int n) {\n inlined(n);\n return n;\n}\n",
}


def build(folder, *flags, compiler="clang-19"):
    folder.mkdir()
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    run(compiler, "-O2", "-g", *flags, "-c", *SOURCES, cwd=folder)
    run(compiler, "-Wl,--build-id", "-no-pie", "-Wl,--emit-relocs", "main.o", "other.o", "-o", "app", cwd=folder)
    return folder / "app"


def strip(binary):
    run("objcopy", "--only-keep-debug", binary, f"{binary}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={binary}.debug", binary)


def loose(folder):
    return build(folder, "-gsplit-dwarf")


def loose_of_gcc_in_dwarf_4(folder):
    return build(folder, "-gsplit-dwarf", "-gdwarf-4", "-gz", compiler="gcc")


def in_object_files(folder):
    return build(folder, "-gsplit-dwarf=single")


def stripped_with_a_package(folder):
    app = loose(folder)
    run("llvm-dwp-19", "-e", app, "-o", f"{app}.dwp")
    for unit in folder.glob("*.dwo"):
        unit.unlink()
    strip(app)
    return app


def shared_by_dwz(folder, *options):
    app = build(folder, compiler="gcc")
    shutil.copy(app, folder / "twin")
    run("dwz", *options, "-m", "shared.dwz", "app", "twin", cwd=folder)
    strip(app)
    return app


def shared_in_dwarf_5(folder):
    return shared_by_dwz(folder, "--dwarf-5")


def bolted(folder):
    app = build(folder, "-gsplit-dwarf")
    run("llvm-bolt-19", app, "-o", f"{app}.bolt", "-enable-bat", "-reorder-blocks=reverse")
    return folder / "app.bolt"


def state(store):
    (found,) = [each for each in answer(store, "ls")["services"][0]["builds"] if each["is_program"]]
    verified = answer(store, "verify")
    assert bool(verified["missing_debug_info"]) == (found["binary"] != "complete") and not verified["foreign"]
    return found["binary"]


def pull(store, **options):
    arguments = "--store", store.url, "--since=2023-01-01", "--format=text", "-o-", '{service="search"}'
    return hotfeed("pull", *arguments, **options).stdout


def recorded(app, store):
    """Returns the profile that the build's own folder gives."""
    data = oracle.trace(app.parent.parent / "perf.data", app, depth=2000)
    add_windows(store, data)
    return hotfeed("convert", "--format=text", "-o-", data).stdout


@pytest.mark.parametrize(
    "make",
    [loose, loose_of_gcc_in_dwarf_4, in_object_files, stripped_with_a_package, shared_by_dwz, shared_in_dwarf_5, bolted],
)
def test_the_binary_alone_is_named_and_pull_needs_every_object(make, tmp_path):
    app, store = make(tmp_path / "build"), DirectoryStore(tmp_path / "store")
    wanted = recorded(app, store)
    own, *companions = answer(store, "add-binary", app)["binaries"]
    shutil.rmtree(app.parent)
    assert companions and state(store) == "complete" and pull(store) == wanted and " other:40" in wanted
    for key in store.keys("binaries/"):
        if not key.startswith(f"binaries/{own['build_id']}/{own['kind']}-"):
            content = store.read(key)
            store.delete(key)
            assert state(store) == "no_debug_info"
            pull(store, status=1)
            store.write(key, content)


@pytest.mark.parametrize("make", [loose, stripped_with_a_package, shared_by_dwz, bolted])
def test_the_agent_finds_them_too(make, tmp_path):
    app, store = make(tmp_path / "build"), DirectoryStore(tmp_path / "store")
    hotfeed("agent", "--store", store.url, "--spool", tmp_path / "spool", "--service=own", *TIMER, "--", app)
    shutil.rmtree(store.path / "windows", ignore_errors=True)
    wanted = recorded(app, store)
    shutil.rmtree(app.parent)
    assert state(store) == "complete" and pull(store) == wanted


def test_ls_fetches_a_complete_build_again_only_if_its_objects_have_changed(s3_store, tmp_path):
    app, store = shared_by_dwz(tmp_path / "build"), s3_store
    recorded(app, store)
    own = answer(store, "add-binary", app)["binaries"][0]["build_id"]
    shutil.rmtree(app.parent)
    proxy, keys = store.add_proxy(), store.keys("binaries/")
    env = {**store.env, "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def look(action="ls"):
        """The answer, and how many binaries it took."""
        proxy.requests.clear()
        return answer(store, action, env=env), sum(each.target.endswith(tuple(keys)) for each in proxy.requests)

    def states():
        listing, fetched = look()
        return [build["binary"] for build in listing["services"][0]["builds"] if build["is_program"]], fetched

    time.sleep(5)  # younger objects are not remembered
    assert [states(), states()] == [(["complete"], len(keys)), (["complete"], 0)] and look("verify")[1] == len(keys)
    (supplement,) = (key for key in keys if own not in key)
    content = store.read(supplement)
    store.write(supplement, content[::-1])
    assert states() == (["missing"], len(keys))
    store.delete(supplement)
    assert states() == (["no_debug_info"], len(keys) - 1)
    store.write(supplement, content)
    assert states() == (["complete"], len(keys))


def test_the_least_rights_suffice_and_no_binary_is_read_twice(s3_store, tmp_path):
    app, store = loose(tmp_path / "build"), s3_store
    wanted = recorded(app, store)
    add_windows(store, tmp_path / "perf.data", "--service", "other")
    assert not command(store, "add-binary", app, env=store.environment("writer"), cwd=app.parent).stderr
    shutil.rmtree(app.parent)
    assert store.keys("marks/") and pull(store, env=store.environment("reader")) == wanted
    proxy, keys = store.add_proxy(), store.keys("binaries/")
    listed = answer(store, "ls", env=store.environment("reader"))["services"]
    assert [each["binary"] for service in listed for each in service["builds"] if each["is_program"]] == ["complete"] * 2
    assert answer(store, "verify", env=store.environment("reader"))["objects"] == len(store.keys())
    assert [sum(request.target.endswith(key) for request in proxy.requests) for key in keys] == [2, 2]


def test_parts_are_named_from_elsewhere_and_those_of_another_build_do_not_count(tmp_path):
    app, store = loose(tmp_path / "build"), DirectoryStore(tmp_path / "store")
    wanted = recorded(app, store)
    moved = app.parent.rename(tmp_path / "moved")
    app = shutil.move(moved / "app", tmp_path / "app")
    other = build(tmp_path / "other", "-gsplit-dwarf", "-O0").parent
    assert "does not say which binary" in command(store, "add-binary", moved / "main.dwo", status=1).stderr
    assert "belongs to none" in command(store, "add-binary", app, *other.glob("*.dwo"), status=1).stderr
    assert "other.dwo is missing" in command(store, "add-binary", app, moved / "main.dwo").stderr
    assert state(store) == "no_debug_info" and "other.dwo is missing" in command(store, "ls").stdout
    command(store, "add-binary", app, moved / "other.dwo")
    shutil.rmtree(moved)
    assert state(store) == "complete" and pull(store) == wanted


def test_llvm_reads_the_package_that_is_made(tmp_path):
    app, store = loose(tmp_path / "build"), DirectoryStore(tmp_path / "store")
    command(store, "add-binary", app)
    (key,) = [key for key in store.keys() if "/split-" in key]

    def names(*files):
        lines = run("llvm-dwarfdump-19", "--debug-info", *files, status=None).stdout.splitlines()  # it misses the locations
        return [line.split()[-1] for line in lines if "DW_AT_name" in line]

    assert names(store.path / key) == names(app.parent / "main.dwo", app.parent / "other.dwo") != []


def test_line_tables_alone_are_not_complete(tmp_path):
    app, store = build(tmp_path / "build", "-gline-tables-only"), DirectoryStore(tmp_path / "store")
    add_windows(store, oracle.trace(tmp_path / "perf.data", app))
    assert "first lines" in command(store, "add-binary", app).stderr and state(store) == "no_debug_info"


def test_the_frozen_store_of_split_units_opens_whole():
    """Never make it again. It holds one run of programs/frozen/search.c, stripped, with its debug file and package."""
    store = SimpleNamespace(url=ROOT / "tests" / "frozen" / "split-units", env=clean_environment())
    assert [each["kind"] for each in answer(store, "ls")["binaries"]] == ["debug", "split", "stripped"]
    assert state(store) == "complete" and "\n 4: 300\n" in pull(store).partition("rank:")[2]  # it returns 300 times


OVERWRITER = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
void *mmap(void *address, size_t size, int rights, int flags, int descriptor, off_t offset)
{
    void *mapped = ((__typeof__(&mmap))dlsym(RTLD_NEXT, "mmap"))(address, size, rights, flags, descriptor, offset);
    struct stat own, watched;
    if (!fstat(descriptor, &own) && !stat(WATCHED, &watched) && own.st_ino == watched.st_ino)
        truncate(WATCHED, 0);
    return mapped;
}
void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap")));
"""


@pytest.mark.parametrize("name", ["app.debug", "app.dwp", "libown.so"])
def test_the_agent_outlives_a_file_that_is_overwritten_as_it_maps_it(name, tmp_path):
    app, store = stripped_with_a_package(tmp_path / "build"), DirectoryStore(tmp_path / "store")
    (tmp_path / "shim.c").write_text(OVERWRITER)
    run("cc", "-shared", "-fPIC", f'-DWATCHED="{app.parent / name}"', tmp_path / "shim.c", "-o", tmp_path / "shim.so")
    run("cc", "-shared", "-fPIC", "-Wl,--build-id", "other.c", "-o", "libown.so", cwd=app.parent)
    # A program that used the library would itself die of the cut.
    (tmp_path / "mapper.c").write_text(f"""#include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {{ mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("{app.parent}/libown.so", O_RDONLY), 0); }}""")
    run("cc", "-static", tmp_path / "mapper.c", "-o", tmp_path / "mapper")
    lost = build_id(app.parent / name) if name == "libown.so" else f"{build_id(app)}/(debug|split)"
    env = {**store.env, "LD_PRELOAD": str(tmp_path / "shim.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    program = tmp_path / "mapper" if name == "libown.so" else app
    log = hotfeed("agent", "--store", store.url, "--spool", tmp_path / "spool", "--service=own", *TIMER, "--", program, env=env).stderr
    assert "cut short while it was read" in log and ("was overwritten" in log) == (name == "libown.so")
    assert store.keys("binaries/") and not re.search(lost, " ".join(store.keys("binaries/")))
