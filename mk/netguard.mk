# avp-netguard. Its kernel programs are built by clang, and embedded.

HOOKS_SOURCE := runtime/helpers/netguard/hooks.bpf.c
HOOKS_OBJECT := $(BUILD)/objects/$(HOOKS_SOURCE:.c=.o)
HOOKS_ARRAY := $(BUILD)/generated/hooks_object.c
NETGUARD_SOURCES := $(filter-out $(HOOKS_SOURCE),$(wildcard runtime/helpers/netguard/*.c)) base/arena.c
PROGRAMS += $(BUILD)/bin/avp-netguard

$(BUILD)/bin/avp-netguard: $(call objects,$(NETGUARD_SOURCES) $(HOOKS_ARRAY)) $(LIBAVP)
	$(announce)
	$(LINK) $^ -lbpf -o $@

# -g is needed: libbpf learns the maps' shapes from the type information.
$(HOOKS_OBJECT): $(HOOKS_SOURCE)
	$(announce)
	$(CLANG) -target bpf -std=gnu23 -O2 -g -Wall -Wextra $(if $(CI),-Werror) -ffile-prefix-map=$(CURDIR)=. \
		-MMD -MP -I. -idirafter $(SYSROOT)/usr/include/$(MULTIARCH) -c $< -o $@

$(HOOKS_ARRAY): $(HOOKS_OBJECT)
	$(announce)
	printf '%s\n' 'alignas(8) const unsigned char hooks_object[] = {' '#embed <$<>' '};' \
		'const unsigned hooks_object_size = sizeof(hooks_object);' >$@

$(call objects,$(HOOKS_ARRAY)): OBJECT_FLAGS += --embed-dir=.

$(BUILD)/tests/live/netguard_lifecycle_test: TEST_LIBS += -lbpf
