/* A bundle gives back the model that it was made from, and nothing worse than an error. */
#include "compiler/bundle/reader/load.h"

#include "base/files.h"
#include "base/strings.h"
#include "compiler/bundle/writer/writer.h"
#include "compiler/emit/artifacts.h"
#include "runtime/launch/bundle/reader.h"
#include "tests/support/audits.h"
#include "tests/support/random.h"
#include "tools/audit/explain/report.h"

/* Every statement of a deployment, on small profiles where it can. */
static const char everything[] =
	"avpol 1\n"
	"profile small {\n"
	"    param workspace path\n"
	"    allow read, write on $workspace\n"
	"    allow syscall read, socket where arg0 in { 1, 2 } or not arg1 > 7\n"
	"    waive socket_files, udp_ports\n"
	"}\n"
	"profile alone {\n"
	"    param home path from env \"HOME\"\n"
	"    param cache path = $home / \"c\" under $home\n"
	"    param mode text = \"fast\"\n"
	"    allow read on $cache, \"/srv\" optional\n"
	"    allow write on \"/srv\"\n"
	"    deny read on \"/srv/keys\"\n"
	"    allow connect tcp 1..100; deny connect tcp 22; allow bind udp any\n"
	"    allow signal outside; private shm\n"
	"    allow syscall lseek where offset < -1\n"
	"    deny syscall ptrace with kill; default deny with ENOSYS\n"
	"    env MODE = $mode; env OUT = $cache / \"out\"; env TERM inherit; env LANG = \"C\"\n"
	"    workdir $cache; limit time 5s, open_files 9\n"
	"    assert cannot read \"/srv/keys\"; assert cannot connect tcp 22\n"
	"    assert cannot syscall lseek where offset > 0; assert cannot connect https \"a.b\"\n"
	"}\n"
	"deployment all {\n"
	"    secret master generated; secret key from env \"KEY\"; secret other from file \"o\"\n"
	"    network front; volume store; netguard\n"
	"    host \"db.example\" at \"10.0.0.9\"\n"
	"    service db at \"db.example:5432\"\n"
	"    container app {\n"
	"        image \"app:1\"; command \"/app\", \"-v\"; user 7 group 8; restart always\n"
	"        listen 80; publish 80 at \"0.0.0.0:8080\"; ready on 80; after box\n"
	"        mount store at \"/store\" writable; scratch \"/cache\" size 1MiB\n"
	"        holds master; holds other as env \"OTHER\"; limit memory 64MiB\n"
	"    }\n"
	"    container web { image \"w\"; command \"/w\"; listen 81 on front; allow self -> "
	"internet on 443 }\n"
	"    sandbox box {\n"
	"        image \"box:1\"; token from master; mount \"./data\" at \"/data\"; outbox csv\n"
	"        files as small\n"
	"        tool t runs \"/t\" as small { description \"Does it.\"; input a text \"A\" as "
	"\"-a\" optional }\n"
	"    }\n"
	"    egress gate {\n"
	"        allow public on 443; hosts \"*.example.org\" for app\n"
	"        forward model to \"https://api.example.com/v\" with key { header \"x-key\"; route "
	"GET \"/m\" }\n"
	"    }\n"
	"    allow app -> box, db, gate.proxy, gate.model\n"
	"    assert only gate holds key\n"
	"    assert only app reaches gate.model\n"
	"    assert box cannot reach \"example.org:443\"\n"
	"}\n";

/* A struct in which only the bytes of members are set. */
struct members {
	const char *tag, *bytes;
};

