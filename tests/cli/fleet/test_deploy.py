"""The files in deploy/, as far as that is quick. check_cluster.py gives them to a real API server."""

import contextlib
import functools
import json
import operator
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from agents import SOFTWARE, needs_software
from cgroups import make_cgroup
from machine import PARANOID
from manifests import KUBERNETES, SYSTEMD, container_command, objects, pod_of, settings, unit_command
from support import HOTFEED, PROGRAMS, ROOT, WITHOUT_LEAK_CHECK, build_id, hotfeed, run, wait_until

AGENT, COMPACT = "hotfeed-agent@.service", "hotfeed-compact.service"
SERVICE_USER, AGENT_USER = 60001, 60002
CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_SYS_NICE, CAP_PERFMON = (1 << number for number in (2, 19, 21, 23, 38))
OPENING = CAP_PERFMON | CAP_SYS_PTRACE
UNIT_RIGHTS = ["PERFMON", "SYS_PTRACE", "SYS_ADMIN"]


@pytest.fixture(scope="module", name="base")
def base_fixture():
    return objects("base")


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


@pytest.mark.parametrize("drop_in", [None, "pausing.conf"])
def test_systemd_accepts_the_units(tmp_path, drop_in):
    install_units(tmp_path, drop_in)
    verify = ("verify", "--man=no", "hotfeed-agent@search.service", COMPACT, "hotfeed-compact.timer")
    assert "hotfeed" not in analyze(tmp_path, *verify)
    with open(tmp_path / COMPACT, "a") as unit:
        unit.write("Misspelt=yes\n")
    assert "Misspelt" in analyze(tmp_path, *verify)


@pytest.mark.parametrize("drop_in, may_pause", [(None, False), ("pausing.conf", True)])
def test_only_the_drop_in_lets_a_unit_pause(tmp_path, drop_in, may_pause):
    install_units(tmp_path, drop_in)
    # verify prints each unit as systemd would run it, at this log level.
    dump = run("systemd-analyze", "verify", "--man=no", "hotfeed-agent@search.service", status=None,
               env={"SYSTEMD_UNIT_PATH": f"{tmp_path}:", "SYSTEMD_LOG_LEVEL": "debug"}).stdout
    calls, capabilities = (set(re.search(rf"^\s*{key}: (.*)", dump, re.M)[1].split())
                           for key in ("SystemCallFilter", "CapabilityBoundingSet"))
    assert capabilities == {"cap_perfmon", "cap_sys_ptrace", "cap_sys_admin"} | ({"cap_dac_read_search"} if may_pause else set())
    assert {"perf_event_open", "capset"} <= calls and not calls & {"process_vm_writev", "pidfd_getfd", "mount", "bpf"}
    assert ("ptrace" in calls) == ("process_vm_readv" in calls) == may_pause


def test_the_user_and_its_store_are_made(tmp_path):
    (tmp_path / "etc").mkdir()
    run("fakeroot", "sh", "-ec", 'systemd-sysusers --root "$0" - <"$1"; systemd-tmpfiles --root "$0" --create - <"$2"',
        tmp_path, SYSTEMD / "hotfeed.sysusers", SYSTEMD / "hotfeed.tmpfiles")
    (user,) = settings("User", AGENT)
    assert re.search(rf"^{user}:", (tmp_path / "etc/passwd").read_text(), re.M)
    for unit in (AGENT, COMPACT):
        assert all(path.startswith("-") for path in settings("EnvironmentFile", unit))
        words = unit_command([unit], {"i": "search", "S": tmp_path / "var/lib", "t": "/run"})
        assert Path(words[words.index("--store") + 1]).is_dir()


def test_the_overlay_adds_what_pausing_needs_and_nothing_else(base):
    pausing = objects("pausing")
    (agent,) = pod_of(pausing, "DaemonSet")["containers"]
    assert agent["args"].pop() == "--source=software"
    granted = agent["securityContext"]["capabilities"]["add"]
    assert [granted.pop(), granted.pop()] == ["SYS_NICE", "DAC_READ_SEARCH"]
    agent["env"][-1]["value"] = agent["env"][-1]["value"].removesuffix(",+dac_read_search,+sys_nice")
    del pod_of(pausing, "DaemonSet")["nodeSelector"]["kubernetes.io/arch"]
    assert pausing == base


def test_mounts_have_volumes_and_only_the_sidecar_has_a_token(base):
    for kind in ("DaemonSet", "CronJob"):
        pod = pod_of(base, kind)
        containers = pod["containers"] + pod.get("initContainers", [])
        mounts = [(mount["name"], container["name"]) for container in containers for mount in container["volumeMounts"]]
        assert {name for name, _ in mounts} == {volume["name"] for volume in pod["volumes"]}
        assert {user for name, user in mounts if name == "token"} <= {"pods"}
    assert [item["automountServiceAccountToken"] for item in base if item["kind"] == "ServiceAccount"] == [False, False]


