# avpc. Everything but its command line also goes into an archive, for tests and benchmarks.

COMPILER_SOURCES := $(filter-out tools/cli/%,$(call sources_in,base grammar compiler tools probes/check)) \
	runtime/servers/common/digest.c \
	runtime/servers/common/json_reader.c runtime/servers/common/json_rpc.c runtime/helpers/verify/signature.c
COMPILER := $(BUILD)/objects/compiler.a
# BuDDy's shared library would bring in libstdc++, which costs more than a whole compile.
# The wrapper, in compiler/lower/proof/engine.c, counts its work.
# Dropping unused sections leaves out the formats of libarchive that need more libraries.
COMPILER_LIBS := -Wl,--gc-sections,--wrap=bdd_makenode -l:libbdd.a -ljansson -lm \
	-l:libyaml.a -l:libevent.a -l:libarchive.a -l:libz.a -l:libcrypto.a

STANDARD_MODULES := $(patsubst policies/%.avpol,%,$(sort $(wildcard policies/*.avpol)))
GENERATED_SOURCES := $(addprefix $(BUILD)/generated/,grammar/parser.c grammar/lexer.c policies.c)
GENERATED += $(BUILD)/generated/grammar/parser.h
PROGRAMS += $(BUILD)/bin/avpc

$(COMPILER): $(call objects,$(COMPILER_SOURCES) $(GENERATED_SOURCES)) $(LLHTTP)

$(BUILD)/bin/avpc: $(call objects,$(wildcard tools/cli/*.c)) $(COMPILER) $(LIBAVP)
	$(announce)
	$(LINK) $^ $(COMPILER_LIBS) -o $@

$(BUILD)/generated/grammar/parser.c $(BUILD)/generated/grammar/parser.h &: grammar/parser.y
	$(announce)
	bison -Wall -Werror --header=$(@D)/parser.h --output=$(@D)/parser.c $<

$(BUILD)/generated/grammar/lexer.c: grammar/lexer.l
	$(announce)
	flex --outfile=$@ $<

# One #embed per file. Depending on the directory regenerates the table when a file is added or removed.
$(BUILD)/generated/policies.c: policies $(STANDARD_MODULES:%=policies/%.avpol)
	$(announce)
	{ echo '#include "compiler/resolve/resolve.h"'; \
	echo 'const struct standard_module standard_modules[] = {'; \
	printf '{ "std/%s", (const char[]){\n#embed <policies/%s.avpol> suffix(,)\n0 } },\n' \
		$(foreach name,$(STANDARD_MODULES),$(name) $(name)); \
	echo '{} };'; } >$@

$(call objects,$(BUILD)/generated/policies.c): OBJECT_FLAGS += --embed-dir=.
