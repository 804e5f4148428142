# `make help` lists the targets, and V=1 shows every command. Each file in mk/ builds one part.

VERSION := 0.1.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

# SANITIZE=1 builds a second tree under ASan and UBSan.
ifdef SANITIZE
BUILD := build/sanitize
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
BUILD := build
endif

LANGUAGE := -std=gnu23 -D_GNU_SOURCE -DAVPOL_VERSION='"$(VERSION)"' -I. -I$(BUILD)/generated
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror=switch $(if $(CI),-Werror)
COMMON_CFLAGS = $(LANGUAGE) $(WARNINGS) -ffile-prefix-map=$(CURDIR)=. -MMD -MP $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LINK_HARDENING) $(GLIBC_LINK_FLAGS) $(LDFLAGS)

sources_in = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
PROGRAMS :=
GENERATED :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += --jobs=$(shell nproc)
endif

# Begins each recipe that makes a file.
announce = @mkdir -p $(@D) $(if $(V),,&& echo "  $@")
ifndef V
.SILENT:
endif

# `make setup test` and `make clean all` mean one goal after the other, whatever -j says. Each gets
# a make of its own, which also sees the tools and files that the one before it left.
ifneq ($(and $(filter setup clean,$(MAKECMDGOALS)),$(word 2,$(MAKECMDGOALS))),)
.PHONY: $(MAKECMDGOALS) goals-in-turn
$(sort $(MAKECMDGOALS)): goals-in-turn
	@:
goals-in-turn:
	set -e; for goal in $(MAKECMDGOALS); do $(MAKE) $$goal SETUP_FOR='$(MAKECMDGOALS)'; done
else

include mk/toolchain.mk mk/runtime.mk mk/servers.mk mk/egress.mk mk/verify.mk mk/pod.mk mk/compiler.mk mk/netguard.mk mk/probes.mk mk/test.mk mk/fuzz.mk mk/aarch64.mk mk/package.mk

.PHONY: all clean help
all: $(PROGRAMS) ## build the programs into build/bin and libavp into build/lib

clean: ## remove build/
	rm -rf build

help: ## show this list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile mk/*.mk | expand -t 18

$(BUILD)/objects/%.o: %.c | $(COMPILER_CHECK) $(GENERATED)
	$(announce)
	$(CC) $(COMMON_CFLAGS) $(HARDENING) $(SANITIZERS) $(OBJECT_FLAGS) -c $< -o $@

$(BUILD)/%.a:
	$(announce)
	rm -f $@
	$(AR) rcsD $@ $^

-include $(shell find $(BUILD)/objects $(BUILD)/musl -name '*.d' 2>/dev/null)
endif
