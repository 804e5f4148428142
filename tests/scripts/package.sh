#!/bin/bash
# Runs before each script of package_test, with the source tree as $0.
tree=$0

# Runs in $tree, independently of the make that runs the tests.
unset MAKEFLAGS MAKELEVEL SANITIZE
make() { command make -C "$tree" "$@" >&2; }

install_locally() {
	make install PREFIX="$PWD/usr"
	PATH=$PWD/usr/bin:$PATH
	cp -r usr/share/doc/avpol/examples .
}
