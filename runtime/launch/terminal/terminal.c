#include "runtime/launch/terminal/terminal.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <signal.h>
#include <sys/stat.h>

#include "runtime/launch/core/grants.h"

static_assert(sizeof(struct avp_terminal_modes) == sizeof(struct termios), "the kernel's layout");

/* The kernel sends SIGWINCH to the foreground job when the size changes. */
static long copy_window_size(const struct avp_terminal *terminal)
{
	uint16_t size[4] = { 0 };
	long result = SYS(ioctl, terminal->outer, TIOCGWINSZ, size);
	return result < 0 ? result : SYS(ioctl, terminal->master, TIOCSWINSZ, size);
}

static long set_raw_mode(struct avp_terminal *terminal)
{
	struct avp_terminal_modes *raw = &terminal->raw;
	*raw = terminal->saved;
	raw->input &= ~(unsigned)(IGNBRK | BRKINT | PARMRK | ISTRIP | INLCR | IGNCR | ICRNL | IXON);
	raw->output &= ~(unsigned)OPOST;
	raw->local &= ~(unsigned)(ECHO | ECHONL | ICANON | ISIG | IEXTEN);
	raw->characters[VMIN] = 1;
	raw->characters[VTIME] = 0;
	terminal->is_raw = true;
	return SYS(ioctl, terminal->outer, TCSETS, raw);
}

/* A rule of its own lets the command open it again, as /dev/stderr does. */
static long grant_reopening(const struct avp_plan *plan, int fd)
{
	struct avp_file file;
	uint64_t rights = AVP_FS_READ_FILE | AVP_FS_WRITE_FILE | AVP_FS_IOCTL_DEV;
	return avp_add_path_rule(plan, fd, &rights, &file);
}

int avp_terminal_open(struct avp_terminal *terminal, const struct avp_plan *plan)
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC, unlocked = 0;
	terminal->outer = plan->streams[0];
	terminal->master = (int)SYS(openat, AT_FDCWD, AVP_PTMX_PATH, flags | O_NONBLOCK);
	long result = terminal->master < 0 ? terminal->master
					   : SYS(ioctl, terminal->master, TIOCSPTLCK, &unlocked);
	int inner = (int)(result < 0 ? result : SYS(ioctl, terminal->master, TIOCGPTPEER, flags));
	result = inner < 0 ? inner : grant_reopening(plan, inner);
	if (result >= 0)
		result = SYS(ioctl, terminal->outer, TCGETS, &terminal->saved);
	if (result >= 0)
		result = SYS(ioctl, inner, TCSETS, &terminal->saved);
	if (result >= 0)
		result = copy_window_size(terminal);
	if (result >= 0)
		result = set_raw_mode(terminal);
	return result < 0 ? (int)result : inner;
}

/* Modes that differ from `raw` were set by the current foreground job, such as the shell. */
void avp_terminal_restore(struct avp_terminal *terminal, int outer)
{
	struct avp_terminal_modes current = { 0 };
	if (terminal->is_raw && SYS(ioctl, outer, TCGETS, &current) == 0 &&
	    current.input == terminal->raw.input && current.output == terminal->raw.output &&
	    current.local == terminal->raw.local)
		SYS(ioctl, outer, TCSETS, &terminal->saved);
	terminal->is_raw = false;
}

struct pollfd avp_terminal_get_event(const struct avp_terminal *terminal)
{
	if (terminal->start < terminal->end)
		return (struct pollfd){ .fd = terminal->master, .events = POLLOUT };
	return (struct pollfd){ .fd = terminal->is_paused ? -1 : terminal->outer,
				.events = POLLIN };
}

void avp_terminal_relay(struct avp_terminal *terminal)
{
	if (terminal->start == terminal->end) {
		long size = avp_transfer(__NR_read, terminal->outer, S_IFCHR, terminal->input,
					 sizeof(terminal->input));
		terminal->is_paused = size <= 0 && size != -EAGAIN;
		terminal->start = 0;
		terminal->end = size > 0 ? (size_t)size : 0;
	}
	long size = SYS(write, terminal->master, terminal->input + terminal->start,
			terminal->end - terminal->start);
	if (size != -EAGAIN)
		terminal->start = size < 0 ? terminal->end : terminal->start + (size_t)size;
}

/* A read, even of 0 bytes, fails with EIO in a background job. */
static void resume_terminal(struct avp_terminal *terminal)
{
	terminal->is_paused =
		avp_transfer(__NR_read, terminal->outer, S_IFCHR, terminal->input, 0) == -EIO;
	if (!terminal->is_paused && set_raw_mode(terminal) >= 0)
		copy_window_size(terminal);
}

bool avp_terminal_handle_signal(struct avp_terminal *terminal, int number)
{
	if (terminal->master < 0)
		return false;
	if (number == SIGCONT)
		resume_terminal(terminal);
	if (number == SIGWINCH)
		return copy_window_size(terminal) >= 0;
	/* TIOCSIG accepts only the signals that a key can generate. */
	return SYS(ioctl, terminal->master, TIOCSIG, number) == 0;
}
