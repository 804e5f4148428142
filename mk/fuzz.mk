# Every tests/fuzz/NAME_fuzz.c is a fuzz target; docs/internals/testing.md describes them. `make fuzz` builds a
# tree of its own with clang. `make test` links the same files to the sanitized tree, and replays seeds.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_DIRECTORY := build/fuzz

# gcc's builds judge the warnings. Unlike gcc, clang does not tell the arena about ASan.
FUZZ_BUILD := SANITIZE=1 BUILD=$(FUZZ_DIRECTORY) CC=$(CLANG) WARNINGS=-w HARDENING= COMPILER_CHECK= \
	CPPFLAGS=-D__SANITIZE_ADDRESS__ \
	SANITIZERS='-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
		-fno-omit-frame-pointer -fprofile-instr-generate -fcoverage-mapping'

FUZZ_SHARED := $(filter-out %_fuzz.c,$(wildcard tests/fuzz/*.c))
FUZZ_PARTS := $(call objects,$(FUZZ_SHARED) tests/support/test.c tests/support/policies.c) \
	$(BUILD)/objects/fronts.a $(COMPILER) $(SANDBOX) $(SERVER) $(LIBAVP)
link_fuzz_target = $(LINK) $^ $(call wraps_in,$(FUZZ_SHARED) tests/fuzz/$*_fuzz.c) \
	-Wl,--as-needed -lcmocka $(COMPILER_LIBS) $(SERVER_LIBS) -o $@

# The parts of the programs that are in no other archive.
$(BUILD)/objects/fronts.a: $(call objects,tools/cli/replies.c $(filter-out %/main.c, \
	$(wildcard runtime/servers/egress/*.c runtime/servers/sandbox/http/*.c runtime/servers/sandbox/mcp/*.c)))

$(FUZZ_REPLAYS): $(BUILD)/tests/fuzz/%_fuzz: \
		$(call objects,tests/fuzz/%_fuzz.c tests/fuzz/drivers/replay.c) $(FUZZ_PARTS)
	$(announce)
	$(link_fuzz_target)

$(FUZZ_DIRECTORY)/bin/%: $(call objects,tests/fuzz/%_fuzz.c tests/fuzz/drivers/libfuzzer.c) $(FUZZ_PARTS)
	$(announce)
	$(link_fuzz_target) -fsanitize=fuzzer

.PHONY: fuzz
fuzz: ## fuzz each of FUZZ_TARGETS (all) for FUZZ_SECONDS (600) of processor time
	$(MAKE) $(FUZZ_BUILD) $(addprefix $(FUZZ_DIRECTORY)/bin/,$(FUZZ_TARGETS))
	FUZZ_SECONDS=$(FUZZ_SECONDS) LLVM_VERSION=$(LLVM_VERSION) scripts/run-fuzzers $(FUZZ_DIRECTORY) $(FUZZ_TARGETS)