def test_each_pod_has_an_account_for_its_role_and_takes_keys_only_if_there_are_any(base):
    accounts = {item["metadata"]["name"] for item in base if item["kind"] == "ServiceAccount"}
    for kind, name in (("DaemonSet", "hotfeed-agent"), ("CronJob", "hotfeed-compact")):
        pod = pod_of(base, kind)
        assert pod["serviceAccountName"] == name and name in accounts
        (volume,) = (volume for volume in pod["volumes"] if "secret" in volume)
        assert volume["secret"] == {"secretName": name, "optional": True, "defaultMode": 0o440}
        (container,) = pod["containers"]
        assert (pod["securityContext"] | container["securityContext"])["runAsGroup"] == pod["securityContext"]["fsGroup"]
        (folder,) = (mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == volume["name"])
        assert {"name": "AWS_SHARED_CREDENTIALS_FILE", "value": f"{folder}/credentials"} in container["env"]
    (binding,) = (item for item in base if item["kind"] == "ClusterRoleBinding")
    assert [subject["name"] for subject in binding["subjects"]] == ["hotfeed-agent"]


def test_there_are_as_many_shards_as_completions(base):
    (job,) = (item["spec"]["jobTemplate"]["spec"] for item in base if item["kind"] == "CronJob")
    assert job["completionMode"] == "Indexed"
    assert f"--shard=0/{job['completions']}" in container_command(base, "CronJob", SHARD=0)


def test_the_scripts_are_sound_shell():
    run("shellcheck", KUBERNETES / "base" / "list-pods.sh", SYSTEMD / "postinst")


def test_every_flag_exists(base):
    commands = [container_command(base, "DaemonSet"), container_command(objects("pausing"), "DaemonSet"),
                container_command(base, "CronJob")]
    optional = dict(re.findall(r"^#(\w+_OPTIONS)=(.*)", (SYSTEMD / "hotfeed.env").read_text(), re.M))
    commands += [unit_command([unit], dict.fromkeys("iSt", "x"), **optional) for unit in (AGENT, COMPACT)]
    page = (ROOT / "docs" / "fleet.md").read_text()
    commands += [line.split() for line in re.findall(r"hotfeed ((?:agent|store|pull) [^`\n]*)", page)]
    for name, *words in commands:
        known = re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", hotfeed(name, "--help").stdout, re.M)
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= set(known)


def status_of(pid):
    return {line.split(":")[0]: line.split()[1:] for line in Path(f"/proc/{pid}/status").read_text().splitlines()}


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def rights_of(agent):
    """All capabilities that the agent's threads hold in any set that grants them, and then those of each child."""
    def held(*ids):
        sets = {status_of(each)[name][0] for each in ids for name in ("CapInh", "CapPrm", "CapEff", "CapAmb")}
        return functools.reduce(operator.or_, (int(text, 16) for text in sets))

    return [held(*os.listdir(f"/proc/{agent.pid}/task")), *map(held, children_of(agent.pid))]


class Node:
    """A cgroup tree of the test's own, and a folder that other users can enter."""

    def __init__(self, stack):
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o777)
        self.hotfeed = shutil.copy(HOTFEED, self.folder / "program")
        self.store = self.folder / "store"
        self.cgroup = make_cgroup()
        self.cgroup.chmod(0o755)
        stack.callback(self.cgroup.rmdir)

    def start(self, user, capabilities, *command, group=None, **options):
        sets = [f"--{name}=" + ",+".join(["-all", *capabilities]).lower() for name in ("bounding-set", "inh-caps", "ambient-caps")]
        words = ["setpriv", f"--reuid={user}", f"--regid={group or user}", "--clear-groups", "--no-new-privs", *sets, *command]
        process = self.stack.enter_context(subprocess.Popen([str(word) for word in words], env=WITHOUT_LEAK_CHECK, **options))
        self.stack.callback(process.kill)
        return process

    def serve(self, name, *cgroups):
        """Runs a program that only its own user can reach, as if it were in a container. Gives its build ID."""
        home = self.folder / name
        home.mkdir(0o700)
        run("cc", "-O1", "-g", f"-DNAME={name}", "-Wl,--build-id", PROGRAMS / "spin.c", "-o", home / name)
        os.chown(home, SERVICE_USER, SERVICE_USER)
        cgroup = self.cgroup
        for part in cgroups:
            cgroup /= part
            cgroup.mkdir()
            self.stack.callback(cgroup.rmdir)
        process = self.start(SERVICE_USER, [], home / name, 1 << 60)
        (cgroup / "cgroup.procs").write_text(str(process.pid))
        wait_until(lambda: os.readlink(f"/proc/{process.pid}/exe") == str(home / name))
        return build_id(home / name)

    def record(self, agent, is_pausing):
        """Lets the agent run until the store has its source's samples and the binary. Gives its status and the services."""
        sources = {"software"} if is_pausing else {"hardware", "timer"}

        def is_stored():
            assert agent.poll() is None
            return any(self.store.glob("windows/**/*.counts")) and any(
                sources & {source["name"] for source in service["sources"]} and "complete" in [build["binary"] for build in service["builds"]]
                for service in self.services())

        wait_until(is_stored, pause=0.1)
        status = status_of(agent.pid) | {"rights": rights_of(agent)}
        agent.terminate()
        assert agent.wait(60) == 0
        return status, {service["name"]: {build["build_id"] for build in service["builds"]} for service in self.services()}

    def services(self):
        return json.loads(hotfeed("store", "ls", "--store", self.store, "--json").stdout)["services"]


