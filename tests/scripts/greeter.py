"""Listens on loopback, prints the port, and sends one line to each client."""
import socket

server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    server.accept()[0].send(b"served\n")
