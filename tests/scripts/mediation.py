"""The cases of mediation_test. The argument names the function to run."""
import ctypes
import errno
import os
import socket
import sys
import threading

libc = ctypes.CDLL(None, use_errno=True)


def print_errno(function, *arguments, **options):
    try:
        function(*arguments, **options)
        print("ok", end=" ")
    except OSError as error:
        print(errno.errorcode[error.errno], end=" ")


def call_libc(name, *arguments):
    if getattr(libc, name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)


def print_mode(file):
    print("%o" % (os.stat(file).st_mode & 0o7777), end=" ")


def chmod_path_forms():
    for number, path in enumerate(
        ["a/f", "./a//f", "dir/../f", "absolute", "../outside/a/f", os.getcwd() + "/a/f"]
    ):
        os.chmod(path, 0o600 + number)
        print_mode("a/f")
    os.chmod("../f", 0o640, dir_fd=os.open("dir", os.O_PATH))
    print_mode("a/f")
    os.chdir("a")
    os.chmod("f", 0o644)
    os.chmod("..", 0o700)
    print_mode("f")
    print_mode("..")


def chmod_invalid_paths():
    for path in [
        "none",
        "",
        "f/",
        "link/",
        "f/x",
        "loop",
        "dangling",
        "shut/x",
        "x" * 256,
        "x/" * 2048,
    ]:
        print_errno(os.chmod, path, 0)
    print_errno(os.chmod, "f", 0, dir_fd=99)
    print_errno(call_libc, "chmod", 8, 0)
    print_errno(call_libc, "fchownat", -100, b"f", -1, -1, 1)
    print_errno(os.chown, "f", 1, 1)


def change_by_descriptor():
    file, path = os.open("f", os.O_RDONLY), os.open("f", os.O_PATH)
    os.rename("f", "g")
    os.fchmod(file, 0o600)
    print_mode("g")
    print_errno(os.fchown, file, os.getuid(), -1)
    print_errno(os.fchmod, path, 0)
    print_errno(os.fchmod, 99, 0)
    print_errno(call_libc, "fchmod", -100, 0)
    print_errno(call_libc, "fchownat", path, b"", -1, -1, 0x1000)


def chmod_through_proc_self():
    os.dup2(os.open("f", os.O_PATH), 0)
    for number, path in enumerate(
        [
            "/proc/self/fd/0",
            "/dev/fd/0",
            "/dev/stdin",
            "alias",
            "/proc/thread-self/fd/0",
            "/proc/%d/fd/0" % os.getpid(),
            "/proc/self/cwd/f",
        ]
    ):
        os.chmod(path, 0o600 + number)
        print_mode("f")
    os.chmod("f", 0o640, follow_symlinks=False)
    print_mode("f")
    thread = threading.Thread(target=os.chmod, args=("/dev/fd/0", 0o644))
    thread.start()
    thread.join()
    print_mode("f")


def chmod_unlinked_files():
    file = os.open(".", os.O_TMPFILE | os.O_RDWR)
    os.fchmod(file, 0o601)
    print_mode(file)
    call_libc("linkat", -100, b"/proc/self/fd/%d" % file, -100, b"named", 0x400)
    os.fchmod(file, 0o602)
    print_mode("named")
    file = os.open("d/f", os.O_RDONLY)
    os.unlink("d/f")
    os.rmdir("d")
    os.fchmod(file, 0o603)
    print_mode(file)


def set_times():
    os.utime("f", ns=(1, 2000000003))
    print(os.stat("f").st_mtime_ns, end=" ")
    os.utime(os.open("f", os.O_RDONLY), (4, 5))
    print(os.stat("f").st_atime, end=" ")
    os.utime("link", (6, 7), follow_symlinks=False)
    print(os.lstat("link").st_mtime, end=" ")
    os.utime("f")
    print(os.stat("f").st_mtime > 1e9, end=" ")
    print_errno(call_libc, "utimensat", -100, b"f", (ctypes.c_long * 4)(0, -5, 0, 0), 0)
    print_errno(call_libc, "utimensat", -100, b"f", 8, 0)
    print_errno(os.lchown, "link", -1, -1)


