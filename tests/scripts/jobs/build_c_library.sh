#!/bin/bash
# Builds, tests and installs a shared library with make.
mkdir src tests
echo 'int twice(int);' >src/twice.h
echo 'int twice(int n) { return 2 * n; }' >src/twice.c
printf '#include <stdio.h>\n#include "twice.h"\nint main(void) { return printf("%%d\\n", twice(21)) < 0; }\n' >tests/check.c
cat >Makefile <<'END'
CFLAGS += -Isrc -fPIC -MMD
test: tests/check; LD_LIBRARY_PATH=. $<
tests/check: tests/check.o libtwice.so; $(CC) $< -L. -ltwice -o $@
libtwice.so: src/twice.o; $(CC) -shared $^ -o $@
install: libtwice.so; install -D -m 644 $< out/lib/$<
END
make -s -j4 test install
ls out/lib
