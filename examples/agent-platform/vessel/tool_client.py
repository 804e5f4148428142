"""A standalone client for avp-sandbox, after docs/reference/sandbox.openapi.yaml. Copy it freely.

    sandbox = Sandbox("analyst", 8710, derive_token(master, "sandbox:analyst"), digest)
    with sandbox.turn("user-1") as turn:
        print(turn.call("bash", {"arguments": ["echo hello"]}).stdout)
"""

import base64
import hmac
import json
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection, HTTPException
from typing import Any

Json = dict[str, Any]

REPLY_SECONDS = 10
# Longer than a turn lasts by default, so that the sandbox's own limits are what ends a call.
CALL_SECONDS = 660


def derive_token(master: bytes, label: str) -> str:
    """The token that `token from MASTER` gives, for "sandbox:NAME" or "egress:GATE"."""
    return hmac.new(master, label.encode(), "sha256").hexdigest()


class SandboxError(Exception):
    """`code` is one of the API's errors, or "unreachable", "not_confined" or "other_digest"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: Json


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Result:
    outcome: str
    exit_code: int | None
    message: str
    stdout: str
    stderr: str
    truncated: bool
    files: list[File]
    refused_files: dict[str, str]  # the reason for each name

    @classmethod
    def from_json(cls, result: Json) -> "Result":
        return cls(
            result["outcome"],
            result["exit_code"],
            result["message"],
            result["stdout"],
            result["stderr"],
            result["truncated"],
            [
                File(file["name"], file["media_type"], base64.b64decode(file["content_base64"]))
                for file in result["files"]
            ],
            {file["name"]: file["reason"] for file in result["refused_files"]},
        )


@dataclass(frozen=True)
class Sandbox:
    host: str
    port: int
    token: str = field(repr=False)
    digest: str  # of the bundle that it must be running
    replicas: tuple[str, ...] = ()  # a host for each, where there are several

    def holder(self, key: str) -> "Sandbox":
        """The replica with this turn's workspace. Any process that has the key finds the same."""
        if not self.replicas:
            return self
        return replace(self, host=self.replicas[int(key, 16) % len(self.replicas)], replicas=())

    def check(self) -> None:
        """Raises unless it confines its calls, and by the deployed policy."""
        status = self.request("GET", "/v1/status")
        if status["confined"] is not True:
            raise SandboxError("not_confined", f"{self.host} does not confine its calls")
        if status["digest"] != self.digest:
            raise SandboxError("other_digest", f"{self.host} does not run the deployed policy")

    def tools(self) -> list[Tool]:
        return [
            Tool(tool["name"], tool["description"], tool["input_schema"])
            for tool in self.request("GET", "/v1/tools")["tools"]
        ]

    @contextmanager
    def turn(self, owner: str) -> Iterator["Turn"]:
        """A workspace that the calls inside share, and that is gone afterwards."""
        key = secrets.token_hex(16)
        sandbox, path = self.holder(key), f"/v1/turns/{key}"
        sandbox.request("PUT", path, {"owner": owner})
        try:
            # A server that restarts forgets the turn, so this holds for all of its calls.
            sandbox.check()
            yield Turn(sandbox, owner, path)
        finally:
            # If this does not arrive, the turn ends when its time is up.
            with suppress(SandboxError):
                sandbox.request("DELETE", path)

    def request(
        self, method: str, path: str, body: Json | None = None, seconds: float = REPLY_SECONDS
    ) -> Json:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with closing(HTTPConnection(self.host, self.port, timeout=seconds)) as connection:
                connection.request(method, path, json.dumps(body) if body else None, headers)
                reply = connection.getresponse()
                content = reply.read()
        except (OSError, HTTPException) as error:
            raise SandboxError("unreachable", f"{self.host}: {error}") from error
        try:
            answer: Json = json.loads(content or b"{}")
        except ValueError:
            raise SandboxError("bad_request", reply.reason) from None
        if reply.status >= 300:
            raise SandboxError(answer.get("error", "bad_request"), answer.get("message", ""))
        return answer


@dataclass(frozen=True)
class Turn:
    sandbox: Sandbox
    owner: str
    path: str

    def call(self, tool: str, tool_input: Json) -> Result:
        body = {"owner": self.owner, "tool": tool, "input": tool_input}
        result = self.sandbox.request("POST", f"{self.path}/calls", body, CALL_SECONDS)
        return Result.from_json(result)