def set_times_with_legacy_syscalls():
    def pack_times(*values):
        return (ctypes.c_long * 4)(*values)

    for call in [
        (132, b"f", pack_times(1, 2)),
        (235, b"f", pack_times(3, 4, 5, 6)),
        (261, os.open("f", 0), None, pack_times(7, 8, 9, 10)),
    ]:
        call_libc("syscall", *call)
        print(os.stat("f").st_mtime_ns, end=" ")
    print_errno(call_libc, "syscall", 235, b"f", pack_times(0, 1000000, 0, 0))


def set_attributes():
    os.setxattr("link", "user.a", b"x\0y")
    print(len(os.getxattr("f", "user.a")), end=" ")
    print_errno(os.setxattr, "f", "user.a", b"", os.XATTR_CREATE)
    print_errno(os.setxattr, "link", "user.a", b"", follow_symlinks=False)
    print_errno(os.setxattr, "f", "user." + "a" * 251, b"")
    print_errno(os.setxattr, "f", "user.a", bytes(65537))
    print_errno(os.setxattr, "f", "trusted.a", b"")
    print_errno(os.removexattr, os.open("f", 0), "user.a")
    print_errno(os.removexattr, "f", "user.a")


def listen_on_unix_socket():
    server = socket.socket(socket.AF_UNIX)
    print_errno(server.listen)
    server.bind("s")
    print_errno(server.listen)
    print_errno(call_libc, "listen", 1, 1)
    print_errno(call_libc, "listen", 99, 1)


def listen_on_port_zero():
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    thread = threading.Thread(target=print_errno, args=(server.listen,))
    thread.start()


def chmod_outside_workspace():
    file = os.open("../f", os.O_RDONLY)
    for target in [
        "../f",
        "link",
        "up/f",
        "../ws2",
        "../g (deleted)",
        file,
        "/dev/fd/%d" % file,
        "..",
    ]:
        print_errno(os.chmod, target, 0o700)
    print_mode(file)


def chmod_moved_file():
    file = os.open("f", os.O_RDONLY)
    open("go").read()
    print_errno(os.fchmod, file, 0)
    open("next", "w")
    open("go").read()
    print_errno(os.fchmod, file, 0)


def chmod_during_symlink_race():
    def swap_link():
        while threading.main_thread().is_alive():
            for target in "../f", "f":
                os.symlink(target, "new")
                os.rename("new", "link")

    threading.Thread(target=swap_link).start()
    counts = [0, 0]
    while min(counts) < 100:
        counts[os.readlink("link") == "f"] += 1
        libc.chmod(b"link", 0o600)
    print_mode("f")
    print_mode("../f")


def chmod_supervisor_files():
    for path in ["/dev/stdout"] + [
        "/proc/%s/fd/%d" % (pid, fd) for fd in range(20) for pid in ("self", os.getppid())
    ]:
        libc.chmod(path.encode(), 0o600)


def chmod_while_not_dumpable():
    file = os.open("f", 0)
    libc.prctl(4, 0, 0, 0, 0)
    print_errno(os.chmod, "f", 0o600)
    print_errno(os.fchmod, file, 0o600)


def listen_on_ports():
    closed, allowed = map(int, open("ports").read().split())

    def create_socket():
        result = socket.socket()
        result.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        return result

    print_errno(create_socket().listen)
    bound = create_socket()
    bound.bind(("127.0.0.1", allowed))
    print_errno(bound.listen)
    stale = create_socket()
    print_errno(stale.connect, ("127.0.0.1", closed))
    print(libc.listen(stale.fileno(), 1) < 0 and ctypes.get_errno() == errno.EACCES)


globals()[sys.argv[1]]()
