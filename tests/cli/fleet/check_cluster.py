"""The manifests against Kubernetes' own API server and controllers, on loopback. There is no kubelet, so no pod starts.

It installs 650 MB, so CI leaves it out:  python3 -m pytest tests/cli/fleet/check_cluster.py"""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess

import pytest
from conda import conda_program
from manifests import KUBERNETES, objects, pod_of, rendered
from support import run, wait_until

VERSION = "1.34.3"
NODES = {"intel": "amd64", "arm": "arm64"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster:
    def __init__(self, folder, port):
        self.folder, self.port, self.token = folder, port, secrets.token_hex(16)
        self.kubectl = conda_program(f"kubernetes-client={VERSION}", "kubectl")
        self.admin = self.environment("admin", self.token)

    def environment(self, name, token):
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.folder / "apiserver.crt")}
        (self.folder / name).write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}], "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}]}))
        return {"KUBECONFIG": str(self.folder / name), "HOME": str(self.folder),
                "PATH": f"{self.kubectl.parent}:{os.defpath}"}

    def __call__(self, *arguments, **options):
        return run(self.kubectl, *arguments, **{"env": self.admin, **options})

    def create(self, kind, metadata, *arguments, status=0, **fields):
        item = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
        return self("create", "-o", "json", "-f", "-", *arguments, input=json.dumps(item), status=status)

    def apply(self, manifests, **options):
        return self("apply", "--validate=strict", "--warnings-as-errors", "-f", "-", input=manifests, **options)

    def pods(self, selector):
        return json.loads(self("get", "pods", "-n", "hotfeed", "-l", selector, "-o", "json").stdout)["items"]

    def namespace(self, name, labels=None):
        self.create("Namespace", {"name": name, "labels": labels})
        wait_until(lambda: self("get", "serviceaccount", "default", "-n", name, status=None).returncode == 0, pause=0.3)


