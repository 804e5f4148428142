#include "tests/support/fleet.h"

#include "base/buffer.h"
#include "tests/support/test.h"

const char *generate_fleet_body(size_t count)
{
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(&text,
		      "secret master generated\n"
		      "container vessel { image \"test/busybox:1\"; command \"sleep\", \"9999\" }\n"
		      "template agent {\n"
		      "  image \"test/busybox:1\"; token from master; env AGENT = $name\n"
		      "  tool sh runs \"/bin/sh\", \"-c\" as sealed_call; allow vessel -> self\n"
		      "}\n");
	for (size_t i = 1; i <= count; i++)
		buffer_format(&text, "sandbox agent%zu from agent\n", i);
	return text.bytes;
}
