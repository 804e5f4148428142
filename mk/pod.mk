# avp-pod, which prepares and starts a container on Kubernetes.

PROGRAMS += $(BUILD)/bin/avp-pod

$(BUILD)/bin/avp-pod: SERVER_LIBS = -l:libarchive.a -lacl -lz -lresolv
$(BUILD)/bin/avp-pod: $(call objects,$(wildcard runtime/helpers/pod/*.c base/*.c) runtime/servers/sandbox/tree.c)
	$(link_server)
