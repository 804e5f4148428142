#include "tests/support/audits.h"

#include "base/files.h"
#include "base/strings.h"
#include "compiler/bundle/reader/load.h"
#include "compiler/emit/artifacts.h"

struct compilation *compile_fragment(const char *fragment)
{
	struct compilation *compilation = compile_text(expand_policy_fragment(fragment));
	if (!compilation_succeeded(compilation))
		fail_msg("%s\ndoes not compile:\n%s", fragment, format_diagnostics(compilation));
	return compilation;
}

struct buffer build_main_bundle_bytes(struct compilation *compilation)
{
	struct artifacts artifacts = build_artifacts(compilation);
	FOR_EACH(file, &artifacts.files)
		if (strings_equal(file->path, MAIN_BUNDLE))
			return (struct buffer){ .bytes = (char *)file->bytes, .size = file->size };
	fail_msg("there is no " MAIN_BUNDLE);
	abort();
}

const char *write_bundle_file(struct buffer bundle)
{
	static const char *path;
	if (!path)
		path = FORMAT("%s/test.avpb", create_scratch_directory());
	assert_int_equal(file_create(path, bundle.bytes, bundle.size, 0644), 0);
	return path;
}

struct compilation *round_trip_bundle(struct compilation *compilation)
{
	struct compilation *loaded = load_policy((struct policy_input){
		.path = write_bundle_file(build_main_bundle_bytes(compilation)) });
	assert_string_equal(format_diagnostics(loaded), "");
	assert_true(compilation_succeeded(loaded));
	return loaded;
}

const char *generate_fleet_policy(size_t count, const char *tool_rules, bool are_distinct)
{
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(&text,
		      "avpol 1\nuse \"std/call\"\nprofile alone extends sealed_call {}\ndeployment "
		      "fleet {\n"
		      "secret master generated\n"
		      "container vessel { image \"vessel:1\"; command \"/vessel\"; holds master }\n"
		      "template agent {\nimage \"tools:1\"; token from master\nmount \"./agents\" "
		      "/ $name at \"/agent\"\n"
		      "tool bash runs \"/bin/bash\", \"-c\" as sealed_call { %s }\nallow vessel -> "
		      "self\n}\n",
		      tool_rules);
	for (size_t i = 0; i < count; i++) {
		buffer_format(&text, "sandbox agent%zu from agent", i);
		if (are_distinct)
			buffer_format(&text,
				      " { tool own runs \"/own\" as sealed_call { allow syscall "
				      "personality where arg0 == %zu } }",
				      i);
		buffer_format(&text, "\n");
	}
	buffer_format(&text, "}\n");
	return text.bytes;
}
