"""Clones and builds the project, installs it both ways, removes the sources, and works as an ordinary user.

The package is unpacked into a folder, so the machine's own packages stay as they are.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from support import PROGRAMS, ROOT, run

AS_USER = ["setpriv", "--reuid=60001", "--regid=60001", "--clear-groups"] if os.geteuid() == 0 else []
KEEP_SECTIONS = "-fuse-ld=lld -Wl,-z,keep-text-section-prefix"
UNITS = ("hotfeed-agent@.service", "hotfeed-compact.service")


def publish(repository):
    """A repository of the files as they are now, committed or not."""
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run("git", "init", "--bare", repository)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-verify", "-m", "All files", cwd=ROOT)
    return repository.as_uri()


@pytest.fixture(scope="module", name="place")
def place_fixture():
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        place = Path(name)
        place.chmod(0o755)
        source = place / "source"
        run("git", "clone", publish(place / "origin.git"), source)
        # No optimization, since that would take several times as long.
        run("cmake", "-S", ".", "-B", "build", "-DCMAKE_BUILD_TYPE=None", cwd=source)
        run("cmake", "--build", "build", "--target", "hotfeed", "-j", len(os.sched_getaffinity(0)), cwd=source, timeout=480)
        run("cmake", "--install", "build", "--prefix", place / "from git", cwd=source, umask=0o022)
        run("cpack", "-G", "DEB", cwd=source / "build", umask=0o077)
        (package,) = source.glob("build/hotfeed_*.deb")
        run("dpkg-deb", "--extract", package.rename(place / "hotfeed.deb"), place / "unpacked")
        shutil.rmtree(source)
        shutil.rmtree(place / "origin.git")
        yield place


class User:
    def __init__(self, place, prefix):
        self.prefix = place / prefix
        self.home = Path(tempfile.mkdtemp(dir=place))
        self.home.chmod(0o777)

    def shell(self, script):
        environment = {"PATH": f"{self.prefix}/bin:/usr/bin:/bin", "HOME": str(self.home), "PREFIX": str(self.prefix)}
        return run(*AS_USER, "sh", "-ec", script, cwd=self.home, env=environment).stdout


@pytest.fixture(params=["from git", "unpacked/usr"], name="user")
def user_fixture(place, request):
    user = User(place, request.param)
    assert user.shell("id -u") != "0\n" and user.shell("command -v hotfeed") == f"{user.prefix}/bin/hotfeed\n"
    return user


def test_the_main_job_as_the_readme_gives_it(user):
    (job,) = re.findall(r"```sh\n(clang .*?)```", (ROOT / "README.md").read_text(), re.S)
    shutil.copy(ROOT / "samples" / "interpreter.c", user.home / "app.c")
    shutil.copy(ROOT / "samples" / "workload.txt", user.home / "typical-input")
    first, profile, rebuild = job.replace("clang", "clang-19").splitlines()
    user.shell(first)
    answer = user.shell(profile)
    remarks = user.shell(f"{rebuild} -Rpass-analysis=sample-profile 2>&1")
    assert len(re.findall(r"Applied [1-9]\d* samples from profile", remarks)) > 20
    assert answer and user.shell("./app typical-input") == answer


def test_the_cmake_package_is_found_and_optimizes(user):
    shutil.copytree(PROGRAMS / "pipeline", user.home / "project")
    user.shell(f"CC=clang-19 CXX=clang++-19 LDFLAGS='{KEEP_SECTIONS}' "
               "cmake -S project -B out -DCMAKE_BUILD_TYPE=Release; cmake --build out --target app-optimized")
    assert f"hotfeed_DIR:PATH={user.prefix}/share/cmake/hotfeed\n" in (user.home / "out/CMakeCache.txt").read_text()
    # Only a profile makes clang put a function among the hot ones.
    assert [".text.hot" in user.shell(f"readelf -SW {app}") for app in ("out/app", "out/app.pgo/app")] == [False, True]
    assert user.shell("out/app.pgo/app 1000") == user.shell("out/app 1000")


def test_links_manual_and_completions_are_in_their_places(user):
    for name in "llvm-profgen", "create_llvm_prof", "create_gcov":
        assert name in user.shell(f'"$PREFIX/libexec/hotfeed/drop-in/{name}" --help')
    zsh = "vendor-completions" if user.prefix.name == "usr" else "site-functions"
    for path, mark in {"man/man1/hotfeed.1": ".TH HOTFEED", "bash-completion/completions/hotfeed": "complete -F",
                       f"zsh/{zsh}/_hotfeed": "#compdef", "hotfeed/hotfeed.env": "HOTFEED_STORE"}.items():
        assert mark in user.shell(f'cat "$PREFIX/share/{path}"')


def test_the_units_name_the_installed_program(place):
    for unit in UNITS:
        assert "\nExecStart=/usr/bin/hotfeed " in (place / "unpacked/usr/lib/systemd/system" / unit).read_text()

    def complaints():
        environment = {"SYSTEMD_UNIT_PATH": f"{place}/from git/lib/systemd/system:"}
        return run("systemd-analyze", "verify", "--man=no", "hotfeed-agent@search.service", "hotfeed-compact.service",
                   "hotfeed-compact.timer", env=environment, status=None).stderr

    assert "hotfeed" not in complaints()
    program = place / "from git/bin/hotfeed"
    program.chmod(0o644)
    try:
        assert complaints().count(f"{program} is not executable") >= len(UNITS)
    finally:
        program.chmod(0o755)


def owners_of(libraries):
    return {line.split(":")[0] for line in run("dpkg", "-S", *(f"*-linux-gnu/{name}" for name in libraries)).stdout.splitlines()}


def test_the_package_names_what_is_linked_and_what_is_loaded(place):
    package, program = place / "hotfeed.deb", place / "unpacked/usr/bin/hotfeed"

    def named(*fields):
        return set(re.split(r"[\s,]+", run("dpkg-deb", "--field", package, *fields).stdout))

    linked = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", program).stdout))
    assert "libelf1" in owners_of(linked) <= named("Depends")
    loaded = set(re.findall(r"^lib[\w-]+\.so\.(?:\d+|%d)$", run("strings", program).stdout, re.M)) - linked
    loaded = owners_of(name.replace("%d", "?") for name in loaded)
    assert {"libcurl4", "libcapstone4", "libdebuginfod1"} <= loaded <= named("Depends", "Recommends", "Suggests")
    image = (ROOT / "deploy" / "Containerfile").read_text().split("AS hotfeed")[1]
    assert loaded - {"libcurl3-gnutls"} <= set(image.split())
    assert "Conf hotfeed " in run("apt-get", "--simulate", "--reinstall", "--allow-downgrades", "install", package).stdout


def test_the_package_belongs_to_root_and_is_open_to_all(place):
    rows = [line.split() for line in run("dpkg-deb", "--contents", place / "hotfeed.deb").stdout.splitlines()]
    assert {row[0] for row in rows} == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}
    assert all(row[1] == "root/root" and row[5].startswith("./usr/") for row in rows)
