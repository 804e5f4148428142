/* Static tables of each architecture's syscalls, constants and error numbers, so that output
 * never depends on the host. Returned pointers are valid for the life of the process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum arch {
	ARCH_X86_64,
	ARCH_AARCH64,
	ARCH_COUNT
};

constexpr int SYSCALL_ARGUMENTS = 6;
/* Every number in the table is below this. */
constexpr int SYSCALL_NUMBER_LIMIT = 512;
constexpr int SYSCALL_ABSENT = -1;

struct arch_info {
	const char *name;
	uint32_t audit_value;
	/* Numbers >= this belong to another ABI (x32) and kill the process; 0 if there is none. */
	uint32_t first_foreign_number;
};

/* Names are arrays, not pointers, so that the tables need no relocation when a program starts. */
struct syscall_argument {
	char name[16]; /* as in the man page */
	uint8_t bits; /* how many low bits the kernel reads: 16, 32 or 64 */
	bool is_signed;
};

struct syscall {
	char name[24];
	char group[16]; /* without the "@"; each call is in exactly one */
	int16_t number[ARCH_COUNT]; /* or SYSCALL_ABSENT */
	uint8_t argument_count;
	/* Read these through get_syscall_argument(): an architecture may order them differently. */
	struct syscall_argument arguments[SYSCALL_ARGUMENTS];
};

struct constant {
	char name[40];
	int64_t value[ARCH_COUNT];
};

const struct arch_info *get_arch_info(enum arch arch);
bool find_arch_by_name(const char *name, enum arch *ret_arch);
/* The architecture that this program runs on. Never used to compile. */
enum arch get_host_arch(void);

/* Sorted by name. */
const struct syscall *get_syscall_table(size_t *ret_count);
/* These return nullptr if there is no such entry. */
const struct syscall *find_syscall_by_name(const char *name);
const struct syscall *find_syscall_by_number(enum arch arch, uint32_t number);
const struct syscall_argument *get_syscall_argument(const struct syscall *call, enum arch arch,
						    unsigned position);

/* Sorted by name. Error numbers are not among them. */
const struct constant *get_constant_table(size_t *ret_count);
const struct constant *find_constant_by_name(const char *name);

/* Sorted by name. The values are the same on every target. */
const struct constant *get_errno_table(size_t *ret_count);
const struct constant *find_errno_by_name(const char *name);
/* Returns the canonical name of error `number`, or nullptr. */
const char *get_errno_name(unsigned number);
