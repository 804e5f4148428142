"""Listens on loopback ports 443, 80 and 53, and resolves every name to 127.0.0.1 over TCP."""
import socket

https, http, dns = (socket.create_server(("127.0.0.1", port)) for port in (443, 80, 53))
open("up", "w").close()
while True:
    client = dns.accept()[0]
    query = client.recv(512)[2:]
    header = query[:2] + bytes.fromhex("81800001000100000000")
    reply = header + query[12:] + bytes.fromhex("c00c000100010000000000047f000001")
    client.send(len(reply).to_bytes(2, "big") + reply)
