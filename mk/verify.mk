# avp-verify. avpc links its reader of signatures too.

PROGRAMS += $(BUILD)/bin/avp-verify

$(BUILD)/bin/avp-verify: $(call objects,$(wildcard runtime/helpers/verify/*.c) base/arena.c base/buffer.c base/files.c) \
		$(SERVER) $(LIBAVP)
	$(link_server)