#if __has_builtin(__builtin_clear_padding)
#define MEMBER_BYTES(tag) \
	({ \
		struct tag *all = \
			memset(NEW_ARRAY(get_test_arena(), struct tag, 1), 0xff, sizeof(*all)); \
		__builtin_clear_padding(all); \
		(struct members){ #tag, (const char *)all }; \
	})
#else
#define MEMBER_BYTES(tag) ((struct members){ #tag, nullptr })
#endif

struct rules_of_one_arch {
	LIST(struct syscall_rule) rules;
};

static void every_member_has_a_row(void **)
{
	const struct members structs[] = {
		MEMBER_BYTES(written_rules),
		MEMBER_BYTES(profile),
		MEMBER_BYTES(path_expression),
		MEMBER_BYTES(file_rule),
		MEMBER_BYTES(port_rule),
		MEMBER_BYTES(scope_rule),
		MEMBER_BYTES(syscall_statement),
		MEMBER_BYTES(rules_of_one_arch),
		MEMBER_BYTES(syscall_rule),
		MEMBER_BYTES(deployment),
		MEMBER_BYTES(container),
		MEMBER_BYTES(profile_name),
		MEMBER_BYTES(amount),
		MEMBER_BYTES(mount),
		MEMBER_BYTES(secret),
		MEMBER_BYTES(secret_binding),
		MEMBER_BYTES(network),
		MEMBER_BYTES(attachment),
		MEMBER_BYTES(endpoint),
		MEMBER_BYTES(edge),
		MEMBER_BYTES(port_range),
		MEMBER_BYTES(sandbox),
		MEMBER_BYTES(tool),
		MEMBER_BYTES(tool_input),
		MEMBER_BYTES(egress),
		MEMBER_BYTES(host_list),
		MEMBER_BYTES(gate),
		MEMBER_BYTES(route),
		MEMBER_BYTES(relay),
		MEMBER_BYTES(volume),
		MEMBER_BYTES(deployment_assertion),
		MEMBER_BYTES(predicate),
		MEMBER_BYTES(netguard),
		MEMBER_BYTES(known_host),
		MEMBER_BYTES(address_block),
		MEMBER_BYTES(kubernetes),
		MEMBER_BYTES(waiver),
		MEMBER_BYTES(cluster_peer),
		MEMBER_BYTES(volume_claim),
		MEMBER_BYTES(assertion),
		MEMBER_BYTES(question),
	};
	if (!structs[0].bytes)
		SKIP("this compiler cannot tell members from padding");
	for (enum object_type type = 0; type < TYPE_COUNT; type++) {
		const struct layout *layout = &layouts[type];
		char *left = nullptr;
		for (size_t i = 0; i < ARRAY_LEN(structs); i++)
			if (strings_equal(structs[i].tag, layout->name))
				left = arena_copy(get_test_arena(), structs[i].bytes, layout->size);
		if (!left) {
			fail_msg("add struct %s to the list in this test", layout->name);
			return;
		}
		FOR_EACH(field, layout) {
			memset(left + field->offset, 0, field->size);
			if (field->kind == ITEM_STRUCT)
				assert_int_equal(field->item_size, layouts[field->type].size);
		}
		for (size_t offset = 0; offset < layout->size; offset++)
			if (left[offset])
				fail_msg(
					"struct %s has a member at offset %zu without a row in "
					"compiler/bundle/schema.c. "
					"Add the row, and compare the member in tools/audit/diff/.",
					layout->name, offset);
	}
}

/* The file has a line for each type that bundles are known to hold: its rows, in order. */
static void the_schema_only_grows_at_its_ends(void **)
{
	char *known = read_file(get_source_path("tests/golden/schema.txt"), nullptr);
	for (size_t type = 0; *known; type++) {
		assert_true(type < TYPE_COUNT);
		struct buffer rows = { .arena = get_test_arena() };
		buffer_format(&rows, "%s:", layouts[type].name);
		FOR_EACH(field, &layouts[type])
			buffer_format(&rows, " %s", field->name);
		const char *line = strsep(&known, "\n");
		if (!string_starts_with(FORMAT("%s ", rows.bytes), FORMAT("%s ", line)))
			fail_msg("old bundles would be misread: they have\n%s\nwhere the schema "
				 "has\n%s",
				 line, rows.bytes);
	}
}

struct walk {
	const struct compilation *sides[2];
	struct map seen;
	size_t items;
};

static const char *format_line(const struct compilation *compilation, const void *item)
{
	struct span at = *(const struct span *)item;
	return at.lo ? FORMAT("%s %s",
			      source_format_location(get_test_arena(), &compilation->sources, at),
			      source_format_statement(get_test_arena(), &compilation->sources, at))
		     : "no line";
}

static void expect_same_condition(const struct condition *a, const struct condition *b)
{
	assert_int_equal(a->kind, b->kind);
	assert_int_equal(a->count, b->count);
	for (size_t i = 0; condition_has_parts(a) && i < a->count; i++)
		expect_same_condition(a->parts[i], b->parts[i]);
	if (condition_has_parts(a))
		return;
	assert_true(a->argument == b->argument && a->is_signed == b->is_signed &&
		    a->mask == b->mask);
	assert_memory_equal(a->values, b->values, a->count * sizeof(*a->values));
}

static void expect_same(struct walk *walk, enum object_type type, const char *a, const char *b);

static void expect_same_item(struct walk *walk, const struct field *field, const char *a,
			     const char *b)
{
	walk->items++;
	if (field->kind == ITEM_NUMBER) {
		assert_memory_equal(a, b, field->item_size);
	} else if (field->kind == ITEM_SPAN) {
		assert_string_equal(format_line(walk->sides[0], a), format_line(walk->sides[1], b));
	} else if (field->kind == ITEM_STRUCT) {
		expect_same(walk, field->type, a, b);
	} else if (field->kind != ITEM_NOT_STORED) {
		const void *x = *(const void *const *)a, *y = *(const void *const *)b;
		if (!x || !y)
			assert_ptr_equal(x, y);
		else if (field->kind == ITEM_STRING)
			assert_string_equal(x, y);
		else if (field->kind == ITEM_CONDITION)
			expect_same_condition(x, y);
		else
			expect_same(walk,
				    field->type == TYPE_PROFILE_NAME ? TYPE_PROFILE : field->type,
				    x, y);
	}
}

static void expect_same(struct walk *walk, enum object_type type, const char *a, const char *b)
{
	void **seen =
		map_get_string_slot(get_test_arena(), &walk->seen, FORMAT("%d %p %p", type, a, b));
	if (*seen)
		return;
	*seen = walk;
	FOR_EACH(field, &layouts[type]) {
		struct any_list x = { (char *)a + field->offset, field->size / field->item_size,
				      0 },
				y = x;
		y.items = (char *)b + field->offset;
		if (field->cardinality == CARDINALITY_LIST) {
			memcpy(&x, a + field->offset, sizeof(x));
			memcpy(&y, b + field->offset, sizeof(y));
		}
		if (x.count != y.count)
			fail_msg("%s.%s had %zu items and has %zu", layouts[type].name, field->name,
				 x.count, y.count);
		for (size_t i = 0; i < x.count; i++)
			expect_same_item(walk, field, x.items + i * field->item_size,
					 y.items + i * field->item_size);
	}
}

static void expect_same_records(struct compilation *source, struct compilation *loaded)
{
	const struct avp_header *a = (const void *)build_profile_bundle(source).bytes,
				*b = (const void *)build_profile_bundle(loaded).bytes;
	assert_int_equal(loaded->other_records.size, 0);
	assert_int_equal(a->map_offset, b->map_offset);
	assert_memory_equal(a + 1, b + 1, a->map_offset - sizeof(*a));
}

static void the_model_round_trips(void **)
{
	struct compilation *source = compile_fragment(everything),
			   *loaded = round_trip_bundle(source);
	struct walk walk = { .sides = { source, loaded } };
	expect_same(&walk, TYPE_DEPLOYMENT, (const char *)source->policy.deployment,
		    (const char *)loaded->policy.deployment);
	expect_same_records(source, loaded);
	for (size_t i = 0; i < source->confinements.count; i++) {
		const struct confinement *a = source->confinements.items[i],
					 *b = loaded->confinements.items[i];
		struct profile *restored =
			arena_copy(get_test_arena(), b->profile, sizeof(*restored));
		PUSH_ALL(get_test_arena(), &restored->assertions, &b->stored_assertions);
		expect_same(&walk, TYPE_PROFILE, (const char *)a->profile, (const char *)restored);
		assert_memory_equal(a->required_claims, b->required_claims,
				    sizeof(a->required_claims));
		assert_int_equal(needs_user_namespace(a), needs_user_namespace(b));
		assert_int_equal(a->ruleset.network_rights, b->ruleset.network_rights);
	}
	assert_true(walk.items > 10000);
	compilation_free(loaded);
}

static void every_standard_profile_round_trips(void **)
{
	for (const struct standard_module *module = standard_modules; module->name; module++) {
		struct compilation *source =
			compile_policy((struct policy_input){ .path = module->name }, WITH_EXPORTS);
		struct compilation *loaded = round_trip_bundle(source);
		expect_same_records(source, loaded);
		compilation_free(source);
		compilation_free(loaded);
	}
}

static const char *compile_to_directory(void)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "all.avpol", everything);
	assert_status(RUN_WITH((struct run_options){ .directory = directory },
			       get_program_path("avpc"), "compile", "all.avpol", "-o", "out"),
		      0);
	return directory;
}

