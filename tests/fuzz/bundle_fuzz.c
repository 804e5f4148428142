/* A bundle, through the runtime's readers and the compiler's loader. Its size and checksum are
 * recomputed, and those of the bundles that it encloses, so that a mutation gets past them. */
#include "base/strings.h"
#include "compiler/bundle/writer/records.h"
#include "compiler/emit/artifacts.h"
#include "runtime/launch/libavp/bundle.h"
#include "runtime/servers/egress/origins.h"
#include "runtime/servers/egress/rules.h"
#include "runtime/servers/sandbox/tools.h"
#include "tests/deploy/faulty/fault.h"
#include "tests/fuzz/audit.h"
#include "tests/support/policies.h"

/* Every filter in a bundle is proved again, so small ones are much quicker to try. */
static const char *const small_policies[] = {
	"avpol 1; profile p { param a path = \"/a\" under \"/\"; param b text from env \"B\"\n"
	"allow read on $a / \"b\" optional; deny read on $a / \"b/c\"; workdir $a; env A = $b\n"
	"env C inherit; limit time 1s; allow syscall kill where pid > 0 and sig in { 1, 9 } }",
	"avpol 1; profile p { allow connect tcp 443; allow bind udp 53; waive udp_ports }",
	"avpol 1; deployment d { secret k generated; service s at \"s.example:1\"\n"
	"egress e { allow public on 443; hosts \"a.example\"\n"
	"forward m to \"https://m.example\" with k }\n"
	"container c { image \"i\"; command \"c\"; listen 80; publish 80 at 8080 }\n"
	"allow c -> e.proxy, e.m, s; netguard }",
};

WRAP(avp_bundle_validate);

/* Each caller has its own copy of the bytes. */
bool wrap_avp_bundle_validate(const void *bytes, size_t size, struct avp_bundle_error *ret_fault)
{
	const struct avp_header *header = bytes;
	if (size >= sizeof(*header))
		bundle_seal(&(struct buffer){ .bytes = (char *)bytes, size }, header->map_offset);
	return real_avp_bundle_validate(bytes, size, ret_fault);
}

static void add_compiled_bundles(struct seeds *seeds, const char *policy)
{
	struct compilation *compilation = compile_text(policy);
	if (!compilation_succeeded(compilation))
		return;
	struct artifacts artifacts = build_artifacts(compilation);
	FOR_EACH(file, &artifacts.files)
		if (strings_equal(strrchr(file->path, '.'), ".avpb"))
			add_seed(seeds, file->bytes, file->size);
}

static void set_up(struct seeds *seeds)
{
	struct seeds policies = read_project_policies();
	*seeds = read_matching_files("tests/stored/*/*.avpb");
	FOR_EACH(policy, &policies)
		add_compiled_bundles(seeds, policy->bytes);
	for (size_t i = 0; i < ARRAY_LEN(small_policies); i++) {
		expect_success(compile_text(small_policies[i]));
		add_compiled_bundles(seeds, small_policies[i]);
	}
}

static void read_as_servers_do(const struct avp_bundle *bundle)
{
	struct rules rules;
	if (rules_read(avp_bundle_get_header(bundle), &rules)) {
		struct origins origins = origins_read(avp_bundle_get_header(bundle));
		for (size_t i = 0; i < rules.listener_count; i++) {
			origins_find(&origins, rules.listeners[i].record);
			find_special_block(&rules.listeners[i], &in6addr_any);
			find_route_rule(&rules.listeners[i], "GET", "/", 1);
		}
		origins_free(&origins);
		rules_free(&rules);
	}
	struct sandbox_settings settings;
	struct avp_error error;
	if (sandbox_read_settings(bundle, &settings, &error) == 0)
		json_decref(tools_describe(&settings));
}

