"""A web site for tests, on a listening socket that it is given as stdin. With a certificate, TLS.

GET echoes the headers and POST the body, compressed if the client accepts that. /big is 8 MiB.
Each request's line is printed.
"""

import gzip
import socket
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.reply(b"x" * (8 << 20) if self.path == "/big" else bytes(self.headers))

    def do_POST(self) -> None:
        self.reply(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, body: bytes) -> None:
        self.send_response(200)
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            self.send_header("Content-Encoding", "gzip")
            body = gzip.compress(body)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        print(ascii(self.requestline), flush=True)


def serve(site: type[Site]) -> None:
    server = ThreadingHTTPServer(("", 0), site, bind_and_activate=False)
    server.socket = socket.socket(fileno=0)
    if len(sys.argv) > 1:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[1])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(Site)
