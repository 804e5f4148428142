"""The agent server. It keeps no conversation: the caller sends the history with each question.

    GET  /agents        the agents that can be served now
    POST /agents/NAME   {"question": TEXT, "history": [...]}, with the user in X-Vessel-User
"""

import base64
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent import Agent
from model import Model, ModelError
from peers import read_peers
from tool_client import Json, Sandbox, SandboxError

PORT = 8700
BODY_LIMIT = 4 << 20


def read_agents() -> dict[str, Agent]:
    """Anew for each request, so that the digests are those of the latest `avpc up`."""
    peers = read_peers()
    return {
        name: Agent(
            Sandbox(peer.host, peer.port, peer.token, peer.digest, peer.replicas),
            Model(peers["gate.model"]),
            peers.get("search"),
        )
        for name, peer in peers.items()
        if peer.kind == "sandbox"
    }


def can_serve(agent: Agent) -> bool:
    try:
        agent.sandbox.check()
    except SandboxError:
        return False
    return True


def parse_question(body: bytes) -> tuple[str, list[Json]]:
    request = json.loads(body)
    if not isinstance(request, dict) or not isinstance(request.get("question"), str):
        raise ValueError("the body needs a question")
    history = request.get("history", [])
    if not isinstance(history, list) or not all(
        isinstance(message, dict) and message.get("role") in ("user", "assistant")
        for message in history
    ):
        raise ValueError("the history is a list of the user's and the assistant's messages")
    return request["question"], history


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_GET(self) -> None:
        if self.path != "/agents":
            return self.reply(404, {"error": "there is no such path"})
        agents = [name for name, agent in read_agents().items() if can_serve(agent)]
        self.reply(200, {"agents": agents})

    def do_POST(self) -> None:
        try:
            question, history = parse_question(self.read_body())
        except (ValueError, RecursionError) as error:
            return self.reply(400, {"error": str(error)})
        agent = read_agents().get(self.path.removeprefix("/agents/"))
        user = self.headers["X-Vessel-User"]
        if not agent:
            return self.reply(404, {"error": "there is no such agent"})
        if not user:
            return self.reply(400, {"error": "X-Vessel-User must name the user"})
        try:
            answer = agent.answer(user, question, history)
        except SandboxError as error:
            return self.reply(503, {"error": str(error)})
        except ModelError as error:
            return self.reply(502, {"error": str(error)})
        files = [
            {
                "name": file.name,
                "media_type": file.media_type,
                "content_base64": base64.b64encode(file.content).decode(),
            }
            for file in answer.files
        ]
        self.reply(200, {"answer": answer.text, "files": files})

    def read_body(self) -> bytes:
        size = int(self.headers.get("Content-Length", 0))
        if not 0 <= size <= BODY_LIMIT:
            raise ValueError(f"the body may have {BODY_LIMIT} bytes at most")
        return self.rfile.read(size)

    def reply(self, status: int, content: Json) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("0.0.0.0", PORT), Handler).serve_forever()
