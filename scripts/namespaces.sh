#!/bin/bash
# What with-docker and with-kubernetes share: new network, mount and process namespaces with no uplink,
# and a directory that goes when they do. So does each cgroup that is named like the directory.
PATH=$PATH:/usr/sbin:/sbin

cannot() {
	echo "${0##*/}: $*" >&2
	exit 77
}

check_namespaces() {
	[ "$EUID" -eq 0 ] || cannot "this needs root"
	unshare --net --mount --pid --fork true 2>/dev/null || cannot "namespaces cannot be made"
}

prepare_namespaces() {
	ip link set lo up
	echo "nameserver 127.0.0.1" >"$directory/resolv.conf"
	mount -t tmpfs -o mode=755 tmpfs /run
	# It may be a link into the /run that is now hidden.
	resolver=$(realpath -m /etc/resolv.conf)
	[ -e "$resolver" ] || install -D /dev/null "$resolver"
	mount --bind "$directory/resolv.conf" "$resolver"
	unset PRIVATE_{ENGINE,CLUSTER} {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
}

clean_up() {
	for _ in {1..100}; do
		find /sys/fs/cgroup -depth -type d -path "*/${directory##*/}*" -delete 2>/dev/null && break
		sleep 0.1
	done
	rm -rf --one-file-system "$directory"
}

# run_in_namespaces NAME WORD... runs `$0 --inside DIRECTORY WORD...` there, and exits with its status.
run_in_namespaces() {
	directory=$(mktemp -d "/tmp/avpol-$1.XXXXXX")
	shift
	chmod 755 "$directory"
	trap clean_up EXIT
	# Whatever ends this script ends the namespace first.
	trap 'kill -KILL $!; wait $!; exit 143' HUP TERM
	trap : INT
	env --default-signal=INT,QUIT unshare --net --mount --propagation private --pid --mount-proc \
		--kill-child "$0" --inside "$directory" "$@" <&0 &
	status=0
	while wait $! && status=0 || status=$?; kill -0 $! 2>/dev/null; do :; done
	exit "$status"
}