static const struct query_case {
	const char *name, *words[4];
	int status;
} askings[] = {
	{ "a file", { "alone", "--can", "write /srv/x" }, 0 },
	{ "a carve-out", { "alone", "--can", "write /srv/keys/a" }, 1 },
	{ "a denied port", { "alone", "--can", "connect tcp 22" }, 1 },
	{ "a syscall's arguments", { "box.t", "--can", "syscall socket(AF_INET)" }, 0 },
	{ "an implied syscall", { "alone", "--can", "syscall connect" }, 0 },
	{ "a killed syscall", { "alone", "--can", "syscall ptrace" }, 1 },
	{ "the default verdict", { "alone", "--can", "syscall mount" }, 1 },
	{ "an edge", { "--can", "app reaches box" }, 0 },
	{ "a secret", { "--can", "box holds key" }, 1 },
	{ "the listing", { "app", "--bpf" }, 0 },
};

static void answers_as_from_the_source(void **state)
{
	static const char *directory;
	const struct query_case *row = *state;
	directory = directory ?: compile_to_directory();
	const char *first = nullptr;
	for (const char *const *input =
		     (const char *[]){ "all.avpol", "out", "out/policy.avpb", nullptr };
	     *input; input++) {
		struct run_result result = RUN_WITH((struct run_options){ .directory = directory },
						    get_program_path("avpc"), "explain", *input,
						    row->words[0], row->words[1], row->words[2]);
		assert_status(result, row->status);
		first = first ?: result.out;
		assert_string_equal(result.out, first);
		assert_string_equal(result.err, "");
	}
}

