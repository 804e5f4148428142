"""Sends an ioctl, and prints "ok" or the errno name. Usage: send_ioctl.py PATH REQUEST NAME

Bytes 8 and up of the argument are the name field of struct btrfs_ioctl_vol_args.
"""
import errno
import fcntl
import os
import sys

argument = bytearray((b"\7" + bytes(7) + sys.argv[3].encode()).ljust(4096, b"\0"))
descriptor = os.open(sys.argv[1], os.O_RDONLY)
try:
    fcntl.ioctl(descriptor, int(sys.argv[2], 0), argument)
    print("ok", end="")
except OSError as error:
    print(errno.errorcode[error.errno], end="")
