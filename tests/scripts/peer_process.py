"""Creates one resource, prints a line, and sleeps.

Usage: peer_process.py idle | session | pty | tcp | unix PATH
A `%` in PATH is a NUL byte, for an abstract socket.
"""
import os
import socket
import sys
import time

mode, address = sys.argv[1], "up"
if mode == "session":
    os.setsid()
elif mode == "pty":
    address = os.ttyname(os.openpty()[1])
elif mode == "tcp":
    server = socket.create_server(("127.0.0.1", 0), backlog=99)
    address = server.getsockname()[1]
elif mode == "unix":
    server = socket.socket(socket.AF_UNIX)
    server.bind(sys.argv[2].replace("%", "\0"))
    server.listen(99)
else:
    assert mode == "idle", mode
print(address)
time.sleep(60)
