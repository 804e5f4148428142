"""Calls a tool through the example's client. Writes its stdout, or the error code, to stderr."""
import json
import sys
import time

from tool_client import Sandbox, SandboxError, derive_token

digest = json.load(open("out/containers/a/peers.json"))["peers"][0]["digest"]
sandbox = Sandbox("127.0.0.1", 8710, derive_token(b"master", sys.argv[1]), digest)
for _ in range(1000):
    try:
        with sandbox.turn("user") as turn:
            sys.exit(turn.call("sh", {"arguments": ["printf ran"]}).stdout)
    except SandboxError as error:
        if error.code != "unreachable":
            sys.exit(error.code)
    time.sleep(0.01)
