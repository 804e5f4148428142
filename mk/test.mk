# Every tests/*/*_test.c is a cmocka program, and every tests/bench/*_bench.c a benchmark. The other
# C files under tests/ are what they share.

test_programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)))
UNIT_TESTS := $(call test_programs,tests/unit/*_test.c)
LIVE_TESTS := $(call test_programs,tests/live/*_test.c)
DEPLOY_TESTS := $(call test_programs,tests/deploy/*_test.c)
KUBERNETES_TESTS := $(call test_programs,tests/kubernetes/*_test.c)
FUZZ_REPLAYS := $(if $(SANITIZE),$(call test_programs,tests/fuzz/*_fuzz.c))
BENCHMARKS := $(call test_programs,tests/bench/*_bench.c)
TEST_SUPPORT := $(BUILD)/objects/test-support.a
TEST_LIBS := -lcmocka -lseccomp -lpthread
TEST_DEFINES := -DSOURCE_DIRECTORY='"$(CURDIR)"' -DBUILD_DIRECTORY='"$(abspath $(BUILD))"'

$(TEST_SUPPORT): $(call objects,$(filter-out %_test.c %_bench.c tests/fuzz/%,$(wildcard tests/*/*.c)))
$(BUILD)/objects/tests/%.o: OBJECT_FLAGS += $(TEST_DEFINES)

$(BUILD)/tests/%: $(BUILD)/objects/tests/%.o $(TEST_SUPPORT) $(COMPILER) $(SANDBOX) $(SERVER) $(LIBAVP)
	$(announce)
	$(LINK) $^ -Wl,--as-needed $(TEST_LIBS) $(COMPILER_LIBS) $(SERVER_LIBS) -o $@

# This one reads the symbols of every program's objects.
$(BUILD)/tests/unit/layers_test: | $(PROGRAMS)

# This one calls the message parser of avp-egress.
$(BUILD)/tests/unit/http_message_test: $(call objects,runtime/servers/egress/message.c) $(LLHTTP)

# This one stands between the compiler and its generator, to break filters.
$(BUILD)/tests/unit/miscompile_test: TEST_LIBS += -Wl,--wrap=seccomp_generate

# This one loads a weaker bundle than the one that it checks, and finds its programs beside itself.
$(BUILD)/tests/live/check_test: TEST_LIBS += -Wl,--wrap=avp_bundle_load,--wrap=host_proxy_build_bundle
$(BUILD)/tests/live/check_test: | $(BUILD)/tests/live/avp-probe $(BUILD)/tests/live/avp-egress
$(BUILD)/tests/live/avp-egress: $(BUILD)/bin/avp-egress
$(BUILD)/tests/live/avp-probe $(BUILD)/faulty/avp-probe: $(BUILD)/bin/avp-probe
$(BUILD)/faulty/avp-ready: $(BUILD)/bin/avp-ready
$(BUILD)/tests/live/avp-probe $(BUILD)/tests/live/avp-egress $(BUILD)/faulty/avp-probe $(BUILD)/faulty/avp-ready:
	$(announce)
	cp $< $@

