#!/bin/bash
# Builds greet-1.0-py3-none-any.whl, whose console script `greet` prints "hello".
metadata=greet-1.0.dist-info
mkdir -p greet $metadata
printf 'Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n' >$metadata/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$metadata/WHEEL
printf '[console_scripts]\ngreet = greet:main\n' >$metadata/entry_points.txt
: >$metadata/RECORD
echo 'def main(): print("hello")' >greet/__init__.py
/usr/bin/python3 -m zipfile -c greet-1.0-py3-none-any.whl greet $metadata
rm -r greet $metadata
