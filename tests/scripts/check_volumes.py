"""Checks that the volume sources of service `c` exist. Stdin is `docker compose config` as JSON."""
import json
import os
import sys

for volume in json.load(sys.stdin)["services"]["c"]["volumes"]:
    source = volume.get("source", "/").replace("$$", "$")
    assert os.path.exists(source), source
    if volume["target"].startswith("/mnt/"):
        print(open(source + "/file").read(), end="")
