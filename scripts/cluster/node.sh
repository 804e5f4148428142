#!/bin/bash
# The part of with-kubernetes that runs pods.
declare directory scripts programs node services certificate key
pods=10.244.0.0/24

# The kubelet insists on these values, and they are the whole machine's. So it is shown mocks, and
# only the settings of this network namespace can be written at all.
protect_settings() {
	local setting file
	mount --bind /proc/sys /proc/sys
	mount --bind /proc/sys/net /proc/sys/net
	mount -o remount,bind,ro /proc/sys
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		file=/run/settings/${setting%=*}
		install -D -m 444 <(echo "${setting#*=}") "$file"
		mount --bind -o ro "$file" "/proc/sys/${setting%=*}"
	done
}

# What the node keeps in these fixed places must go with it.
protect_files() {
	mkdir "$directory"/{changes,work,log}
	mount -t overlay -o "lowerdir=/var/lib,upperdir=$directory/changes,workdir=$directory/work" overlay /var/lib
	mount --bind "$directory/log" /var/log
}

# move_into_cgroup PATH makes it in the hierarchy that PATH lies in.
move_into_cgroup() {
	local file
	mkdir "$1"
	for file in cpuset.cpus cpuset.mems; do
		[ ! -e "$1/$file" ] || [ ! -e "$1/tasks" ] || cat "$1/../$file" >"$1/$file"
	done
	echo $$ >"$1/cgroup.procs"
}

cgroup_mounts() {
	findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS
}

# Moves this process into new cgroups, which become the root of its next cgroup namespace. They lie
# under its present ones, except in version 2, where a cgroup with processes can hand nothing down.
make_root_cgroups() {
	local target type options present
	while read -r target type options; do
		present=
		[ "$type" = cgroup2 ] || present=$(awk -F: -v options=",$options," \
			'$2 && index(options, "," $2 ",") { print $3 }' /proc/self/cgroup)
		move_into_cgroup "$target$present/${directory##*/}"
	done < <(cgroup_mounts)
}

# Mounts /sys again: read-only, and with no cgroup in sight but the cluster's own.
protect_cgroups() {
	local mounts target type options
	mounts=$(cgroup_mounts)
	umount --lazy /sys
	mount -t sysfs -o ro sysfs /sys
	[[ $mounts = "/sys/fs/cgroup cgroup2 "* ]] || mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
	while read -r target type options; do
		mount --mkdir -t "$type" -o "$options" "$type" "$target"
		move_into_cgroup "$target/system"
	done <<<"$mounts"
}

prepare_network() {
	ip route add "$services" dev cni0
	# Packets between pods pass the node's rules too, so that Services and policies apply to them.
	sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-{iptables,ip6tables}=1 \
		net.ipv4.conf.cni0.route_localnet=1
	nft -f - <<-END
		table ip names {
			chain upstream {
				type nat hook prerouting priority dstnat
				ip daddr $node meta l4proto { tcp, udp } th dport 53 dnat to 127.0.0.1
			}
		}
	END
	echo "nameserver $node" >"$directory/pods.resolv.conf"
	install -D -m 644 /dev/stdin "$directory/cni/bridge.conflist" <<-END
		{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
			"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
			"ipam": {"type": "host-local", "subnet": "$pods", "gateway": "$node"}}]}
	END
}

start_containerd() {
	cat >"$directory/containerd.toml" <<-END
		version = 2
		root = "$directory/containerd"
		# The one would make a directory in /opt, and the other load a kernel module.
		disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "pause:local"
		restrict_oom_score_adj = true
		cni = { bin_dir = "/usr/lib/cni", conf_dir = "$directory/cni" }
	END
	start containerd --config "$directory/containerd.toml"
	await containerd test -S /run/containerd/containerd.sock
	install -D -t "$directory/pause" /bin/busybox
	test-node import pause:local "$directory/pause" /busybox sleep infinity
	install -D -t "$directory/coredns" "$programs/coredns"
	test-node import coredns:local "$directory/coredns" /coredns
	rm -r "$directory"/{pause,coredns}
}

start_kubelet() {
	cat >"$directory/kubelet.yml" <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		address: $node
		tlsCertFile: $certificate
		tlsPrivateKeyFile: $key
		authentication: {x509: {clientCAFile: $certificate}}
		clusterDNS: [10.96.0.10]
		clusterDomain: cluster.local
		resolvConf: $directory/pods.resolv.conf
		volumePluginDir: $directory/plugins
		protectKernelDefaults: true
		makeIPTablesUtilChains: false
		oomScoreAdj: 0
		failSwapOn: false
		# However full the machine's disk is, no pod is evicted and no image removed.
		evictionHard: {memory.available: 100Mi}
		imageGCHighThresholdPercent: 100
	END
	start kubelet --config "$directory/kubelet.yml" --kubeconfig "$KUBECONFIG" \
		--root-dir "$directory/kubelet" --hostname-override node --node-ip "$node"
}

start_controllers() {
	local alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
	start kube-controller-manager "${alone[@]}" --root-ca-file "$certificate" \
		--service-account-private-key-file "$key" --flex-volume-plugin-dir "$directory/plugins" \
		--pvclaimbinder-sync-period 2s
	start kube-scheduler "${alone[@]}"
	# A limit of 0 leaves the machine's connection table as it is.
	start kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override node --proxy-mode nftables \
		--cluster-cidr "$pods" --conntrack-max-per-core 0 --oom-score-adj 0
}

start_cluster() {
	protect_settings
	protect_cgroups
	protect_files
	# The taint of a new node would hold the first pods up for seconds.
	start_api_server --disable-admission-plugins TaintNodesByCondition
	prepare_network
	start_containerd
	await_api_server
	start_kubelet
	start_controllers
	test-node spare-volumes 16
	kubectl create -f "$scripts/cluster/dns.yml" >/dev/null
	await "the cluster's DNS" timeout 0.3 busybox nslookup -type=a kubernetes.default.svc.cluster.local 10.96.0.10
}