# The runtime programs with faults, which the probes must find.
FAULTY := $(addprefix $(BUILD)/faulty/avp-,run sandbox egress)
faults = $(call objects,$(patsubst %,tests/deploy/faulty/%.c,$(1)))
wraps_in = $(shell sed -n 's/^WRAP(\(.*\));/-Wl,--wrap=\1/p' $(1))
wraps = $(call wraps_in,$(patsubst %,tests/deploy/faulty/%.c,$(1)))
$(BUILD)/tests/deploy/fault_injection_test: | $(FAULTY) $(BUILD)/faulty/avp-probe $(BUILD)/faulty/avp-ready
$(BUILD)/faulty/avp-run: SERVER_LIBS += $(call wraps,supervisor)
$(BUILD)/faulty/avp-run: $(call faults,supervisor) $(call objects,runtime/launch/run/main.c runtime/launch/run/secrets.c) $(LIBAVP)
$(BUILD)/faulty/avp-sandbox: SERVER_LIBS += $(call wraps,supervisor sandbox)
$(BUILD)/faulty/avp-sandbox: $(call faults,supervisor sandbox) $(SANDBOX_PARTS)
$(BUILD)/faulty/avp-egress: SERVER_LIBS += $(call wraps,egress)
$(BUILD)/faulty/avp-egress: $(call faults,egress) $(call objects,$(wildcard runtime/servers/egress/*.c)) $(SERVER) $(LIBAVP)
$(FAULTY): $(NO_MODULES) | $(STATIC_SPECS)
	$(link_server)

HOST_TESTS := $(LIVE_TESTS) $(UNIT_TESTS)
SANITIZED_TESTS := $(patsubst %.c,build/sanitize/%,$(wildcard tests/live/*_test.c tests/fuzz/*_fuzz.c \
	tests/unit/*_test.c))

.PHONY: test test-unit test-programs test-deploy test-kubernetes bench lint format
test test-programs test-deploy test-kubernetes: check-node

# One run has one total. The slow suites start first, so that no processor idles at the end.
test: all $(HOST_TESTS) $(DEPLOY_TESTS) $(KUBERNETES_TESTS) ## run every test, then again under ASan and UBSan
	$(MAKE) SANITIZE=1 all $(SANITIZED_TESTS)
	scripts/run-tests $(DEPLOY_TESTS) $(KUBERNETES_TESTS) $(HOST_TESTS) $(SANITIZED_TESTS)

test-unit: all $(UNIT_TESTS) ## run the tests that need no root, engine or recent kernel
	scripts/run-tests $(UNIT_TESTS)

test-programs: all $(HOST_TESTS) $(FUZZ_REPLAYS) ## run the unit and live tests; SANITIZE=1 adds the sanitizers
	$(if $(SANITIZE),$(MAKE) all SANITIZE=)
	scripts/run-tests $(HOST_TESTS) $(FUZZ_REPLAYS)

test-deploy: all $(DEPLOY_TESTS) ## bring deployments up on a private Docker engine, and test them
	scripts/run-tests $(DEPLOY_TESTS)

test-kubernetes: all $(KUBERNETES_TESTS) ## the same on a private Kubernetes cluster
	scripts/run-tests $(KUBERNETES_TESTS)

bench: all $(BENCHMARKS) ## time avpol beside its peers
	@set -e; for benchmark in $(BENCHMARKS); do $$benchmark; done

C_FILES = $(shell find base compiler examples grammar probes runtime tests tools -name '*.[ch]' 2>/dev/null)
SCRIPTS = $(shell grep -rlIE '^#!.*\b(ba)?sh$$' .ci examples scripts tests 2>/dev/null) editors/bash/avpc
PYTHON_FILES = $(shell find examples tests -name '*.py' -not -path '*/node_modules/*')
# FILES=... narrows `make lint` and `make format` to some C files.
FILES ?= $(C_FILES)

lint: $(GENERATED) ## check formatting, then run clang-tidy, flake8, mypy, shellcheck and mandoc
	clang-format-$(LLVM_VERSION) --dry-run --Werror $(FILES)
	printf '%s\n' $(filter %.c,$(FILES)) | \
		xargs -r -P $$(nproc) -I {} clang-tidy-$(LLVM_VERSION) --quiet {} -- $(LANGUAGE) $(TEST_DEFINES) \
			-Iruntime/launch/api
	flake8 $(PYTHON_FILES)
	mypy --strict --no-error-summary --cache-dir=$(BUILD)/mypy $(filter-out tests/%,$(PYTHON_FILES))
	shellcheck $(SCRIPTS)
	mandoc -Tlint -Wwarning $(MAN_PAGES)

format: ## reformat the C files
	clang-format-$(LLVM_VERSION) -i $(FILES)
