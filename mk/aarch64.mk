# A cross build for aarch64, in a directory of its own, and its tests under emulators.

AARCH64_BUILD := build/aarch64
AARCH64_TREE := $(abspath $(AARCH64_BUILD)/tree)
# `make setup` takes the newest cross compiler that conda-forge serves, which can be a release behind.
AARCH64_TOOLS ?= $(abspath $(AARCH64_BUILD))/compiler/bin/aarch64-conda-linux-gnu-
AARCH64_MULTIARCH := aarch64-linux-gnu
AARCH64_CC := $(AARCH64_TOOLS)gcc --sysroot=$(AARCH64_TREE) \
	-isystem $(AARCH64_TREE)/usr/include/$(AARCH64_MULTIARCH) -B$(AARCH64_TREE)/usr/lib/$(AARCH64_MULTIARCH) \
	-Wl,-rpath-link,$(AARCH64_TREE)/usr/lib/$(AARCH64_MULTIARCH)
AARCH64_MAKE = $(MAKE) BUILD=$(AARCH64_BUILD) SANITIZE= CI=1 GCC_VERSION=15 SYSROOT=$(AARCH64_TREE) \
	MULTIARCH=$(AARCH64_MULTIARCH) CC='$(AARCH64_CC)' AR=$(AARCH64_TOOLS)ar \
	MUSL_CC='$(AARCH64_TOOLS)gcc -specs $(AARCH64_TREE)/musl-gcc.specs'

AARCH64_LIBRARIES := libc6-dev linux-libc-dev musl-dev libgcc-s1 libbdd-dev libjansson-dev libyaml-dev \
	libevent-dev libssl-dev libpcre2-dev libarchive-dev libbpf-dev libcmocka-dev \
	libseccomp-dev libacl1-dev zlib1g-dev

$(AARCH64_TREE)/musl-gcc.specs: scripts/aarch64-tree mk/aarch64.mk
	$(announce)
	scripts/aarch64-tree $(@D) $(AARCH64_LIBRARIES)
	sed 's|/usr/|$(@D)/usr/|g' $(@D)/usr/lib/aarch64-linux-musl/musl-gcc.specs >$@

.PHONY: aarch64 test-aarch64 test-aarch64-kernel
aarch64: $(AARCH64_TREE)/musl-gcc.specs ## cross-build the programs into build/aarch64/bin
	+$(AARCH64_MAKE) all

# The emulator is named on each command line, so the kernel needs no handler for these programs.
QEMU_USER := /usr/bin/qemu-aarch64 -L $(AARCH64_TREE)
for_aarch64 = $(patsubst $(BUILD)/%,$(AARCH64_BUILD)/%,$(1))

test-aarch64: all aarch64 $(BUILD)/tests/aarch64/emulated_test ## test that build under qemu-user
	+$(AARCH64_MAKE) $(call for_aarch64,$(UNIT_TESTS) $(LIVE_TESTS))
	AARCH64_EMULATOR='$(QEMU_USER)' AARCH64_PROGRAMS=$(abspath $(AARCH64_BUILD))/bin \
		scripts/run-tests $(BUILD)/tests/aarch64/emulated_test
	ALLOW_SKIPS=1 EMULATOR='$(QEMU_USER)' scripts/run-tests $(call for_aarch64,$(UNIT_TESTS))

AARCH64_KERNEL ?= linux-image-6.12-cloud-arm64
AARCH64_SYSTEM := $(AARCH64_BUILD)/$(AARCH64_KERNEL)
# The live tests of the runtime, but for those that need whole toolchains.
KERNEL_TESTS ?= argument_widths call_life carve_outs check container faults file_rules filters_agree \
	mediation network_rules old_kernels places probe refusals sealed_call stored syscall_rules
KERNEL_TEST_PROGRAMS = $(KERNEL_TESTS:%=$(AARCH64_BUILD)/tests/live/%_test)

$(AARCH64_SYSTEM)/unpacked: scripts/aarch64-tree
	$(announce)
	scripts/aarch64-tree $(@D) $(AARCH64_KERNEL) base-passwd bash dash coreutils diffutils findutils grep \
		sed mawk mount util-linux procps attr busybox-static strace git python3 libcmocka0 libseccomp2 \
		libjansson4 libssl3 libevent-dev libpcre2-8-0
	touch $@

test-aarch64-kernel: aarch64 $(AARCH64_SYSTEM)/unpacked ## run its live tests on a real kernel, under qemu-system
	+$(AARCH64_MAKE) $(KERNEL_TEST_PROGRAMS)
	STRIP=$(AARCH64_TOOLS)strip scripts/aarch64-machine $(AARCH64_SYSTEM) $(AARCH64_BUILD) $(KERNEL_TEST_PROGRAMS)
