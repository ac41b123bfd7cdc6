"""The files in deploy/, as far as that is quick. check_cluster.py gives them to a real API server."""

import re
import shutil

import pytest
from manifests import KUBERNETES, SYSTEMD, container_command, objects, pod_of, settings, unit_command
from support import HOTFEED, ROOT, hotfeed, run

AGENT, COMPACT = "hotfeed-agent@.service", "hotfeed-compact.service"


@pytest.fixture(scope="module", name="base")
def base_fixture():
    return objects("base")


@pytest.fixture(scope="module", name="pausing")
def pausing_fixture():
    return objects("pausing")


def install_units(folder, drop_in):
    for name in (AGENT, COMPACT, "hotfeed-compact.timer"):
        (folder / name).write_text((SYSTEMD / name).read_text().replace("/usr/local/bin/hotfeed", HOTFEED))
    if drop_in:
        (folder / "hotfeed-agent@search.service.d").mkdir()
        shutil.copy(SYSTEMD / drop_in, folder / "hotfeed-agent@search.service.d")


def analyze(folder, *arguments):
    """systemd only warns of a setting that it ignores, so callers look at the output."""
    result = run("systemd-analyze", *arguments, env={"SYSTEMD_UNIT_PATH": f"{folder}:", "PATH": "/usr/bin:/bin"}, status=None)
    return result.stdout + result.stderr


@pytest.mark.parametrize("drop_in", [None, "reading.conf", "pausing.conf"])
def test_systemd_accepts_the_units(tmp_path, drop_in):
    install_units(tmp_path, drop_in)
    verify = ("verify", "--man=no", "hotfeed-agent@search.service", COMPACT, "hotfeed-compact.timer")
    assert "hotfeed" not in analyze(tmp_path, *verify)
    with open(tmp_path / COMPACT, "a") as unit:
        unit.write("Misspelt=yes\n")
    assert "Misspelt" in analyze(tmp_path, *verify)


@pytest.mark.parametrize("drop_in, has_capability, may_pause", [(None, False, False), ("reading.conf", True, False),
                                                                ("pausing.conf", True, True)])
def test_only_the_drop_in_lets_a_unit_pause(tmp_path, drop_in, has_capability, may_pause):
    install_units(tmp_path, drop_in)
    # verify prints each unit as systemd would run it, at this log level.
    dump = run("systemd-analyze", "verify", "--man=no", "hotfeed-agent@search.service", status=None,
               env={"SYSTEMD_UNIT_PATH": f"{tmp_path}:", "SYSTEMD_LOG_LEVEL": "debug"}).stdout
    calls, capabilities = (set(re.search(rf"^\s*{key}: (.*)", dump, re.M)[1].split())
                           for key in ("SystemCallFilter", "CapabilityBoundingSet"))
    assert capabilities == {"cap_perfmon"} | ({"cap_sys_ptrace"} if has_capability else set())
    assert "perf_event_open" in calls and not calls & {"process_vm_writev", "pidfd_getfd"}
    assert ("ptrace" in calls) == ("process_vm_readv" in calls) == may_pause


def test_the_user_and_its_store_are_made(tmp_path):
    (tmp_path / "etc").mkdir()
    run("fakeroot", "sh", "-ec", 'systemd-sysusers --root "$0" - <"$1"; systemd-tmpfiles --root "$0" --create - <"$2"',
        tmp_path, SYSTEMD / "hotfeed.sysusers", SYSTEMD / "hotfeed.tmpfiles")
    (user,) = settings("User", AGENT)
    (store,) = settings("HOTFEED_STORE", "hotfeed.env")
    assert re.search(rf"^{user}:", (tmp_path / "etc/passwd").read_text(), re.M)
    assert (tmp_path / store.lstrip("/")).is_dir()


def test_the_overlay_adds_what_pausing_needs_and_nothing_else(base):
    pausing = objects("pausing")
    (agent,) = pod_of(pausing, "DaemonSet")["containers"]
    assert agent["args"].pop() == "--source=software"
    assert agent["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": ["PERFMON", "SYS_PTRACE", "SYS_NICE"]}
    agent["securityContext"]["capabilities"]["add"] = ["PERFMON"]
    del pod_of(pausing, "DaemonSet")["nodeSelector"]["kubernetes.io/arch"]
    assert pausing == base


def test_mounts_have_volumes_and_only_the_sidecar_has_a_token(base):
    for kind in ("DaemonSet", "CronJob"):
        pod = pod_of(base, kind)
        containers = pod["containers"] + pod.get("initContainers", [])
        mounts = [(mount["name"], container["name"]) for container in containers for mount in container["volumeMounts"]]
        assert {name for name, _ in mounts} == {volume["name"] for volume in pod["volumes"]}
        assert {user for name, user in mounts if name == "token"} <= {"pods"}
    assert [item["automountServiceAccountToken"] for item in base if item["kind"] == "ServiceAccount"] == [False]


def test_there_are_as_many_shards_as_completions(base):
    (job,) = (item["spec"]["jobTemplate"]["spec"] for item in base if item["kind"] == "CronJob")
    assert job["completionMode"] == "Indexed"
    assert f"--shard=0/{job['completions']}" in container_command(base, "CronJob", SHARD=0)


def test_the_sidecar_script_is_sound_shell():
    run("shellcheck", KUBERNETES / "base" / "list-pods.sh")


def test_the_image_has_every_library_that_hotfeed_links():
    stage = (ROOT / "deploy" / "Containerfile").read_text().split("AS hotfeed")[1]
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", HOTFEED).stdout)
    needed = [name for name in needed if not re.match(r"lib(a|ub)san|ld-linux", name)]
    owners = {line.split(":")[0] for line in run("dpkg", "-S", *(f"*-linux-gnu/{name}" for name in needed)).stdout.splitlines()}
    assert "libelf1" in owners and owners - {"libc6", "libgcc-s1"} <= set(stage.split())
