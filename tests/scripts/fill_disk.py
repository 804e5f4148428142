"""Allocates disk space by one method, creates the file `ready`, and waits for the file `go`.

Usage: fill_disk.py FUNCTION MEBIBYTES
"""
import ctypes
import os
import socket
import sys
import threading
import time

MIB = 1 << 20
mebibytes = int(sys.argv[2])
workspace = os.open(".", os.O_RDONLY)


def create_file(name):
    fd = os.open(str(name), os.O_RDWR | os.O_CREAT)
    os.write(fd, bytes(MIB))
    return fd


def create_unlinked_file():
    fd = create_file("gone")
    os.unlink("gone")
    return fd


def wait_for_test():
    os.close(os.open("ready", os.O_CREAT, dir_fd=workspace))
    while not os.access("go", os.F_OK, dir_fd=workspace):
        time.sleep(0.01)


def write_plain_files():
    for i in range(mebibytes):
        create_file(i)


def write_in_unreadable_directory():
    os.makedirs("a/b")
    files = [os.open(f"a/b/{i}", os.O_RDWR | os.O_CREAT) for i in range(mebibytes)]
    os.chmod("a/b", 0)
    os.chmod("a", 0)
    for fd in files:
        os.write(fd, bytes(MIB))
        os.close(fd)


def create_empty_files():
    for i in range(mebibytes * 1024):
        os.close(os.open(str(i), os.O_CREAT))


def create_hard_links():
    open("f", "w").close()
    for i in range(mebibytes * 1024):
        os.link("f", str(i))


def write_beyond_path_max():
    for _ in range(30):
        os.mkdir("d" * 200)
        os.chdir("d" * 200)
    for i in range(mebibytes):
        os.close(create_file(i))


def preallocate_files():
    for i in range(mebibytes):
        os.posix_fallocate(os.open(str(i), os.O_RDWR | os.O_CREAT), 0, MIB)


def set_extended_attributes():
    for i in range(mebibytes * 16):
        open(str(i), "w").close()
        os.setxattr(str(i), "user.a", bytes(65000))


def hold_unlinked_files():
    for _ in range(mebibytes):
        create_unlinked_file()


def hold_tmpfiles():
    for _ in range(mebibytes):
        os.write(os.open(".", os.O_TMPFILE | os.O_RDWR), bytes(MIB))


def hold_in_grandchild_of_thread():
    def fork_twice():
        if os.fork():
            os.wait()
            return
        if os.fork():
            os.wait()
            os._exit(0)
        hold_unlinked_files()
        wait_for_test()
        os._exit(0)

    thread = threading.Thread(target=fork_twice)
    thread.start()
    thread.join()


def hold_in_mappings():
    for _ in range(mebibytes):
        fd = create_unlinked_file()
        ctypes.CDLL(None).mmap(None, 4096, 1, 1, fd, None)
        os.close(fd)


def hold_in_socket_queue():
    sockets = socket.socketpair()
    for _ in range(mebibytes):
        fd = create_unlinked_file()
        socket.send_fds(sockets[0], [b"x"], [fd])
        os.close(fd)
    return sockets


def hold_while_not_dumpable():
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
    hold_unlinked_files()


def write_at_fixed_rate():
    for i in range(9999):
        open(str(i), "wb").write(bytes(65536))
        os.write(1, b".")
        time.sleep(0.004)


# The reference keeps returned sockets open during the wait.
resources = globals()[sys.argv[1]]()
wait_for_test()
