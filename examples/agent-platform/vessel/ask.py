"""An application on the front network: it asks one question, and saves the files in outbox/."""

import base64
import json
import sys
from http.client import HTTPConnection
from itertools import count
from pathlib import Path


def printable(text: str) -> str:
    """A model's text must not drive the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def save(name: str, content: bytes) -> Path:
    requested = Path("outbox", Path(name).name)
    paths = (requested.with_stem(f"{requested.stem}-{n}") if n > 1 else requested for n in count(1))
    path = next(path for path in paths if not path.exists())
    with path.open("xb") as file:
        file.write(content)
    return path


def main(user: str, agent: str, question: str) -> None:
    vessel = HTTPConnection("vessel", 8700)
    body = json.dumps({"question": question})
    try:
        vessel.request("POST", f"/agents/{agent}", body, {"X-Vessel-User": user})
        reply = json.load(vessel.getresponse())
    except OSError as error:
        sys.exit(f"ask: the vessel does not answer: {error}")
    if "error" in reply:
        sys.exit(f"ask: {printable(reply['error'])}")
    print(printable(reply["answer"]))
    for file in reply["files"]:
        print("saved", save(file["name"], base64.b64decode(file["content_base64"])))


if __name__ == "__main__":
    main(*sys.argv[1:])
