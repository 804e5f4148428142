"""Any OpenAI-compatible model, through the gate. This side never has the real key."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse

from peers import Peer
from tool_client import Json

# Longer than the gate's idle time, so that the gate is the one to say what went wrong.
SILENCE_SECONDS = 120


class ModelError(Exception):
    pass


def events(stream: Iterable[bytes]) -> Iterator[Json]:
    for line in stream:
        field, _, data = line.strip().partition(b":")
        if field == b"data" and data.strip() != b"[DONE]":
            yield json.loads(data)


def add_to_call(calls: dict[int, Json], part: Json) -> None:
    empty = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
    call = calls.setdefault(part.get("index", len(calls)), empty)
    call["id"] = part.get("id") or call["id"]
    for key in call["function"]:
        call["function"][key] += (part.get("function") or {}).get(key) or ""


def join_message(stream: Iterable[bytes]) -> Json:
    """The assistant's message, from the pieces in which it is streamed."""
    text: list[str] = []
    calls: dict[int, Json] = {}
    is_finished = False
    for event in events(stream):
        if "error" in event:
            raise ModelError(f"the model failed: {event['error']}")
        for choice in event["choices"]:
            delta = choice.get("delta") or {}
            text.append(delta.get("content") or "")
            for part in delta.get("tool_calls") or []:
                add_to_call(calls, part)
            is_finished |= bool(choice.get("finish_reason"))
    if not is_finished:
        raise ModelError("the model's reply was cut short")
    message: Json = {"role": "assistant", "content": "".join(text)}
    return message | {"tool_calls": list(calls.values())} if calls else message


@dataclass
class Model:
    gate: Peer
    name: str = os.environ.get("MODEL", "")

    def reply_to(self, messages: list[Json], tools: list[Json]) -> Json:
        if not self.name:
            with self.request("GET", "/v1/models") as reply:
                self.name = json.load(reply)["data"][0]["id"]
        # Streamed, a long reply never looks idle to the gate.
        body = {"model": self.name, "messages": messages, "tools": tools, "stream": True}
        with self.request("POST", "/v1/chat/completions", json.dumps(body)) as reply:
            return join_message(reply)

    @contextmanager
    def request(self, method: str, path: str, body: str | None = None) -> Iterator[HTTPResponse]:
        headers = {"Authorization": f"Bearer {self.gate.token}", "Content-Type": "application/json"}
        try:
            with closing(HTTPConnection(self.gate.host, self.gate.port, SILENCE_SECONDS)) as gate:
                gate.request(method, path, body, headers)
                reply = gate.getresponse()
                if reply.status != 200:
                    cause = reply.read(1000).decode(errors="replace").strip()
                    raise ModelError(f"the model call got status {reply.status}: {cause}")
                yield reply
        except (OSError, HTTPException, ValueError, LookupError) as error:
            raise ModelError(f"no usable reply from the model: {error!r}") from error
