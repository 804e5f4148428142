# The servers, and what they share in runtime/servers/common/. Nothing here may include compiler/.

SERVER := $(BUILD)/objects/server.a
SERVER_LIBS := -levent_openssl -levent_extra -levent_core -ljansson -lssl -lcrypto -lpcre2-8

$(SERVER): $(call objects,$(wildcard runtime/servers/common/*.c))

# A server is static, so that it runs in any image. The sanitizers need dynamic linking.
NO_MODULES := $(call objects,runtime/libc/no_modules.c)
ifndef SANITIZE
STATIC_LINK_FLAGS := -static-pie -specs=$(STATIC_SPECS) \
	$(foreach name,dlopen getaddrinfo gethostbyname getprotobynumber getservbyname,-Wl,--wrap=$(name))
endif
$(addprefix $(BUILD)/bin/avp-,sandbox egress verify pod): $(NO_MODULES) | $(STATIC_SPECS)
define link_server
$(announce)
$(LINK) $(STATIC_LINK_FLAGS) -Wl,--gc-sections,--as-needed $^ $(SERVER_LIBS) -o $@
endef

# avp-sandbox: a core that knows no protocol, and its two fronts.
SANDBOX := $(BUILD)/objects/sandbox.a
PROGRAMS += $(BUILD)/bin/avp-sandbox

$(SANDBOX): $(call objects,$(filter-out %/main.c,$(wildcard runtime/servers/sandbox/*.c runtime/servers/sandbox/files/*.c)) \
	base/arena.c base/buffer.c base/map.c)

SANDBOX_PARTS := $(call objects,runtime/servers/sandbox/main.c \
		$(wildcard runtime/servers/sandbox/http/*.c runtime/servers/sandbox/mcp/*.c)) $(SANDBOX) $(SERVER) $(LIBAVP)
$(BUILD)/bin/avp-sandbox: $(SANDBOX_PARTS)
	$(link_server)
