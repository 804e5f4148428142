"""Listens on each address, connects to it, and prints `ok` or the errno name.

An argument is `tcp` or the path of a Unix socket, in which `%` is a NUL byte.
"""
import errno
import socket
import sys

for argument in sys.argv[1:]:
    if argument == "tcp":
        family, address = socket.AF_INET, ("127.0.0.1", 8000)
    else:
        family, address = socket.AF_UNIX, argument.replace("%", "\0")
    server, client = socket.socket(family), socket.socket(family)
    server.bind(address)
    server.listen()
    print(errno.errorcode.get(client.connect_ex(address), "ok"))