@pytest.fixture(name="node")
def node_fixture():
    with contextlib.ExitStack() as stack:
        yield Node(stack)


@pytest.mark.parametrize("drop_ins", [[], pytest.param(["pausing.conf"], marks=needs_software)], ids=str)
def test_the_units_record_and_compact_with_their_own_rights(node, drop_ins):
    files = [AGENT, *drop_ins]
    capabilities = " ".join(settings("AmbientCapabilities", *files)).replace("CAP_", "").split()
    user = AGENT_USER
    assert "root" not in settings("User", *files)
    build = node.serve("search", "search.service")
    (node.folder / "hotfeed/search").mkdir(parents=True)
    for folder in ("hotfeed", "hotfeed/search"):
        os.chown(node.folder / folder, user, user)
    arguments = unit_command(files, {"i": "search", "S": node.folder, "t": node.folder}, HOTFEED_STORE=node.store,
                             HOTFEED_CGROUP=f"/{node.cgroup.name}/search.service")
    agent = node.start(user, capabilities, node.hotfeed, *arguments, "--window=0.3")
    status, services = node.record(agent, bool(drop_ins))
    assert services == {"search": {build}}
    if drop_ins:
        kept = OPENING | CAP_DAC_READ_SEARCH
        assert status["rights"] == [kept] + [kept | CAP_SYS_ADMIN] * (PARANOID > 2)
    else:
        assert status["rights"] == [0, OPENING | CAP_SYS_ADMIN * (PARANOID > 2)]
    assert "hotfeed_" in (node.folder / "hotfeed/search/hotfeed.prom").read_text()

    compact = unit_command([COMPACT], {}, HOTFEED_STORE=node.store, HOTFEED_COMPACT_OPTIONS="--older-than 0")
    assert node.start(user, [], node.hotfeed, *compact).wait(60) == 0
    assert any(node.store.glob("packs/**/*.counts")) and not any(node.store.glob("windows/**/*.counts"))


def start_agent(node, *arguments, **options):
    return node.start(AGENT_USER, UNIT_RIGHTS, node.hotfeed, "agent", "--store", node.store, "--spool", node.folder / "spool",
                      "--service=search", "--window=0.1", *arguments, **options)


@pytest.mark.parametrize("options", [[], ["-g", "--off-cpu"]], ids=str)
def test_files_that_only_the_service_sees_give_debug_info_and_callers(node, options):
    program, private = node.folder / "search", node.folder / "private"
    private.mkdir()
    run("cc", "-O1", "-g", "-Wl,--build-id", PROGRAMS / "indirect_service.c", "-o", program)
    run("objcopy", "--only-keep-debug", program, f"{program}.debug")
    run("objcopy", "-g", f"--add-gnu-debuglink={program}.debug", program)
    script = f'mount -t tmpfs none "$1"; cp "$0" "$0.debug" "$1"; exec setpriv --reuid={SERVICE_USER} "$1/search"'
    service = node.stack.enter_context(subprocess.Popen(["unshare", "-m", "sh", "-ec", script, program, private], umask=0o22))
    node.stack.callback(service.kill)
    wait_until(lambda: os.readlink(f"/proc/{service.pid}/exe") == str(private / "search"))
    agent = start_agent(node, "-p", service.pid, *options, stderr=subprocess.PIPE, text=True)
    pull = ("pull", "--store", node.store, "--format=text", "-o-", "{}")
    wait_until(lambda: re.search(r"^ [\d.]+: \d+ .*often:", hotfeed(*pull, status=None).stdout, re.M), pause=0.2)
    status, services = node.record(agent, False)
    assert services == {"search": {build_id(program)}} and status["rights"][0] == 0
    assert "add-binary" not in agent.stderr.read()


