"""An OpenAI-compatible model for tests, started like web_site.py.

The question is its script: a JSON list of steps, each a list of [TOOL, ARGUMENTS] calls. After the
last step it answers with the system prompt and all that the tools said. It streams in small pieces.
"""

import json
from collections.abc import Iterator
from typing import Any

from web_site import Site, serve

KEY = "sk-example-model-key"
# The script for the question in the example's README.
KNOWN_QUESTIONS = {"Draw this year's sales.": '[[["chart", {}]]]'}


def pieces(text: str) -> list[str]:
    return [text[at:at + 7] for at in range(0, len(text), 7)]


def deltas(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    messages = request["messages"]
    asked_at = max(i for i, message in enumerate(messages) if message["role"] == "user")
    question = messages[asked_at]["content"]
    steps = json.loads(KNOWN_QUESTIONS.get(question, question))
    done = sum("tool_calls" in message for message in messages)
    if done == len(steps):
        lines = [
            f"model: {request['model']}",
            "tools: " + " ".join(sorted(tool["function"]["name"] for tool in request["tools"])),
            *(message["content"] for message in messages[:asked_at]),
            *(f"{m['tool_call_id']}: {m['content']}" for m in messages if m["role"] == "tool"),
        ]
        yield from ({"content": piece} for piece in pieces("\n".join(lines)))
        return
    for index, (name, arguments) in enumerate(steps[done]):
        yield {"tool_calls": [{"index": index, "id": name, "function": {"name": name}}]}
        for piece in pieces(json.dumps(arguments)):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


class Model(Site):
    def do_GET(self) -> None:
        self.reply(json.dumps({"data": [{"id": "scripted"}]}).encode())

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return self.send_error(401)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for delta in deltas(request):
            self.send_event(json.dumps({"choices": [{"delta": delta, "finish_reason": None}]}))
        self.send_event(json.dumps({"choices": [{"delta": {}, "finish_reason": "stop"}]}))
        self.send_event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def send_event(self, data: str) -> None:
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))


if __name__ == "__main__":
    serve(Model)
