import os

master, slave = os.openpty()
os.write(master, b"a\n")
print(os.read(slave, 9))
