# The compilers, and the hardening that every program gets.

GCC_VERSION := 16
LLVM_VERSION := 22
NODE_VERSION := 26
CLANG ?= clang-$(LLVM_VERSION)

# $(call require_version,NAME,MAJOR VERSION,COMMAND THAT PRINTS IT,HINT)
require_version = found=$$($(3) 2>/dev/null); [ "$${found%%.*}" -ge $(2) ] 2>/dev/null || \
	{ echo "avpol needs $(1) $(2) or later, but found $${found:-none}; $(4)" >&2; exit 1; }

COMPILER_CHECK := check-compiler
.PHONY: check-compiler check-node
check-compiler:
	$(call require_version,GCC,$(GCC_VERSION),$(CC) -dumpfullversion,name one with CC=...)
check-node:
	$(call require_version,Node.js,$(NODE_VERSION),node -p process.versions.node,put one on PATH)

# -fhardened yields to an explicit flag, as for the shared library's -fPIC and the supervisor.
HARDENING := -fhardened -Wno-hardened
# -fhardened adds no linker option to a static or shared link, so those are spelt out.
LINK_HARDENING := -Wl,-z,relro,-z,now,-z,noexecstack $(if $(CI),-Xlinker --fatal-warnings)
# OpenSSL's tables need 18,000 relocations at each start. musl's start file cannot read packed ones.
GLIBC_LINK_FLAGS := -Wl,-z,pack-relative-relocs

# conda-forge's GCC installs specs that add an rpath, and glibc crashes at the start of a static PIE
# that has one. This file restores GCC's built-in link command.
STATIC_SPECS := $(BUILD)/generated/static.specs
$(STATIC_SPECS):
	$(announce)
	$(CC) -dumpspecs | sed -n '/^\*link_command:/,+2p' >$@

# musl-gcc runs the distribution's default compiler unless REALGCC names another. It knows only
# musl's headers, so the kernel's are found after them.
MUSL_CC ?= REALGCC='$(CC)' musl-gcc
MULTIARCH ?= $(shell uname -m)-linux-gnu
MUSL_LIBRARY_DIRECTORY = $(SYSROOT)/usr/lib/$(MULTIARCH:-gnu=-musl)
MUSL_FLAGS = -idirafter $(SYSROOT)/usr/include/$(MULTIARCH) -idirafter $(SYSROOT)/usr/include \
	-include runtime/libc/fortify.h -ffunction-sections -fno-asynchronous-unwind-tables

musl_objects = $(patsubst %.c,$(BUILD)/musl/%.o,$(1))

$(BUILD)/musl/%.o: %.c | $(COMPILER_CHECK)
	$(announce)
	$(MUSL_CC) $(COMMON_CFLAGS) $(HARDENING) $(MUSL_FLAGS) $(OBJECT_FLAGS) -c $< -o $@

# musl-gcc's specs have no static PIE, so the self-relocating start file is named here.
define link_musl
$(announce)
$(CC) $(CFLAGS) -static-pie -nostdlib $(LINK_HARDENING) -Wl,--gc-sections,-z,noseparate-code \
	$(addprefix $(MUSL_LIBRARY_DIRECTORY)/,rcrt1.o crti.o) $^ \
	-Wl,--start-group -lgcc $(MUSL_LIBRARY_DIRECTORY)/libc.a -Wl,--end-group \
	$(MUSL_LIBRARY_DIRECTORY)/crtn.o -o $@
endef
