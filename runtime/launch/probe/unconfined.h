/* The only code that starts a command without Landlock and seccomp. It is compiled like the
 * supervisor, and is not linked into avp-run or libavp.so. */
#pragma once

#include "runtime/launch/core/command.h"

/* Replaces avp_confine_command() in a plan. The resource limits still apply. */
[[nodiscard]] bool avp_skip_confinement(struct avp_command *command);
