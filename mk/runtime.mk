# libavp, avp-run and avp-ready. Nothing here may include compiler/.

launch_sources = $(wildcard $(patsubst %,runtime/launch/%/*.c,$(1)))
SUPERVISOR_SOURCES := $(call launch_sources,core namespaces mediation terminal supervisor)
LIBAVP_SOURCES := $(call launch_sources,bundle libavp) $(SUPERVISOR_SOURCES)
# Launch modes that weaken a profile. They are only in libavp.a, whose members link on demand.
PROBE_LAUNCH_SOURCES := $(call launch_sources,probe)
FREESTANDING_SOURCES := $(SUPERVISOR_SOURCES) runtime/launch/probe/unconfined.c
LIBAVP := $(BUILD)/lib/libavp.a
LIBAVP_SONAME := libavp.so.0
AVP_RUN := $(BUILD)/bin/avp-run
PROGRAMS += $(LIBAVP) $(BUILD)/lib/libavp.so $(AVP_RUN) $(BUILD)/bin/avp-ready

# FREESTANDING_SOURCES may call only each other and use no thread-local storage; see core/system.h.
# Of the sanitizers, that leaves checks that trap.
SUPERVISOR_FLAGS = -ffreestanding -fno-stack-protector -fno-lto -U_FORTIFY_SOURCE \
	-fno-sanitize=address $(if $(SANITIZE),-fsanitize-undefined-trap-on-error) \
	$(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),-mno-outline-atomics)

$(BUILD)/objects/runtime/%.o: OBJECT_FLAGS += -fPIC -fvisibility=hidden
$(call objects,$(FREESTANDING_SOURCES)) $(call musl_objects,$(FREESTANDING_SOURCES)): \
	OBJECT_FLAGS += $(SUPERVISOR_FLAGS)

$(LIBAVP): $(call objects,$(LIBAVP_SOURCES) $(PROBE_LAUNCH_SOURCES))

$(BUILD)/lib/$(LIBAVP_SONAME): $(call objects,$(LIBAVP_SOURCES))
	$(announce)
	$(LINK) -shared -Wl,-soname,$(LIBAVP_SONAME) -Wl,-z,defs -Wl,--gc-sections $^ -o $@

$(BUILD)/lib/libavp.so: $(BUILD)/lib/$(LIBAVP_SONAME)
	ln -sf $(LIBAVP_SONAME) $@

# Prints avp.pc for the current PREFIX.
PRINT_AVP_PC = sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@VERSION@|$(VERSION)|' \
	-e 's|@LIBRARY_FOLDER@|$(LIBRARY_FOLDER)|' runtime/launch/api/avp.pc.in

# These are static and built on musl, whose start-up costs a fraction of glibc's.
$(AVP_RUN): $(call musl_objects,$(wildcard runtime/launch/run/*.c) $(LIBAVP_SOURCES))
$(BUILD)/bin/avp-ready: $(call musl_objects,runtime/helpers/ready/main.c)
$(AVP_RUN) $(BUILD)/bin/avp-ready:
	$(link_musl)

.PHONY: launch-size
launch-size: $(AVP_RUN) ## count the lines and bytes of the code that runs at launch
	for part in api bundle core namespaces mediation terminal supervisor libavp run; do \
		echo "runtime/launch/$$part:" $$(cat runtime/launch/$$part/*.[ch] | wc -lc); done
	size $<
