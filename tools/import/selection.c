/* Docker's and Podman's `includes` and `excludes`. */
#include <ctype.h>

#include "base/strings.h"
#include "tools/import/importer.h"

/* The oldest kernel that a policy runs on, unless it waives a claim. */
constexpr int MIN_KERNEL_MAJOR = 6;
constexpr int MIN_KERNEL_MINOR = 12;

static const char *const go_names[ARCH_COUNT] = { [ARCH_X86_64] = "amd64",
						  [ARCH_AARCH64] = "arm64" };

static const char *const capabilities[] = {
	"CAP_AUDIT_CONTROL",   "CAP_AUDIT_READ",   "CAP_AUDIT_WRITE",
	"CAP_BLOCK_SUSPEND",   "CAP_BPF",	   "CAP_CHECKPOINT_RESTORE",
	"CAP_CHOWN",	       "CAP_DAC_OVERRIDE", "CAP_DAC_READ_SEARCH",
	"CAP_FOWNER",	       "CAP_FSETID",	   "CAP_IPC_LOCK",
	"CAP_IPC_OWNER",       "CAP_KILL",	   "CAP_LEASE",
	"CAP_LINUX_IMMUTABLE", "CAP_MAC_ADMIN",	   "CAP_MAC_OVERRIDE",
	"CAP_MKNOD",	       "CAP_NET_ADMIN",	   "CAP_NET_BIND_SERVICE",
	"CAP_NET_BROADCAST",   "CAP_NET_RAW",	   "CAP_PERFMON",
	"CAP_SETFCAP",	       "CAP_SETGID",	   "CAP_SETPCAP",
	"CAP_SETUID",	       "CAP_SYSLOG",	   "CAP_SYS_ADMIN",
	"CAP_SYS_BOOT",	       "CAP_SYS_CHROOT",   "CAP_SYS_MODULE",
	"CAP_SYS_NICE",	       "CAP_SYS_PACCT",	   "CAP_SYS_PTRACE",
	"CAP_SYS_RAWIO",       "CAP_SYS_RESOURCE", "CAP_SYS_TIME",
	"CAP_SYS_TTY_CONFIG",  "CAP_WAKE_ALARM",
};

const char *find_capability_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(capabilities); i++)
		if (strcasecmp(name, capabilities[i]) == 0 ||
		    strcasecmp(name, capabilities[i] + strlen("CAP_")) == 0)
			return capabilities[i];
	return nullptr;
}

enum kernel_bound {
	KERNEL_ANY,
	KERNEL_REACHED,
	/* Only some of the supported kernels have this version or later. */
	KERNEL_ABOVE_MINIMUM,
};

struct selector {
	size_t arch_count, capability_count, capabilities_held;
	unsigned arches;
	enum kernel_bound kernel;
};

static bool read_arches(struct importer *importer, struct field list, struct selector *selector)
{
	if (!expect_strings(importer, list))
		return false;
	selector->arch_count = json_array_size(list.value);
	for (size_t i = 0; i < selector->arch_count; i++) {
		const char *name = json_string_value(json_array_get(list.value, i));
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
			if (strings_equal(name, go_names[arch]))
				selector->arches |= 1U << arch;
			if (strings_equal(name, get_arch_info(arch)->name))
				import_add_note(
					importer, list.path,
					"Docker spells %s \"%s\", so this name matches nothing in",
					name, go_names[arch]);
		}
	}
	return true;
}

static bool read_capabilities(struct importer *importer, struct field list,
			      struct selector *selector)
{
	if (!expect_strings(importer, list))
		return false;
	selector->capability_count = json_array_size(list.value);
	for (size_t i = 0; i < selector->capability_count; i++) {
		const char *name = json_string_value(json_array_get(list.value, i));
		bool is_held = false;
		for (size_t j = 0; j < importer->request->capability_count; j++)
			is_held |= strings_equal(name, importer->request->capabilities[j]);
		selector->capabilities_held += is_held;
		if (!strings_equal(name, find_capability_by_name(name)))
			import_add_note(importer, string_quote(importer->arena, name),
					"No container holds a capability that is spelt so");
	}
	return true;
}

static bool read_kernel(struct importer *importer, struct field field, struct selector *selector)
{
	const char *text = "";
	if (!read_string(importer, field, &text))
		return false;
	if (!*text)
		return true;
	char *end;
	unsigned long major = strtoul(text, &end, 10);
	bool is_version =
		isdigit((unsigned char)*text) && *end == '.' && isdigit((unsigned char)end[1]);
	unsigned long minor = is_version ? strtoul(end + 1, &end, 10) : 0;
	if (!is_version || *end)
		return field_fail(importer, field, "a version such as \"4.8\"");
	bool is_reached = major < MIN_KERNEL_MAJOR ||
			  (major == MIN_KERNEL_MAJOR && minor <= MIN_KERNEL_MINOR);
	selector->kernel = is_reached ? KERNEL_REACHED : KERNEL_ABOVE_MINIMUM;
	return true;
}

static bool read_selector(struct importer *importer, struct field field,
			  struct selector *ret_selector)
{
	static const char *const keys[] = { "arches", "caps", "minKernel", nullptr };
	*ret_selector = (struct selector){ .kernel = KERNEL_ANY };
	return !field.value ||
	       (expect_object(importer, field, keys) &&
		read_arches(importer, field_get_member(importer, field, "arches"), ret_selector) &&
		read_capabilities(importer, field_get_member(importer, field, "caps"),
				  ret_selector) &&
		read_kernel(importer, field_get_member(importer, field, "minKernel"),
			    ret_selector));
}

bool select_arches(struct importer *importer, struct field rule, uint32_t action,
		   unsigned *ret_arches)
{
	struct selector includes, excludes;
	if (!read_selector(importer, field_get_member(importer, rule, "includes"), &includes) ||
	    !read_selector(importer, field_get_member(importer, rule, "excludes"), &excludes))
		return false;

	*ret_arches = (includes.arch_count ? includes.arches : ALL_ARCHES) & ~excludes.arches;
	if (includes.capabilities_held < includes.capability_count ||
	    excludes.capabilities_held > 0 || excludes.kernel == KERNEL_REACHED)
		*ret_arches = 0;
	if (!*ret_arches ||
	    (includes.kernel != KERNEL_ABOVE_MINIMUM && excludes.kernel != KERNEL_ABOVE_MINIMUM))
		return true;

	bool allows = action == SECCOMP_RET_ALLOW;
	import_add_note(importer, rule.path, "These %s on only some kernels from %d.%d on, and %s",
			allows ? "allow" : "refuse", MIN_KERNEL_MAJOR, MIN_KERNEL_MINOR,
			allows ? "are left out" : "here on all");
	if (allows)
		*ret_arches = 0;
	return true;
}
