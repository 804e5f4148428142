#define AVP_DEFINES_MEMCPY
#include "runtime/launch/core/system.h"

#include <signal.h>
#include <time.h>

#define QUOTE(string) #string
#define NUMBER(name) QUOTE(name)
#define FUNCTION(name) \
	".globl " #name "\n.hidden " #name "\n.type " #name ", %function\n" #name ":\n"

void avp_return_from_signal(void);

/* clang-format off */
#if defined(__x86_64__)
__asm__(".pushsection .text\n"
	FUNCTION(avp_syscall)
	"	mov 8(%rsp), %rax\n"
	"	mov %rcx, %r10\n"
	"	syscall\n"
	"	ret\n"
	FUNCTION(avp_clone)
	"	mov %rcx, %r9\n"
	"	mov %rdx, %r10\n"
	"	mov $" NUMBER(__NR_clone) ", %eax\n"
	"	syscall\n"
	"	test %rax, %rax\n"
	"	jz 1f\n"
	"	ret\n"
	"1:	xor %ebp, %ebp\n"
	"	and $-16, %rsp\n"
	"	mov %r8, %rdi\n"
	"	call *%r9\n"
	"	ud2\n"
	FUNCTION(avp_return_from_signal)
	"	mov $" NUMBER(__NR_rt_sigreturn) ", %eax\n"
	"	syscall\n"
	".popsection");
#elif defined(__aarch64__)
__asm__(".pushsection .text\n.balign 4\n"
	FUNCTION(avp_syscall)
	"	mov x8, x6\n"
	"	svc #0\n"
	"	ret\n"
	FUNCTION(avp_clone)
	"	mov x5, x3\n"
	"	mov x6, x4\n"
	"	mov x4, x2\n"
	"	mov x8, #" NUMBER(__NR_clone) "\n"
	"	svc #0\n"
	"	cbz x0, 1f\n"
	"	ret\n"
	"1:	mov x29, xzr\n"
	"	mov x0, x6\n"
	"	blr x5\n"
	"	brk #0\n"
	FUNCTION(avp_return_from_signal)
	"	mov x8, #" NUMBER(__NR_rt_sigreturn) "\n"
	"	svc #0\n"
	".popsection");
#else
#error "avpol runs on x86_64 and aarch64"
#endif
/* clang-format on */

/* The kernel's struct sigaction, which is not libc's. */
struct signal_action {
	void (*handler)(int);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

constexpr int KERNEL_SA_RESTORER = 0x04000000;

long avp_set_signal_mask(uint64_t mask, uint64_t *ret_previous)
{
	return SYS(rt_sigprocmask, SIG_SETMASK, &mask, ret_previous, sizeof(mask));
}

long avp_reset_signals(uint64_t *ret_ignored)
{
	long result = 0;
	*ret_ignored = 0;
	for (int number = 1; number <= AVP_LAST_SIGNAL && result >= 0; number++) {
		struct signal_action action = { 0 }, previous = { 0 };
		if (number != SIGKILL && number != SIGSTOP)
			result = SYS(rt_sigaction, number, &action, &previous, sizeof(action.mask));
		if ((uintptr_t)previous.handler == 1) /* SIG_IGN */
			*ret_ignored |= AVP_SIGNAL_BIT(number);
	}
	return result;
}

static void ignore_signal(int)
{
}

long avp_interrupt_on_signal(int number)
{
	struct signal_action action = { ignore_signal, KERNEL_SA_RESTORER, avp_return_from_signal,
					0 };
	uint64_t mask = AVP_SIGNAL_BIT(number);
	long result = SYS(rt_sigaction, number, &action, 0, sizeof(mask));
	return result < 0 ? result : SYS(rt_sigprocmask, SIG_UNBLOCK, &mask, 0, sizeof(mask));
}

uint64_t avp_get_time_ns(void)
{
	struct timespec now = { 0 };
	SYS(clock_gettime, CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void avp_close(int *fd)
{
	if (*fd >= 0)
		SYS(close, *fd);
	*fd = -1;
}

size_t avp_strlen(const char *string)
{
	size_t length = 0;
	while (string[length])
		length++;
	return length;
}

bool avp_strings_equal(const char *left, const char *right)
{
	for (; *left && *left == *right; left++)
		right++;
	return *left == *right;
}

char *avp_append(char *to, const char *string)
{
	while ((*to = *string++))
		to++;
	return to;
}

char *avp_append_number(char *to, unsigned number)
{
	if (number >= 10)
		to = avp_append_number(to, number / 10);
	*to++ = (char)('0' + number % 10);
	*to = '\0';
	return to;
}

uint64_t avp_parse_number(const char *string)
{
	uint64_t number = 0;
	for (; *string >= '0' && *string <= '9'; string++)
		number = number * 10 + (uint64_t)(*string - '0');
	return number;
}

void *avp_memcpy(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = ((const char *)from)[i];
	return to;
}

void *avp_memset(void *to, int byte, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = (char)byte;
	return to;
}
