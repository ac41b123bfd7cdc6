"""What deploy/ holds, as the tools that read it see it."""

import re

import yaml
from conda import conda_program
from support import ROOT, run

KUBERNETES, SYSTEMD = ROOT / "deploy" / "kubernetes", ROOT / "deploy" / "systemd"


def rendered(variant):
    return run(conda_program("kustomize=5.8.1", "kustomize"), "build", KUBERNETES / variant).stdout


def objects(variant):
    return list(yaml.safe_load_all(rendered(variant)))


def pod_of(items, kind):
    (spec,) = (item["spec"] for item in items if item["kind"] == kind)
    return (spec["jobTemplate"]["spec"] if kind == "CronJob" else spec)["template"]["spec"]


def container_command(items, kind, part="args", **variables):
    """hotfeed's arguments, or with "command" what starts it. As in Kubernetes, only the variables that the container defines are replaced."""
    (container,) = pod_of(items, kind)["containers"]
    maps = {item["metadata"]["name"]: item["data"] for item in items if item["kind"] == "ConfigMap"}
    defined = {name: value for source in container["envFrom"] for name, value in maps[source["configMapRef"]["name"]].items()}
    defined |= {entry["name"]: entry.get("value") for entry in container["env"]}
    values = {name: variables.get(name, value) for name, value in defined.items()}
    return [re.sub(r"\$\((\w+)\)", lambda match: str(values[match[1]]), word) for word in container[part]]


def settings(key, *names):
    """Every value of a key in some of systemd's files, in order."""
    text = "".join((SYSTEMD / name).read_text() for name in names).replace("\\\n", " ")
    return re.findall(rf"^{key}=(.*)", text, re.M)


def unit_command(names, specifiers, **variables):
    """hotfeed's arguments in a unit with its drop-ins."""
    values = dict(word.split("=", 1) for line in settings("Environment", *names) for word in line.split())
    values |= variables
    (line,) = settings("ExecStart", *names)
    line = re.sub(r"\$\{?(\w+)\}?", lambda match: str(values[match[1]]), line)
    return re.sub(r"%(\w)", lambda match: str(specifiers[match[1]]), line).split()[1:]
