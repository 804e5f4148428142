"""What Kubernetes' NetworkPolicy objects allow, as its API reference defines them.

A field that is not understood is an error. Where the reference leaves the choice to the cluster,
the wider reading is taken: an ipBlock covers the addresses of pods too.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_network
from itertools import chain
from typing import Any, NamedTuple

Object = Mapping[str, Any]
Labels = Mapping[str, str]
PROTOCOLS = ("SCTP", "TCP", "UDP")
LAST_PORT = 65535


class Unreadable(Exception):
    pass


class Ports(NamedTuple):
    protocol: str
    first: int
    last: int


ALL_PORTS = [Ports(protocol, 1, LAST_PORT) for protocol in PROTOCOLS]


@dataclass(eq=False)
class Host:
    """A pod, or with no namespace an address outside the cluster."""

    name: str
    address: IPv4Address
    namespace: str | None = None
    namespace_labels: Labels = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)
    named_ports: Iterable[tuple[str, Ports]] = ()


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Unreadable(complaint)


def fields(value: object, *known: str) -> Object:
    """The API server reads a null as if the field were not there."""
    if not isinstance(value, dict):
        raise Unreadable(f"expected a mapping, not {value!r}")
    for name in value:
        require(name in known, f"unknown field {name!r}")
    return {name: item for name, item in value.items() if item is not None}


def items(parent: Object, name: str) -> list[Any]:
    value = parent.get(name, [])
    require(isinstance(value, list), f"{name} must be a list")
    return list(value)


def texts(values: Iterable[Any]) -> list[str]:
    for value in values:
        require(isinstance(value, str), f"expected text, not {value!r}")
    return list(values)


class Selector:
    def __init__(self, source: object) -> None:
        selector = fields(source, "matchLabels", "matchExpressions")
        self.terms = [
            (key, "In", texts([value])) for key, value in selector.get("matchLabels", {}).items()
        ]
        for item in items(selector, "matchExpressions"):
            term = fields(item, "key", "operator", "values")
            operator, values = term["operator"], texts(items(term, "values"))
            fitting = ("In", "NotIn") if values else ("Exists", "DoesNotExist")
            require(operator in fitting, f"operator {operator!r} with the values {values}")
            self.terms.append((term["key"], operator, values))

    def matches(self, labels: Labels) -> bool:
        return all(
            (labels.get(key) in values if values else key in labels)
            == (operator in ("In", "Exists"))
            for key, operator, values in self.terms
        )


class PodPeer:
    def __init__(self, peer: Object, namespace: str) -> None:
        require(peer, "a peer must have a selector or an ipBlock")
        own_namespace = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
        self.namespaces = Selector(peer.get("namespaceSelector", own_namespace))
        self.pods = Selector(peer.get("podSelector", {}))

    def matches(self, host: Host) -> bool:
        return (
            host.namespace is not None
            and self.namespaces.matches(host.namespace_labels)
            and self.pods.matches(host.labels)
        )


class BlockPeer:
    def __init__(self, peer: Object) -> None:
        require(len(peer) == 1, "an ipBlock cannot be combined with a selector")
        block = fields(peer["ipBlock"], "cidr", "except")
        self.network, *self.exceptions = (
            ip_network(text) for text in texts([block["cidr"], *items(block, "except")])
        )
        for inner in self.exceptions:
            is_inside = inner[0] in self.network and inner.prefixlen > self.network.prefixlen
            require(is_inside, f"{inner} is not a part of {self.network}")

    def matches(self, host: Host) -> bool:
        return host.address in self.network and not any(
            host.address in exception for exception in self.exceptions
        )


def read_peer(source: object, namespace: str) -> PodPeer | BlockPeer:
    peer = fields(source, "podSelector", "namespaceSelector", "ipBlock")
    return BlockPeer(peer) if "ipBlock" in peer else PodPeer(peer, namespace)


class PortRule:
    def __init__(self, source: object) -> None:
        rule = fields(source, "protocol", "port", "endPort")
        protocol, port = rule.get("protocol", "TCP"), rule.get("port")
        require(protocol in PROTOCOLS, f"unknown protocol {protocol!r}")
        self.name = port if isinstance(port, str) else None
        self.ports = Ports(protocol, 1, LAST_PORT)
        if port is None or isinstance(port, str):
            require("endPort" not in rule, "an endPort needs a port that is a number")
            require(port is None or any(map(str.isalpha, port)), f"{port!r} is not a port's name")
        else:
            self.ports = Ports(protocol, port, rule.get("endPort", port))
            require(1 <= port <= self.ports.last <= LAST_PORT, f"no such ports: {dict(rule)}")

    def resolve(self, target: Host) -> list[Ports]:
        if self.name is None:
            return [self.ports]
        return [
            ports
            for name, ports in target.named_ports
            if name == self.name and ports.protocol == self.ports.protocol
        ]


class Rule:
    """An empty list of peers or of ports, like a missing one, means all of them."""

    def __init__(self, source: object, peers: str, namespace: str) -> None:
        rule = fields(source, peers, "ports")
        self.peers = [read_peer(peer, namespace) for peer in items(rule, peers)]
        self.ports = [PortRule(port) for port in items(rule, "ports")]

    def opens(self, peer: Host, target: Host) -> list[Ports]:
        if self.peers and not any(each.matches(peer) for each in self.peers):
            return []
        if not self.ports:
            return ALL_PORTS
        return [ports for rule in self.ports for ports in rule.resolve(target)]


class Policy:
    def __init__(self, source: Object, namespace: str) -> None:
        fields(source, "apiVersion", "kind", "metadata", "spec")
        require(source["apiVersion"] == "networking.k8s.io/v1", "unknown apiVersion")
        spec = fields(source.get("spec", {}), "podSelector", "policyTypes", "ingress", "egress")
        self.subjects = PodPeer({"podSelector": spec.get("podSelector", {})}, namespace)
        self.rules = {
            "Ingress": [Rule(rule, "from", namespace) for rule in items(spec, "ingress")],
            "Egress": [Rule(rule, "to", namespace) for rule in items(spec, "egress")],
        }
        implied = ["Ingress", "Egress"] if self.rules["Egress"] else ["Ingress"]
        self.directions = items(spec, "policyTypes") or implied
        require(set(self.directions) <= set(self.rules), f"unknown policyTypes {self.directions}")

    def networks(self) -> Iterator[IPv4Network | IPv6Network]:
        for rule in self.rules["Ingress"] + self.rules["Egress"]:
            for peer in rule.peers:
                if isinstance(peer, BlockPeer):
                    yield from (peer.network, *peer.exceptions)


def merge(ranges: Iterable[Ports]) -> list[Ports]:
    merged: list[Ports] = []
    for ports in sorted(ranges):
        if merged and merged[-1].protocol == ports.protocol and ports.first <= merged[-1].last + 1:
            merged[-1] = merged[-1]._replace(last=max(merged[-1].last, ports.last))
        else:
            merged.append(ports)
    return merged


def open_ports(policies: list[Policy], source: Host, target: Host) -> list[Ports]:
    """The ports of `target` that `source` may open: those that both ends allow."""

    def allowed_by(subject: Host, direction: str, peer: Host) -> list[Ports]:
        isolating = [
            policy.rules[direction]
            for policy in policies
            if direction in policy.directions and policy.subjects.matches(subject)
        ]
        if not isolating:
            return ALL_PORTS
        return [ports for rule in chain(*isolating) for ports in rule.opens(peer, target)]

    if source is target:
        return ALL_PORTS
    overlaps = (
        Ports(sent.protocol, max(sent.first, taken.first), min(sent.last, taken.last))
        for sent in allowed_by(source, "Egress", target)
        for taken in allowed_by(target, "Ingress", source)
        if sent.protocol == taken.protocol
    )
    return merge(ports for ports in overlaps if ports.first <= ports.last)
