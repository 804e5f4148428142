import os
import shutil
import subprocess
import tempfile

os.mkdir("a")
os.mkdir("b")
open("a/f", "w").close()
os.rename("a/f", "b/f")
shutil.copytree("b", "c")
with tempfile.TemporaryFile() as file:
    os.fchmod(file.fileno(), 0o600)
print(subprocess.check_output(["ls", "c"], text=True), end="")