@pytest.fixture(scope="module", name="cluster")
def cluster_fixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    cluster, key = Cluster(folder, free_port()), folder / "accounts.key"
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    run("openssl", "genrsa", "-out", key, 2048)
    (folder / "tokens").write_text(f"{cluster.token},admin,admin,system:masters\n")
    (folder / "audit.json").write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [
        {"level": "Metadata", "users": ["system:serviceaccount:hotfeed:hotfeed-agent"], "omitStages": ["ResponseComplete"]}]}))
    with contextlib.ExitStack() as stack:
        def start(package, program, *arguments):
            log = stack.enter_context(open(folder / f"{program}.log", "w"))
            command = [conda_program(package, program), *arguments]
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, env={}))
            stack.callback(process.kill)

        start("etcd", "etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}",
              f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}")
        start(f"kubernetes-server={VERSION}", "kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={folder}",
              "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={cluster.port}",
              "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC",
              f"--audit-policy-file={folder}/audit.json", f"--audit-log-path={folder}/audit.log",
              f"--token-auth-file={folder}/tokens", "--service-account-issuer=https://127.0.0.1",
              f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}")
        wait_until(lambda: cluster("get", "--raw", "/readyz", status=None).returncode == 0, pause=0.3)
        start(f"kubernetes-server={VERSION}", "kube-controller-manager", f"--kubeconfig={folder}/admin", "--secure-port=0",
              "--leader-elect=false", "--controllers=daemonset,job,serviceaccount")
        for name, architecture in NODES.items():
            cluster.create("Node", {"name": name, "labels": {"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture}})
        cluster.apply(rendered("base"))
        yield cluster


def test_a_misspelt_field_would_be_found(cluster):
    assert "hostPid" in cluster.apply(rendered("base").replace("hostPID", "hostPid"), status=1).stderr


def test_each_node_gets_an_agent_and_only_x86_a_pausing_one(cluster):
    def agents():
        return {pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                   ["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]:
                pod["spec"]["containers"][0]["securityContext"]["capabilities"]["add"]
                for pod in cluster.pods("app.kubernetes.io/name=hotfeed-agent")}

    rights = ["PERFMON", "SYS_PTRACE", "SETUID"]
    wait_until(lambda: agents() == {"intel": rights, "arm": rights}, pause=0.3)
    cluster.apply(rendered("pausing"))
    wait_until(lambda: agents() == {"intel": [*rights, "DAC_READ_SEARCH", "SYS_NICE"]}, pause=0.3)


def test_the_job_has_a_pod_for_each_shard(cluster):
    cluster("create", "job", "now", "--from=cronjob/hotfeed-compact", "-n", "hotfeed")
    pods = wait_until(lambda: len(found := cluster.pods("job-name=now")) == 4 and found, pause=0.3)
    (shard,) = (entry for entry in pods[0]["spec"]["containers"][0]["env"] if entry["name"] == "SHARD")
    annotation = shard["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
    assert sorted(pod["metadata"]["annotations"][annotation] for pod in pods) == ["0", "1", "2", "3"]


def test_compaction_meets_the_restricted_level_and_the_agent_does_not(cluster):
    cluster.namespace("strict", {"pod-security.kubernetes.io/enforce": "restricted"})
    metadata, items, account = {"name": "trial", "namespace": "strict"}, objects("base"), {"serviceAccountName": "default"}
    cluster.create("Pod", metadata, "--dry-run=server", spec=pod_of(items, "CronJob") | account)
    agent = pod_of(items, "DaemonSet") | account
    assert "violates PodSecurity" in cluster.create("Pod", metadata, "--dry-run=server", spec=agent, status=1).stderr


def test_the_sidecar_lists_the_opted_in_pods_of_its_node(cluster, tmp_path):
    def pod(name, node, labels):
        spec = {"nodeName": node, "containers": [{"name": "main", "image": "none"}]}
        created = cluster.create("Pod", {"name": name, "namespace": "shop", "labels": labels}, spec=spec)
        return json.loads(created.stdout)["metadata"]["uid"]

    cluster.namespace("shop")
    token = cluster("create", "token", "hotfeed-agent", "-n", "hotfeed").stdout.strip()
    sidecar, listed = cluster.environment("sidecar", token), tmp_path / "list"
    script = ("sh", shutil.copy(KUBERNETES / "base" / "list-pods.sh", tmp_path), "intel", listed)
    config = (KUBERNETES / "base" / "kubeconfig").read_text().replace("/run/account", str(tmp_path))
    (tmp_path / "kubeconfig").write_text(config.replace("kubernetes.default.svc", f"127.0.0.1:{cluster.port}"))
    shutil.copy(cluster.folder / "apiserver.crt", tmp_path / "ca.crt")
    (tmp_path / "token").write_text(token)
    run(*script, env=sidecar)
    assert listed.read_text() == ""

    uid = pod("in", "intel", {"hotfeed/service": "search"})
    pod("elsewhere", "arm", {"hotfeed/service": "search"})
    pod("unlabelled", "intel", {"app": "search"})
    pod("empty", "intel", {"hotfeed/service": ""})
    expected = f"{uid} service=search namespace=shop\n"
    expected += f"{pod('in-too', 'intel', {'hotfeed/service': 'cart'})} service=cart namespace=shop\n"
    # The server's cache can be a moment behind.
    wait_until(lambda: run(*script, env=sidecar) and listed.read_text() == expected, pause=0.3)
    requests = [json.loads(line)["requestURI"] for line in (cluster.folder / "audit.log").read_text().splitlines()]
    assert requests and all(uri.startswith("/api/v1/pods?") and "&resourceVersion=0" in uri for uri in requests), requests

    (tmp_path / "token").write_text("expired")
    run(*script, env=sidecar, status=1)
    assert listed.read_text() == expected
    for right in ("get secrets", "delete pods", "create pods"):
        assert cluster("auth", "can-i", *right.split(), "-n", "hotfeed", env=sidecar, status=1).stdout == "no\n"
