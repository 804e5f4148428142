"""A mock of a model API for web_site.py's server. The request's `model` selects the behaviour."""

import json
import re
import threading

from web_site import Site, serve

PREFIX_SIZE = 32


class MockModel(Site):
    def do_POST(self) -> None:
        # Logged on arrival, because some behaviours send no reply.
        print(self.path, flush=True)
        match = re.search(rb'"model":"(\w+)"', self.rfile.read(PREFIX_SIZE))
        behaviour = match[1].decode() if match else ""
        self.close_connection = True
        if behaviour == "early_429":
            self.send_json(429, {"error": {"message": "rate limit"}})
            return
        self.rfile.read(int(self.headers["Content-Length"]) - PREFIX_SIZE)
        if behaviour == "stalled_body":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{\n")
        if behaviour in ("no_reply", "stalled_body"):
            threading.Event().wait()
        elif behaviour == "overloaded":
            self.send_json(503, {"error": {"message": "overloaded"}})
        elif behaviour == "prompt_reply":
            self.send_json(200, {"id": "reply_1"})

    def send_json(self, status: int, document: object) -> None:
        body = json.dumps(document)
        # One write, so that the reset of an early close cannot discard a part of it.
        self.wfile.write(
            f"HTTP/1.1 {status} Mock\r\nContent-Type: application/json\r\nRetry-After-Ms: 1\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )


serve(MockModel)