static void try_input(const struct buffer *input)
{
	struct avp_bundle *bundle = nullptr;
	struct avp_error error;
	if (avp_bundle_load(input->bytes, input->size, &bundle, &error) == 0)
		read_as_servers_do(bundle);
	avp_bundle_close(bundle);

	struct compilation *loaded = load_bundle_bytes(input->bytes, input->size);
	show_diagnostics(&loaded->diagnostics);
	if (compilation_succeeded(loaded)) {
		assert_non_null(bundle);
		explain_all(loaded);
		expect_no_change(loaded, loaded);
	}
	compilation_free(loaded);
}

struct rewriting {
	struct buffer out;
	struct random *random;
	size_t countdown; /* to the record that changes */
	LIST(const struct avp_record *) seen;
};

static bool are_records(struct avp_records records)
{
	const struct avp_record *record = records.first;
	while (record + 1 <= records.end && record->kind &&
	       record->size <= (size_t)((const char *)records.end - avp_get_string(record)))
		record = avp_get_next_record(record);
	return record == records.end;
}

static uint64_t generate_nearby_value(uint64_t number, struct random *random)
{
	const uint64_t choices[] = { number + 1, number - 1, random_below(random, 32), UINT64_MAX,
				     number ^ UINT64_C(1) << random_below(random, 64) };
	return RANDOM_ITEM(random, choices);
}

static void add_changed(struct rewriting *rewriting, const struct avp_record *original)
{
	struct random *random = rewriting->random;
	const struct avp_record *other =
		rewriting->seen.items[random_below(random, rewriting->seen.count)];
	const struct avp_record *content = original;
	struct avp_record record = *original;
	switch (random_below(random, 7)) {
	case 0:
		return;
	case 1:
		record_add(&rewriting->out, *other, avp_get_payload(other), other->size);
		break;
	case 2:
		record_add(&rewriting->out, record, avp_get_payload(original), original->size);
		break;
	case 3:
		content = other;
		break;
	case 4:
		record.key = (uint16_t)generate_nearby_value(record.key, random);
		break;
	case 5:
		record.flags ^= 1 << random_below(random, 4);
		break;
	default:
		record.value = generate_nearby_value(record.value, random);
	}
	record_add(&rewriting->out, record, avp_get_payload(content), content->size);
}

static void rewrite_records(struct rewriting *rewriting, struct avp_records records)
{
	AVP_FOR_EACH_RECORD(record, records) {
		PUSH(rewriting->out.arena, &rewriting->seen, record);
		if (rewriting->countdown-- == 0) {
			add_changed(rewriting, record);
		} else if (record->size && are_records(avp_get_children(record))) {
			size_t parent = record_open(&rewriting->out, *record);
			rewrite_records(rewriting, avp_get_children(record));
			record_close(&rewriting->out, parent);
		} else {
			record_add(&rewriting->out, *record, avp_get_payload(record), record->size);
		}
	}
}

/* Changes, drops or adds one record, and keeps the sizes of those around it right. */
static void mutate(struct buffer *input, const struct seeds *seeds, struct random *random)
{
	const struct avp_header *header = (const void *)input->bytes;
	(void)seeds;
	if (input->size < sizeof(*header) || header->map_offset < sizeof(*header) ||
	    header->map_offset > input->size || header->map_offset % AVP_RECORD_ALIGNMENT)
		return;
	struct avp_records enforced = avp_get_enforced_records(header),
			   map = avp_get_record_range(header, header->map_offset, input->size);
	if (!are_records(enforced) || !are_records(map))
		return;

	/* The first round only counts. */
	struct rewriting rewriting = { .random = random, .countdown = SIZE_MAX };
	for (int round = 0; round < 2; round++) {
		rewriting.out = bundle_begin(input->arena);
		rewrite_records(&rewriting, enforced);
		size_t map_offset = rewriting.out.size;
		rewrite_records(&rewriting, map);
		bundle_seal(&rewriting.out, map_offset);
		rewriting.countdown = random_below(random, rewriting.seen.count + 1);
	}
	*input = rewriting.out;
}

const struct fuzz_target fuzz_target = { set_up, try_input, mutate };
