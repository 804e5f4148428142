#!/usr/bin/python3 -B
"""Reads NetworkPolicy objects on paper, or enforces them in the cluster of with-kubernetes.

reach    prints each `FROM -> TO PROTOCOL PORT[-PORT]` that the manifests allow, sorted as text.
         It makes no connection. The ends are the workloads, by name, and these mocks:
             @dns        k8s-app=kube-dns in kube-system, with the ports dns and dns-tcp
             @neighbour  a pod with no labels in the workloads' namespace
             @stranger   a pod with no labels in another namespace
             @public @private @metadata    93.184.216.34, 10.0.0.1 and 169.254.169.254
         A workload is paired with itself only if it has several replicas.
enforce  turns the pods and policies of this moment into nftables rules, which drop all else.
         They apply after a Service's address is translated, and never to what the node sends.
         Pods that start later are cut off until it runs again, which --follow sees to.
ignore   removes those rules.
"""

import argparse
import json
import os
import select
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address
from itertools import pairwise, permutations, product

import yaml

from policy_reader import (
    ALL_PORTS, Host, Labels, Object, Policy, Ports, Unreadable, merge, open_ports, require
)

FIRST_POD, LAST_POD = IPv4Address("10.244.0.2"), IPv4Address("10.244.0.254")
OUTSIDE = {"@public": "93.184.216.34", "@private": "10.0.0.1", "@metadata": "169.254.169.254"}
DNS_PORTS = [
    {"name": "dns", "containerPort": 53, "protocol": "UDP"},
    {"name": "dns-tcp", "containerPort": 53},
]
WATCHED = ("namespaces", "pods", "networkpolicies")
REMOVE_RULES = "table inet policies\ndelete table inet policies\n"


class Cluster:
    def __init__(self, objects: list[Object], default_namespace: str = "default") -> None:
        self.objects, self.default_namespace = objects, default_namespace
        self.namespaces = {
            item["metadata"]["name"]: labels_of(item) for item in self.all("Namespace")
        }
        self.policies = [self.read_policy(item) for item in self.all("NetworkPolicy")]
        self.pods: list[Host] = []

    def all(self, *kinds: str) -> list[Object]:
        return [item for item in self.objects if item["kind"] in kinds]

    def namespace_of(self, item: Object) -> str:
        return str(item["metadata"].get("namespace", self.default_namespace))

    def read_policy(self, item: Object) -> Policy:
        try:
            return Policy(item, self.namespace_of(item))
        except (Unreadable, ValueError) as error:
            raise Unreadable(f"NetworkPolicy {item['metadata']['name']}: {error}") from error

    def add_pod(self, name: str, namespace: str, labels: Labels, spec: Object = {}) -> Host:
        named_ports = [
            (port["name"], Ports(port.get("protocol", "TCP"), *[port["containerPort"]] * 2))
            for container in spec.get("containers", [])
            for port in container.get("ports", [])
            if "name" in port
        ]
        namespace_labels = {
            **self.namespaces.get(namespace, {}), "kubernetes.io/metadata.name": namespace
        }
        address = FIRST_POD + len(self.pods)
        self.pods.append(Host(name, address, namespace, namespace_labels, labels, named_ports))
        return self.pods[-1]

    def add_workload(self, item: Object) -> None:
        name, template = item["metadata"]["name"], item
        if item["kind"] == "CronJob":
            template = item["spec"]["jobTemplate"]
        if item["kind"] != "Pod":
            template = template["spec"]["template"]
        require(not template["spec"].get("hostNetwork"), f"{name} is on the node's network")
        for index in range(max(1, item["spec"].get("replicas", 1))):
            labels = dict(labels_of(template))
            if item["kind"] == "StatefulSet":
                labels["statefulset.kubernetes.io/pod-name"] = f"{name}-{index}"
                labels["apps.kubernetes.io/pod-index"] = str(index)
            self.add_pod(name, self.namespace_of(item), labels, template["spec"])


def labels_of(item: Object) -> Labels:
    return item.get("metadata", {}).get("labels") or {}


def port_text(ports: Ports) -> str:
    return f"{ports.first}" if ports.first == ports.last else f"{ports.first}-{ports.last}"


def read_manifests(paths: list[str]) -> Iterator[Object]:
    for path in paths:
        with open(path, "rb") as file:
            for document in yaml.load_all(file, yaml.CSafeLoader):
                if document:
                    yield from document["items"] if document["kind"] == "List" else [document]


def add_mock_pods(cluster: Cluster, extra_pods: list[str]) -> None:
    home = (cluster.pods and cluster.pods[0].namespace) or cluster.default_namespace
    dns = {"containers": [{"ports": DNS_PORTS}]}
    cluster.add_pod("@dns", "kube-system", {"k8s-app": "kube-dns"}, dns)
    cluster.add_pod("@neighbour", home, {})
    cluster.add_pod("@stranger", f"not-{home}", {})
    for text in extra_pods:
        place, _, labels = text.partition(":")
        namespace, _, name = place.rpartition("/")
        pairs = (label.partition("=") for label in labels.split(",") if label)
        cluster.add_pod(name, namespace or home, {key: value for key, _, value in pairs})


