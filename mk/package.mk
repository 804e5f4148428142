# Setting up, the demo, installing, the source archive and the Debian packages.

.PHONY: setup demo install uninstall dist deb

setup: ## install the packages that the other goals on the command line need, or else all
	scripts/setup $(filter-out setup,$(SETUP_FOR))

demo: $(BUILD)/bin/avpc $(AVP_RUN) ## show a command that is allowed and one that is denied
	PATH="$(abspath $(BUILD))/bin:$$PATH" examples/demo

ROOT = $(DESTDIR)$(PREFIX)
# Beneath PREFIX.
LIBRARY_FOLDER ?= lib
MAN_PAGES := $(wildcard docs/man/*.[1-8])
man_directory = share/man/man$(subst .,,$(suffix $(1)))

# The manual and the examples keep their places, so that their links work. A hidden directory among
# the examples may hold secrets.
MANUAL_COPIES = $(shell find README.md CHANGELOG.md LICENSE docs examples scripts/make-image \
	\( -name '.*' -o -name node_modules -o -name __pycache__ -o -path docs/man \) -prune -o -type f \
	\( -perm -100 -printf 755 -o -printf 644 \) -printf ':%p:share/doc/avpol/%h\n')

# Everything that is copied, as MODE:FILE:DIRECTORY.
COPIES = $(foreach file,$(filter $(BUILD)/bin/%,$(PROGRAMS)),755:$(file):bin) \
	644:$(LIBAVP):$(LIBRARY_FOLDER) 644:$(BUILD)/lib/$(LIBAVP_SONAME):$(LIBRARY_FOLDER) \
	644:runtime/launch/api/avp.h:include \
	$(foreach file,$(MAN_PAGES),644:$(file):$(call man_directory,$(file))) \
	$(foreach file,$(wildcard policies/*.avpol),644:$(file):share/avpol/std) \
	$(foreach file,$(wildcard editors/vim/*/* editors/textmate/*),644:$(file):$(dir $(file:editors/%=share/avpol/%))) \
	644:editors/bash/avpc:share/bash-completion/completions $(MANUAL_COPIES)
for_each_copy = set -e; printf '%s\n' $(COPIES) | while IFS=: read -r mode file directory; do $(1); done
# The loader finds a library in these places through its cache.
update_loader_cache = $(if $(filter /usr /usr/local,$(ROOT)),[ "$$(id -u)" != 0 ] || /sbin/ldconfig)

install: all ## install under PREFIX (/usr/local), staged in DESTDIR if that is set
	$(call for_each_copy,install -D -m $$mode -t "$(ROOT)/$$directory" $$file)
	ln -sf $(LIBAVP_SONAME) "$(ROOT)/$(LIBRARY_FOLDER)/libavp.so"
	$(PRINT_AVP_PC) | install -D -m 644 /dev/stdin "$(ROOT)/$(LIBRARY_FOLDER)/pkgconfig/avp.pc"
	$(update_loader_cache)
	echo "installed in $(ROOT)"

uninstall: ## remove what `make install` put there
	$(call for_each_copy,rm -f "$(ROOT)/$$directory/$${file##*/}")
	rm -f "$(ROOT)/$(LIBRARY_FOLDER)/libavp.so" "$(ROOT)/$(LIBRARY_FOLDER)/pkgconfig/avp.pc"
	find "$(ROOT)/share/avpol" "$(ROOT)/share/doc/avpol" -type d -empty -delete 2>/dev/null || true
	$(update_loader_cache)

ARCHIVE ?= build/avpol-$(VERSION).tar.gz
dist: ## pack the last commit; the same commit always gives the same bytes
	mkdir -p "$$(dirname "$(ARCHIVE)")"
	git -c tar.umask=022 archive --prefix=avpol-$(VERSION)/ --output="$(ARCHIVE)" HEAD
	echo "  $(ARCHIVE)"

DEB_DIRECTORY ?= build/deb
deb: all ## make the Debian packages in build/deb; the same sources always give the same bytes
	mkdir -p "$(DEB_DIRECTORY)"
	work=$$(mktemp -d "$(DEB_DIRECTORY)/work.XXXXXX") && trap 'rm -rf "$$work"' EXIT && cp -r debian "$$work" && \
		(cd "$$work" && umask 022 && MAKEFLAGS= SOURCE="$(CURDIR)" DH_QUIET=1 \
			DEB_RULES_REQUIRES_ROOT=no debian/rules -s binary)
