#include "compiler/model/tables/tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

static const struct arch_info architectures[ARCH_COUNT] = {
	[ARCH_X86_64] = { "x86_64", 0xc000003e, 0x40000000 },
	[ARCH_AARCH64] = { "aarch64", 0xc00000b7, 0 },
};

// clang-format off
#define NONE SYSCALL_ABSENT
#define U16(name) { #name, 16, false }
#define U32(name) { #name, 32, false }
#define S32(name) { #name, 32, true }
#define U64(name) { #name, 64, false }
#define S64(name) { #name, 64, true }
// clang-format on
#define COUNT_ARGUMENTS(...) \
	(ARRAY_LEN(((struct syscall_argument[]){ U64(placeholder), __VA_ARGS__ })) - 1)

static const struct syscall syscalls[] = {
#define SYSCALL(name, group, x86_64, aarch64, ...) \
	{ #name, #group, { x86_64, aarch64 }, COUNT_ARGUMENTS(__VA_ARGS__), { __VA_ARGS__ } },
#include "compiler/model/tables/syscalls.def"
#undef SYSCALL
};

/* Rows are counted from 1, so that an unused number finds NO_ROW. */
enum {
	NO_ROW,
#define SYSCALL(name, ...) ROW_##name,
#include "compiler/model/tables/syscalls.def"
#undef SYSCALL
	ROW_LIMIT
};

/* An initialiser cannot be left out, so a call that an architecture lacks gets a slot of its own
 * past the numbers. */
#define SLOT(number, row) ((number) == NONE ? SYSCALL_NUMBER_LIMIT + (row) : (number))

static const uint16_t row_by_number[ARCH_COUNT][SYSCALL_NUMBER_LIMIT + ROW_LIMIT] = {
#define SYSCALL(name, group, x86_64, aarch64, ...) \
	[ARCH_X86_64][SLOT(x86_64, ROW_##name)] = ROW_##name, \
				   [ARCH_AARCH64][SLOT(aarch64, ROW_##name)] = ROW_##name,
#include "compiler/model/tables/syscalls.def"
#undef SYSCALL
};

static const struct constant constants[] = {
#define SAME(name, value) { #name, { value, value } },
#define DIFFERENT(name, x86_64, aarch64) { #name, { x86_64, aarch64 } },
#include "compiler/model/tables/constants.def"
};

static const struct constant errnos[] = {
#define ERRNO(name, number) { #name, { number, number } },
#define ALIAS(name, number) { #name, { number, number } },
#include "compiler/model/tables/errnos.def"
#undef ERRNO
#undef ALIAS
};

static const char errno_names[][16] = {
#define ERRNO(name, number) [number] = #name,
#define ALIAS(name, number)
#include "compiler/model/tables/errnos.def"
};

/* Every kind of entry begins with its name. */
static int compare_name(const void *name, const void *entry)
{
	return strcmp(name, entry);
}

#define FIND(name, table) bsearch(name, table, ARRAY_LEN(table), sizeof((table)[0]), compare_name)

const struct arch_info *get_arch_info(enum arch arch)
{
	return &architectures[arch];
}

bool find_arch_by_name(const char *name, enum arch *ret_arch)
{
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		if (strcmp(name, architectures[arch].name) == 0) {
			*ret_arch = arch;
			return true;
		}
	}
	return false;
}

enum arch get_host_arch(void)
{
#if defined(__x86_64__)
	return ARCH_X86_64;
#elif defined(__aarch64__)
	return ARCH_AARCH64;
#else
#error "avpol runs on x86_64 and aarch64"
#endif
}

const struct syscall *get_syscall_table(size_t *ret_count)
{
	*ret_count = ARRAY_LEN(syscalls);
	return syscalls;
}

const struct syscall *find_syscall_by_name(const char *name)
{
	return FIND(name, syscalls);
}

const struct syscall *find_syscall_by_number(enum arch arch, uint32_t number)
{
	unsigned row = number < SYSCALL_NUMBER_LIMIT ? row_by_number[arch][number] : NO_ROW;
	return row == NO_ROW ? nullptr : &syscalls[row - 1];
}

const struct syscall_argument *get_syscall_argument(const struct syscall *call, enum arch arch,
						    unsigned position)
{
	/* aarch64 takes tls before child_tid. */
	static const uint8_t aarch64_clone_order[] = { 0, 1, 2, 4, 3 };

	if (position >= call->argument_count)
		return nullptr;
	if (arch == ARCH_AARCH64 && call == &syscalls[ROW_clone - 1])
		position = aarch64_clone_order[position];
	return &call->arguments[position];
}

const struct constant *get_constant_table(size_t *ret_count)
{
	*ret_count = ARRAY_LEN(constants);
	return constants;
}

const struct constant *find_constant_by_name(const char *name)
{
	return FIND(name, constants);
}

const struct constant *get_errno_table(size_t *ret_count)
{
	*ret_count = ARRAY_LEN(errnos);
	return errnos;
}

const struct constant *find_errno_by_name(const char *name)
{
	return FIND(name, errnos);
}

const char *get_errno_name(unsigned number)
{
	return number < ARRAY_LEN(errno_names) && errno_names[number][0] ? errno_names[number]
									 : nullptr;
}