def reach(options: argparse.Namespace) -> None:
    cluster = Cluster(list(read_manifests(options.manifests)), options.namespace)
    workloads = cluster.all(
        "Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"
    )
    names = {item["metadata"]["name"] for item in workloads}
    require(len(names) == len(workloads), "two workloads have the same name")
    for item in workloads:
        cluster.add_workload(item)
    add_mock_pods(cluster, options.pod)
    outside = OUTSIDE | dict(text.split("=") for text in options.address)
    hosts = cluster.pods + [Host(name, IPv4Address(text)) for name, text in outside.items()]

    allowed: dict[tuple[str, str], list[Ports]] = defaultdict(list)
    for source, target in permutations(hosts, 2):
        if {source.name, target.name} & names or (
            options.all and (source.namespace or target.namespace)
        ):
            allowed[source.name, target.name] += open_ports(cluster.policies, source, target)
    lines = (
        f"{source} -> {target} {ports.protocol} {port_text(ports)}\n"
        for (source, target), ranges in allowed.items()
        for ports in merge(ranges)
    )
    sys.stdout.writelines(sorted(lines))


def read_live_cluster() -> Cluster:
    command = ["kubectl", "get", ",".join(WATCHED), "--all-namespaces", "--output=json"]
    cluster = Cluster(json.loads(subprocess.check_output(command))["items"])
    for item in cluster.all("Pod"):
        status, spec = item["status"], item["spec"]
        has_ended = status["phase"] in ("Succeeded", "Failed")
        if "podIP" in status and not has_ended and not spec.get("hostNetwork"):
            name, namespace = item["metadata"]["name"], cluster.namespace_of(item)
            pod = cluster.add_pod(name, namespace, labels_of(item), spec)
            pod.address = IPv4Address(status["podIP"])
    return cluster


def outside_ranges(policies: list[Policy]) -> Iterator[Host]:
    """Cuts the addresses that are no pod's into ranges that each policy treats as one."""
    edges = {0, int(FIRST_POD), int(LAST_POD) + 1, 1 << 32}
    for network in (each for policy in policies for each in policy.networks()):
        if network.version == 4:
            edges |= {int(network[0]), int(network[-1]) + 1}
    for start, end in pairwise(sorted(edges)):
        first, last = IPv4Address(start), IPv4Address(end - 1)
        if not FIRST_POD <= first <= LAST_POD:
            yield Host(f"{first}-{last}", first)


def accepting_rules(cluster: Cluster) -> Iterator[str]:
    hosts = cluster.pods + list(outside_ranges(cluster.policies))
    for source, target in product(hosts, hosts):
        if not source.namespace and not target.namespace:
            continue
        ends = [host.address if host.namespace else host.name for host in (source, target)]
        between = f"ip saddr {ends[0]} ip daddr {ends[1]}"
        ranges = open_ports(cluster.policies, source, target)
        if ranges == ALL_PORTS:
            yield f"{between} accept"
        else:
            for ports in ranges:
                yield f"{between} {ports.protocol.lower()} dport {port_text(ports)} accept"


def load_rules(rules: str) -> None:
    subprocess.run(["nft", "--file", "-"], input=REMOVE_RULES + rules, text=True, check=True)


def enforce_once() -> None:
    accepted = "\n".join(accepting_rules(read_live_cluster()))
    load_rules(f"""table inet policies {{
        chain pods {{
            ct state established,related accept
            {accepted}
            drop
        }}
        chain between_hosts {{
            type filter hook forward priority filter
            iifname cni0 goto pods
            oifname cni0 goto pods
        }}
        chain to_node {{
            type filter hook input priority filter
            iifname cni0 goto pods
        }}
    }}\n""")


def follow() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    changes, sink = os.pipe()
    watch = ["kubectl", "get", "--all-namespaces", "--watch", "--output=name"]
    watchers = [subprocess.Popen([*watch, kind], stdout=sink) for kind in WATCHED]
    try:
        while all(watcher.poll() is None for watcher in watchers):
            if select.select([changes], [], [], 1)[0]:
                os.read(changes, 1 << 16)
                enforce_once()
        sys.exit("network_policy: kubectl stopped watching")
    finally:
        for watcher in watchers:
            watcher.kill()
            watcher.wait()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    paper = commands.add_parser("reach")
    paper.add_argument("manifests", nargs="+")
    paper.add_argument("--namespace", default="default", help="of the objects that name none")
    paper.add_argument("--pod", action="append", default=[], help="one more mock",
                       metavar="[NAMESPACE/]NAME:KEY=VALUE,...")
    paper.add_argument("--address", action="append", default=[], help="one more mock",
                       metavar="NAME=IPV4")
    paper.add_argument("--all", action="store_true", help="pair mocks with each other too")
    commands.add_parser("enforce").add_argument("--follow", action="store_true")
    commands.add_parser("ignore")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    if options.command == "reach":
        reach(options)
        return
    require("PRIVATE_CLUSTER" in os.environ, "this runs only under with-kubernetes")
    if options.command == "ignore":
        load_rules("")
    elif options.follow:
        follow()
    else:
        enforce_once()


if __name__ == "__main__":
    try:
        main()
    except Unreadable as error:
        sys.exit(f"network_policy: {error}")
