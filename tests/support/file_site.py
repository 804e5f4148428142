"""A mock web server that serves the files of $SITE_DIRECTORY: a registry, or a git repository."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from web_site import Site, serve


class FileSite(Site):
    def do_GET(self) -> None:
        path = Path(os.environ["SITE_DIRECTORY"] + urlsplit(self.path).path)
        if path.is_dir():
            path /= "index.html"
        if not path.is_file():
            self.send_error(404)
            return
        body = path.read_bytes()
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if path.suffix == ".html" else "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


serve(FileSite)
