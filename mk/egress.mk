# avp-egress, and the HTTP parser that it shares with avpc.

# Debian's node-llhttp has llhttp's C sources and no library.
LLHTTP_SOURCE_DIRECTORY ?= /usr/share/llhttp
LLHTTP_HEADER ?= /usr/share/include/llhttp/llhttp.h
LLHTTP := $(patsubst %,$(BUILD)/objects/llhttp/%.o,api http llhttp)
GENERATED += $(BUILD)/generated/llhttp.h

$(BUILD)/generated/llhttp.h: $(LLHTTP_HEADER)
	$(announce)
	cp $< $@

# Without LLHTTP_STRICT_MODE, llhttp 8 takes any two bytes for the CR LF after a chunk.
$(LLHTTP): $(BUILD)/objects/llhttp/%.o: $(LLHTTP_SOURCE_DIRECTORY)/%.c $(BUILD)/generated/llhttp.h
	$(announce)
	$(CC) -I$(BUILD)/generated -DLLHTTP_STRICT_MODE=1 $(CPPFLAGS) $(CFLAGS) $(HARDENING) $(SANITIZERS) \
		-c $< -o $@

$(SERVER): $(LLHTTP)

PROGRAMS += $(BUILD)/bin/avp-egress

$(BUILD)/bin/avp-egress: $(call objects,$(wildcard runtime/servers/egress/*.c)) $(SERVER) $(LIBAVP)
	$(link_server)
