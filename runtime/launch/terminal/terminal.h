/*
 * The call's private pseudo-terminal, which the supervisor owns. The launcher's terminal is put in
 * raw mode and every byte is relayed, so line editing, Ctrl-C and job control happen in the call's
 * terminal.
 */
#pragma once

#include "runtime/launch/core/relay.h"

/* The kernel's struct termios, which is not libc's. */
struct avp_terminal_modes {
	uint32_t input, output, control, local;
	uint8_t discipline, characters[19];
};

struct avp_terminal {
	int outer, master; /* -1 when the call has no terminal */
	/* The launcher's terminal has another foreground job, or has hung up. */
	bool is_paused;
	bool is_raw;
	struct avp_terminal_modes saved, raw;
	size_t start, end; /* of the unwritten bytes in `input` */
	char input[1024];
};

/* Returns the command's end, or a negative errno. */
int avp_terminal_open(struct avp_terminal *terminal, const struct avp_plan *plan);
/* `outer` is a descriptor of the launcher's terminal. Does nothing the second time. */
void avp_terminal_restore(struct avp_terminal *terminal, int outer);

struct pollfd avp_terminal_get_event(const struct avp_terminal *terminal);
void avp_terminal_relay(struct avp_terminal *terminal);
/* Applies the launcher's signal `number` to the terminal. Returns false if it does not apply. */
bool avp_terminal_handle_signal(struct avp_terminal *terminal, int number);
