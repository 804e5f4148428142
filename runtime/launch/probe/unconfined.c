#include "runtime/launch/probe/unconfined.h"

bool avp_skip_confinement(struct avp_command *command)
{
	return avp_prepare_process(command) && avp_finish_process(command);
}