static void reseal(struct buffer *bundle)
{
	bundle_seal(bundle, ((const struct avp_header *)bundle->bytes)->map_offset);
}

/* Changes each `from` to `to`, in the enforced records or in the whole. */
static void patch_bundle(struct buffer *bundle, size_t end, const void *from, const void *to,
			 size_t size)
{
	size_t count = 0;
	for (char *at = bundle->bytes;
	     (at = memmem(at, end - (size_t)(at - bundle->bytes), from, size)); at += size, count++)
		memcpy(at, to, size);
	assert_true(count > 0);
	reseal(bundle);
}

static struct run_result run_query(struct buffer bundle, const char *question)
{
	return RUN(get_program_path("avpc"), "explain", write_bundle_file(bundle), "--can",
		   question);
}

static void the_bytes_decide_and_not_the_source_map(void **)
{
	struct buffer bundle = build_main_bundle_bytes(
		compile_fragment("allow read on \"/srv\"; deny syscall ptrace with EIO"));
	assert_status(run_query(bundle, "syscall ptrace"), 1);
	assert_status(run_query(bundle, "read /etc"), 1);
	size_t enforced = ((const struct avp_header *)bundle.bytes)->map_offset;
	patch_bundle(&bundle, enforced,
		     &(struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 5),
		     &(struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		     sizeof(struct sock_filter));
	patch_bundle(&bundle, enforced, "/srv", "/etc", 4);

	struct run_result result = run_query(bundle, "syscall ptrace");
	assert_status(result, 0);
	assert_null(strstr(result.out, "EIO"));
	assert_contains(result.err, "the source map does not match what `p` enforces");
	result = run_query(bundle, "read /etc");
	assert_status(result, 0);
	assert_null(strstr(result.out, "/srv"));
}

static void a_bundle_needs_no_source_map(void **)
{
	struct compilation *source =
		compile_fragment("allow read, write on \"/srv\"; deny read on "
				 "\"/srv/k\"; private tmp\nallow connect tcp 443");
	struct buffer bundle = build_main_bundle_bytes(source);
	bundle.size = ((const struct avp_header *)bundle.bytes)->map_offset;
	reseal(&bundle);
	assert_status(run_query(bundle, "connect tcp 443"), 0);
	assert_status(run_query(bundle, "write /srv/k"), 1);
	assert_status(run_query(bundle, "syscall ptrace"), 1);
	struct compilation *loaded =
		load_policy((struct policy_input){ .path = write_bundle_file(bundle) });
	expect_same_records(source, loaded);
	assert_int_equal(
		diff_policies(get_test_arena(), source, loaded, DIFF_VERSIONS).changes.count, 0);
	compilation_free(loaded);
}

static void expect_refusal(const char *path, const char *profile, const char *message)
{
	struct compilation *loaded = load_policy((struct policy_input){ path, .profile = profile });
	assert_false(compilation_succeeded(loaded));
	assert_contains(format_diagnostics(loaded), message);
	compilation_free(loaded);
}

static void a_description_must_give_what_the_containers_load(void **)
{
	struct buffer bundle = build_main_bundle_bytes(compile_fragment(everything));
	const struct avp_record *pool =
		avp_find_record(avp_get_source_map((const void *)bundle.bytes), AVP_RECORD_POOL);
	patch_bundle(&bundle, (size_t)((const char *)pool - bundle.bytes), "*.example.org",
		     "a.example.org", strlen("*.example.org"));
	expect_refusal(write_bundle_file(bundle), nullptr,
		       "its description of `gate` does not match the bundle for `gate`");
}

static void a_directory_must_hold_the_enclosed_bundles(void **)
{
	const char *out = FORMAT("%s/out", compile_to_directory());
	expect_refusal(out, "box.tt", "did you mean `box.t`?");
	assert_status(RUN("cp", FORMAT("%s/containers/app/policy.avpb", out),
			  FORMAT("%s/netguard.avpb", out)),
		      0);
	expect_refusal(out, nullptr, "netguard.avpb is not the bundle that was compiled with it");
	assert_status(RUN("cp", FORMAT("%s/containers/app/policy.avpb", out),
			  FORMAT("%s/containers/web/", out)),
		      0);
	expect_refusal(out, nullptr,
		       "containers/web/policy.avpb is not the bundle that was compiled with it");
	assert_status(RUN("rm", "-r", FORMAT("%s/containers/box", out)), 0);
	expect_refusal(out, nullptr, "containers/box/policy.avpb: No such file or directory");
	expect_refusal(create_scratch_directory(), nullptr,
		       "/policy.avpb: No such file or directory");
	expect_refusal(write_file(out, "text.avpb", "avpol 1\n"), nullptr,
		       "it is too short to be a bundle");
}

static void excessive_expansion_is_refused(void **)
{
	static char megabyte[1 << 20];
	struct avp_extent extents[65];
	for (size_t i = 0; i < ARRAY_LEN(extents); i++)
		extents[i] = (struct avp_extent){ 0, sizeof(megabyte) };
	struct buffer bundle = bundle_begin(get_test_arena());
	record_add(&bundle, (struct avp_record){ .kind = AVP_RECORD_POOL }, megabyte,
		   sizeof(megabyte));
	record_add(&bundle, (struct avp_record){ .kind = AVP_RECORD_ENCLOSED }, extents,
		   sizeof(extents));
	bundle_seal(&bundle, sizeof(struct avp_header));
	expect_refusal(write_bundle_file(bundle), nullptr, "an enclosed bundle is too large");
}

/* Most often in the objects of the source map, which only the loader checks. */
static void corrupt_bundle(struct random *random, struct buffer *bundle)
{
	const struct avp_header *header = (const void *)bundle->bytes;
	const struct avp_record *first = avp_find_record(avp_get_source_map(header),
							 AVP_RECORD_OBJECT),
				*pool = avp_find_record(avp_get_source_map(header),
							AVP_RECORD_POOL);
	size_t from = (size_t)((const char *)first - bundle->bytes),
	       to = pool ? (size_t)((const char *)pool - bundle->bytes) : bundle->size;
	if (random_one_in(random, 3)) {
		from = sizeof(*header);
		to = random_one_in(random, 4) ? bundle->size : header->map_offset;
	}
	char *byte = bundle->bytes + from + random_below(random, to - from);
	*byte = (char)(random_one_in(random, 2) ? *byte ^ 1 << random_below(random, 8)
						: (int)random_below(random, 12));
	reseal(bundle);
}

/* An enclosed bundle has a checksum of its own, so it is damaged before it goes in. */
static struct buffer build_with_corrupt_container(struct random *random, struct compilation *source)
{
	struct embedded_bundles bundles = { 0 };
	FOR_EACH(container, &source->policy.deployment->containers)
		PUSH(get_test_arena(), &bundles,
		     build_container_bundle(get_test_arena(), source, *container));
	PUSH(get_test_arena(), &bundles, build_netguard_bundle(source));
	struct buffer *damaged_file = &bundles.items[random_below(
		random, source->policy.deployment->containers.count ?: 1)];
	struct avp_bundle_error fault;
	const char *intact = arena_copy(get_test_arena(), damaged_file->bytes, damaged_file->size);
	do {
		memcpy(damaged_file->bytes, intact, damaged_file->size);
		corrupt_bundle(random, damaged_file);
	} while (!avp_bundle_validate(damaged_file->bytes, damaged_file->size, &fault));
	return build_deployment_bundle(source, bundles);
}

static void run_audits(struct compilation *source, struct compilation *loaded)
{
	struct arena scratch = { 0 };
	for (enum diff_mode mode = DIFF_VERSIONS; mode <= DIFF_CEILING; mode++) {
		struct diff diff = mode == DIFF_CEILING
					   ? diff_policies(&scratch, loaded, source, mode)
					   : diff_policies(&scratch, source, loaded, mode);
		assert_contains(diff_render_json(&scratch, &diff), "\"verdict\"");
	}
	struct buffer page = { .arena = &scratch };
	render_html(&page, report_build(&scratch, &(struct report_subject){
							  "damaged", &loaded->sources,
							  loaded->policy.deployment, &loaded->index,
							  .confinements = &loaded->confinements }));
	assert_contains(buffer_get_string(&page), "</html>");
	arena_free(&scratch);
}

static void damage_with_a_valid_checksum_is_an_error_or_a_policy(void **)
{
	enum {
		ROUNDS = 300
	};
	struct compilation *source = compile_fragment(everything);
	struct buffer whole = build_main_bundle_bytes(source),
		      bundle = { .arena = get_test_arena() };
	struct random random = { 7 };
	size_t refused = 0;
	for (size_t round = 0; round < ROUNDS; round++) {
		bundle.size = 0;
		buffer_add(&bundle, whole.bytes, whole.size);
		corrupt_bundle(&random, &bundle);
		const char *path = write_bundle_file(
			round % 4 ? bundle : build_with_corrupt_container(&random, source));
		struct compilation *loaded = load_policy((struct policy_input){ .path = path });
		if (compilation_succeeded(loaded))
			run_audits(source, loaded);
		else
			assert_contains(format_diagnostics(loaded), "[bad-bundle]");
		refused += !compilation_succeeded(loaded);
		compilation_free(loaded);
	}
	assert_in_range(refused, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

static void containers_that_are_alike_share_their_records(void **)
{
	size_t few = build_main_bundle_bytes(compile_fragment(generate_fleet_policy(10, "", false)))
			     .size;
	size_t many =
		build_main_bundle_bytes(compile_fragment(generate_fleet_policy(110, "", false)))
			.size;
	assert_in_range((many - few) / 100, 1, 2048);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_member_has_a_row),
		cmocka_unit_test(the_schema_only_grows_at_its_ends),
		cmocka_unit_test(the_model_round_trips),
		cmocka_unit_test(every_standard_profile_round_trips),
		cmocka_unit_test(the_bytes_decide_and_not_the_source_map),
		cmocka_unit_test(a_bundle_needs_no_source_map),
		cmocka_unit_test(a_description_must_give_what_the_containers_load),
		cmocka_unit_test(a_directory_must_hold_the_enclosed_bundles),
		cmocka_unit_test(excessive_expansion_is_refused),
		cmocka_unit_test(damage_with_a_valid_checksum_is_an_error_or_a_policy),
		cmocka_unit_test(containers_that_are_alike_share_their_records),
	};
	ROW_TESTS(answers, askings, answers_as_from_the_source);
	return cmocka_run_group_tests(tests, nullptr, nullptr) |
	       cmocka_run_group_tests(answers, nullptr, nullptr);
}
