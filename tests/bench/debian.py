"""Applications from Debian's source packages, each built by its own build system."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from functools import cmp_to_key
from pathlib import Path

import builds
from shell import Failure, cached, note, run, scratch

JOBS = f"-j{builds.WORKERS}"


def private_apt(folder):
    """Options with which apt knows the sources in the machine's own Debian archives, and keeps its lists in the folder."""
    archives = run("apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)",
                   "Origin: Debian", "Created-By: Packages").stdout.splitlines()
    if not archives:
        raise Failure("apt knows no Debian archive; run 'apt-get update'")
    (folder / "sources.list").write_text("".join(f"{line}\n" for line in sorted(set(archives))))
    for name in ("lists/partial", "parts", "cache"):
        (folder / name).mkdir(parents=True)
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "parts", "State::Lists": "lists", "Cache": "cache"}
    return [f"-oDir::{key}={folder / name}" for key, name in places.items()]


def download(package, folder):
    """The newest version that can be had: a mirror may list a security update whose files it lacks."""
    options = private_apt(folder)
    run("apt-get", *options, "update")
    listed = run("apt-cache", *options, "showsrc", "--only-source", package).stdout
    for version in sorted(re.findall(r"^Version: (.*)", listed, re.MULTILINE), key=cmp_to_key(newer_first)):
        fetched = run("apt-get", *options, "source", "--download-only", "--only-source", f"{package}={version}",
                      cwd=folder, statuses=(0, 100))
        if fetched.returncode == 0:
            return folder / f"{package}_{version.split(':')[-1]}.dsc"
        note(f"cannot fetch {package} {version}:\n{fetched.stderr.strip()}")
    raise Failure(f"found no source of {package} in apt's Debian archives")


def newer_first(first, second):
    return 1 if run("dpkg", "--compare-versions", first, "gt", second, statuses=(0, 1)).returncode else -1


def source_tree(package):
    """Without Debian's patches, which tie a program to Debian's paths and libraries."""
    def make(folder):
        note(f"fetching the source of {package}")
        with scratch() as downloads:
            run("dpkg-source", "--skip-patches", "--no-copy", "-x", download(package, Path(downloads)), folder / "tree")

    return cached(f"{package}-source", [package], make) / "tree"


def new_home(binary, prefix):
    """A folder below the prefix where a copy of the binary can run. Programs look for their files beside it."""
    for name in ("lib", "share"):
        (prefix / name).symlink_to(binary.parent.with_name(name).resolve())
    (prefix / "bin").mkdir()
    return prefix / "bin"


@dataclass(frozen=True)
class Package:
    name: str
    binary: str  # below the prefix
    steps: tuple  # commands, which find CC, CFLAGS, LDFLAGS and PREFIX in their environment

    def environment(self, compiler, flags, tree, prefix):
        source = source_tree(self.name).resolve()
        return {"PATH": os.environ["PATH"], "CC": compiler, "PREFIX": str(prefix), "LDFLAGS": flags,
                "CFLAGS": f"{flags} -fdebug-prefix-map={tree.resolve()}={source}"}

    def build(self, compiler, flags, also_reads=()):
        """The path of the installed executable. also_reads lists files that the flags make the compiler read."""
        source, flags = source_tree(self.name), shlex.join(["-O2", *map(str, flags)])

        def make(prefix):
            note(f"building {self.name}: {compiler} {flags}"[:120])
            with scratch() as folder:
                tree = shutil.copytree(source, Path(folder, "tree"), symlinks=True)
                for step in self.steps:
                    run("sh", "-c", step, cwd=tree, env=self.environment(compiler, flags, tree, prefix))

        ingredients = [builds.version(compiler), flags, self.steps, source / "debian/changelog", *also_reads]
        return (cached(self.name, ingredients, make) / self.binary).resolve()


# The C library's malloc, since jemalloc would be a second project to configure and build.
REDIS = Package("redis", "bin/redis-server", (
    f'make {JOBS} -C src MALLOC=libc USE_SYSTEMD=no CC="$CC" PREFIX="$PREFIX" install',))

UNUSED_MODULES = ("_asyncio _bz2 _codecs_cn _codecs_hk _codecs_iso2022 _codecs_jp _codecs_kr _codecs_tw _crypt _ctypes "
                  "_ctypes_test _curses _curses_panel _dbm _decimal _elementtree _gdbm _hashlib _lzma _multibytecodec "
                  "_sqlite3 _ssl _tkinter _uuid _xxsubinterpreters _zoneinfo audioop nis ossaudiodev pyexpat readline "
                  "_blake2 _sha3 cmath zlib")
# With its modules linked in, the one executable holds all the code that runs. It finds its library beside itself.
CPYTHON = Package("python3.11", "bin/python3.11", (
    './configure --disable-test-modules --without-ensurepip OPT="-DNDEBUG -fwrapv" MODULE_BUILDTYPE=static',
    f"(printf '*disabled*\\n{UNUSED_MODULES}\\n'; cat Modules/Setup.stdlib) > Modules/Setup.local",
    "make Makefile",
    f"make {JOBS} python pybuilddir.txt",
    'mkdir -p "$PREFIX/bin" "$PREFIX/lib" && cp python "$PREFIX/bin/python3.11" && rm -r Lib/test && '
    'cp -r Lib "$PREFIX/lib/python3.11" && cp -r "$(cat pybuilddir.txt)" "$PREFIX/lib/python3.11/lib-dynload"'))

# The server, and what initdb needs. The clients are Debian's own, so every build meets the same load generator.
POSTGRESQL = Package("postgresql-15", "bin/postgres", (
    './configure --prefix="$PREFIX" --without-readline --without-zlib --with-system-tzdata=/usr/share/zoneinfo',
    f"make {JOBS} -C src/backend generated-headers",
    *(f"make {JOBS} -C src/{part} install"
      for part in ("port", "common", "timezone", "bin/initdb", "pl/plpgsql", "backend/snowball", "backend"))))

# Its own benchmark is the program, as in SQLite's instructions for measuring.
SQLITE = Package("sqlite3", "bin/speedtest1", (
    "./configure --disable-shared --disable-tcl --disable-readline",
    'make speedtest1 && install -D speedtest1 "$PREFIX/bin/speedtest1"'))

ZSTD = Package("libzstd", "bin/zstd", (
    f"make {JOBS} -C programs zstd HAVE_ZLIB=0 HAVE_LZMA=0 HAVE_LZ4=0 ZSTD_LEGACY_SUPPORT=0",
    'install -D programs/zstd "$PREFIX/bin/zstd"'))
