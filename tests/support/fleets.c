#include "tests/support/fleets.h"

#include "base/buffer.h"
#include "tests/support/test.h"

const char *generate_mixed_fleet(size_t sandboxes, enum fleet_variation variety)
{
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(
		&text,
		"avpol 1\nuse \"std/call\"\ndeployment fleet {\n"
		"secret master generated; secret key from env \"KEY\"; network front; volume "
		"store\n"
		"container vessel { image \"v\"; command \"/v\"; listen 8700 on front; holds "
		"master\n"
		"    mount store at \"/store\" }\n"
		"container search { image \"s\"; command \"/s\"; listen 8081 }\n"
		"container web { image \"w\"; command \"/w\"; listen 8082; publish 8082 at 80\n"
		"    mount store at \"/store\" writable }\n"
		"service db at \"db.example.com:5432\"\n"
		"egress gate { token from master; allow public on 443; hosts \"pypi.org\" for a1\n"
		"    forward model to \"https://api.example.com\" with key }\n"
		"allow vessel -> search, db, gate.model; allow search, a1 -> gate.proxy\n"
		"allow web -> search; allow search -> web\n"
		"template agent { image \"t\"; token from master; allow vessel -> self\n"
		"    mount \"./agents\" / $name at \"/agent\"\n"
		"    tool bash runs \"/bin/bash\", \"-c\" as sealed_call }\n");
	for (size_t i = 0; i < sandboxes; i++)
		buffer_format(&text, "sandbox a%zu from agent %s\n", i,
			      variety == FLEET_DISTINCT_MEMORY
				      ? FORMAT("{ limit memory %zuMiB }", 999 + i)
			      : variety == FLEET_DISTINCT_PORTS ? FORMAT("{ listen %zu }", 9000 + i)
								: "");
	buffer_format(&text, "}\n");
	return text.bytes;
}

const char *generate_hostile_policy(void)
{
	return "avpol 1\nuse \"std/call\"\nlet text = " HOSTILE_STRING "\n"
	       "profile p { allow read on " HOSTILE_STRING "; env A = $text; workdir $text\n"
	       "    assert can read " HOSTILE_STRING " }\n"
	       "deployment d { secret s from file $text\n"
	       "container c { image \"i\"; command $text; mount $text at $text; holds s }\n"
	       "sandbox b { image \"i\"; tool t runs $text as sealed_call }\n"
	       "allow c -> b }\n";
}