def test_a_command_gets_none_of_the_rights(node):
    agent = start_agent(node, "--source=timer", "--", "grep", "^Cap[IPEA]", "/proc/self/status", stdout=subprocess.PIPE, text=True)
    assert agent.communicate(timeout=60)[0].split()[1::2] == ["0" * 16] * 4 and agent.returncode == 0


@pytest.mark.parametrize("victim", ["agent", "opener"])
def test_the_agent_and_its_opener_end_together(node, victim):
    agent = start_agent(node, "--cgroup", node.cgroup, "--health", node.folder / "health", stderr=subprocess.PIPE, text=True)
    wait_until((node.folder / "health").exists)
    (opener,) = children_of(agent.pid)
    assert int(status_of(opener)["Seccomp_filters"][0]) == int(status_of(agent.pid)["Seccomp_filters"][0]) + 1
    assert len(os.listdir(f"/proc/{opener}/fd")) == 1
    watch = os.pidfd_open(opener)
    node.stack.callback(os.close, watch)
    os.kill(agent.pid if victim == "agent" else opener, signal.SIGKILL)
    log = agent.communicate(timeout=60)[1]
    assert select.select([watch], [], [], 60)[0]
    assert victim == "agent" or (agent.returncode == 125 and "capabilities has ended" in log)


@needs_software
@pytest.mark.parametrize("lacking", [None, "SYS_PTRACE", "DAC_READ_SEARCH"])
def test_software_stacks_need_both_rights_and_the_agent_says_so(node, lacking):
    node.serve("search", "search.service")
    capabilities = {"PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH"} - {lacking}
    agent = node.start(AGENT_USER, capabilities, node.hotfeed, "agent", "--store", node.store, "--spool", node.folder / "spool",
                       "--service=search", "--cgroup", node.cgroup / "search.service", *SOFTWARE, "--window=0.1",
                       stderr=subprocess.PIPE, text=True)
    wait_until(lambda: any(node.store.glob("windows/**/*.counts")))
    agent.terminate()
    assert agent.communicate(timeout=60)[1].count("may not read some processes' memory") == bool(lacking)
    assert not lacking or [source["name"] for source in node.services()[0]["sources"]] == ["timer"]


@pytest.mark.parametrize("variant", ["base", pytest.param("pausing", marks=needs_software)])
def test_the_daemon_set_records_only_listed_pods_and_the_job_packs_them(node, variant):
    items = objects(variant)
    pod, state = pod_of(items, "DaemonSet"), node.folder / "state"

    def start(container, *command):
        context = container["securityContext"]
        return node.start(context["runAsUser"], context["capabilities"].get("add", []), *command, group=context["runAsGroup"])

    # As the kubelet and an agent that was root leave them.
    (state / "spool").mkdir(0o700, parents=True)
    (state / "hotfeed.prom").touch()
    sharing = pod["initContainers"][1]
    share = [state if word == "/var/lib/hotfeed" else word for word in sharing["command"]]
    assert start(sharing, *share).wait(60) == 0
    uids = {name: f"{digit * 8}-1111-4222-8333-{digit * 12}" for name, digit in (("search", "a"), ("private", "b"))}
    builds = {name: node.serve(name, f"kubepods-pod{uid.replace('-', '_')}.slice", f"cri-containerd-{uid[0] * 64}.scope")
              for name, uid in uids.items()}
    (node.folder / "list").write_text(f"{uids['search']} service=search namespace=shop\n")
    arguments = container_command(items, "DaemonSet", HOTFEED_STORE=node.store, HOTFEED_PODS_CGROUP=node.cgroup.name, NODE="n1")
    for mount, place in (("/host/cgroup", node.cgroup.parent), ("/run/pods", node.folder), ("/var/lib/hotfeed", state)):
        assert mount in [each["mountPath"] for each in pod["containers"][0]["volumeMounts"]]
        arguments = [word.replace(f"={mount}/", f"={place}/") for word in arguments]
    *starter, _ = container_command(items, "DaemonSet", "command")
    agent = start(pod["containers"][0], *starter, node.hotfeed, *arguments, "--window=0.3")
    status, services = node.record(agent, variant == "pausing")
    assert services == {"search": {builds["search"]}}
    assert "0" not in status["Uid"] + status["Gid"]
    assert status["rights"] == ([0, OPENING] if variant == "base" else [OPENING | CAP_DAC_READ_SEARCH | CAP_SYS_NICE])
    assert start(sharing, *share).wait(60) == 0
    assert not any(node.store.glob(f"binaries/{builds['private']}/*"))

    for shard in range(4):
        hotfeed(*container_command(items, "CronJob", HOTFEED_STORE=node.store, SHARD=shard), "--older-than=0")
    assert any(node.store.glob("packs/**/*.counts")) and not any(node.store.glob("windows/**/*.counts"))
