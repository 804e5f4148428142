"""A small search engine: GET /search?q=WORDS gives the pages that match."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PAGES = {
    "https://example.org/quarters": "A business year has four quarters.",
    "https://example.org/charts": "A bar chart compares amounts by length.",
}


def search(query: str) -> list[dict[str, str]]:
    words = query.lower().split()
    return [
        {"url": url, "text": text}
        for url, text in PAGES.items()
        if any(word in text.lower() for word in words)
    ]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path != "/search":
            self.send_error(404)
            return
        query = " ".join(parse_qs(url.query).get("q", []))
        body = json.dumps({"results": search(query)}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("0.0.0.0", 8080), Handler).serve_forever()
