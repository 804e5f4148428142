"""Prints framed LSP messages that open the file `f`, with an invalid port, and hover in it."""
import json

document = {"uri": "file:///none/p.avpol"}
text = open("f", encoding="utf-8", newline="").read().replace("443", "443443")
position = {"line": 4, "character": 20}
for message in [
    dict(id=1, method="initialize"),
    dict(method="textDocument/didOpen", params={"textDocument": dict(document, text=text)}),
    dict(id=2, method="textDocument/hover", params=dict(textDocument=document, position=position)),
    dict(id=3, method="shutdown"),
]:
    body = json.dumps(message)
    print(f"Content-Length: {len(body)}\r\n\r\n{body}", end="")
