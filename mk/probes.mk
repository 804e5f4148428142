# avp-probe. It is static, so that it runs in any image and under any file rules.

PROBE_SOURCES := $(wildcard probes/agent/*.c) compiler/model/tables/tables.c
PROGRAMS += $(BUILD)/bin/avp-probe

$(BUILD)/bin/avp-probe: $(call musl_objects,$(PROBE_SOURCES))
	$(link_musl)
