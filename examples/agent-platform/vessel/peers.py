"""Whom the deployment lets this container call, and with which token."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from tool_client import Json, derive_token

PEERS = Path("/avpol/policy/peers.json")


@dataclass(frozen=True)
class Peer:
    kind: str
    host: str
    port: int
    token: str = field(repr=False)
    digest: str
    replicas: tuple[str, ...]


def read_token(source: Json) -> str:
    secret = (
        Path(source["file"]).read_bytes()
        if "file" in source
        else os.environb[source["variable"].encode()]
    )
    if "hmac_of" in source:
        return derive_token(secret, source["hmac_of"])
    return secret.decode().strip()


def read_peers() -> dict[str, Peer]:
    return {
        peer["name"]: Peer(
            peer["kind"],
            peer["host"],
            peer["port"],
            read_token(peer["token"]) if "token" in peer else "",
            peer.get("digest", ""),
            tuple(peer.get("replicas", ())),
        )
        for peer in json.loads(PEERS.read_text())["peers"]
    }
