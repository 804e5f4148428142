#!/bin/bash
# The example, with its images on the node of a cluster that enforces NetworkPolicy.
cp -r /usr/local/share/doc/avpol/. .
cd examples/agent-platform || exit
./make-images
install -D -t "$mock_directory/root/avpol/bin" /usr/local/bin/avp-{pod,run,probe,sandbox,egress,verify}
test-node import example/avpol-runtime:1 "$mock_directory/root"
"$source/tests/kubernetes/network_policy.py" enforce --follow &>/dev/null &
kubectl config view --flatten >"$home/kubeconfig"
export KUBECONFIG=$home/kubeconfig

afterwards() {
	[ "$(kubectl get -n assistant deployments,statefulsets,networkpolicies,secrets -o name |
		cut -d / -f 1 | uniq)" = secret ]
}
