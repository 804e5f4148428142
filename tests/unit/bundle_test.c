/* The bundle reader: a damaged or malformed bundle is refused, with its cause. */
#include <errno.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/launch/bundle/checksum.h"
#include "runtime/launch/bundle/landlock.h"
#include "runtime/launch/libavp/bundle.h"
#include "runtime/launch/libavp/message.h"
#include "tests/support/bundles.h"

enum position {
	AT_TOP,
	IN_PROFILE,
	IN_PATH_PARAMETER,
	IN_TEXT_PARAMETER,
	IN_NETGUARD,
	IN_GUARDED,
	IN_MAP,
	NOWHERE
};

/* One wrong record in a bundle that is otherwise valid and has the right checksum. */
static const struct invalid_record {
	const char *name;
	enum position position;
	struct avp_record record;
	/* Text, unless the record has a size. */
	const char *payload;
	const char *cause;
} invalid_records[] = {
	{ "unknown kind", IN_PROFILE, { .kind = 99 }, nullptr, "unknown or out of place" },
	{ "kind zero", AT_TOP, { .kind = 0 }, nullptr, "unknown or out of place" },
	{ "grant outside a profile", AT_TOP, { .kind = AVP_RECORD_GRANT }, "/a", "out of place" },
	{ "grant in the source map", IN_MAP, { .kind = AVP_RECORD_GRANT }, "/a", "out of place" },
	{ "statement among the enforced",
	  AT_TOP,
	  { .kind = AVP_RECORD_STATEMENT },
	  "a",
	  "out of place" },
	{ "profile in a profile",
	  IN_PROFILE,
	  { .kind = AVP_RECORD_PROFILE },
	  nullptr,
	  "out of place" },
	{ "name at the top", AT_TOP, { .kind = AVP_RECORD_NAME }, "a", "out of place" },
	{ "profile without a name",
	  AT_TOP,
	  { .kind = AVP_RECORD_PROFILE },
	  nullptr,
	  "name is missing" },
	{ "profile of only a name",
	  AT_TOP,
	  { AVP_RECORD_PROFILE, .size = 24 },
	  "\1\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0a\0\0\0\0\0\0",
	  "required record is missing" },
	{ "child longer than its parent",
	  AT_TOP,
	  { AVP_RECORD_PROFILE, .size = 16 },
	  "\1\0\0\0\377\377\377\377\0\0\0\0\0\0\0",
	  "runs past its parent" },
	{ "half a record", AT_TOP, { AVP_RECORD_PROFILE, .size = 4 }, "\1\0\0", "runs past" },
	{ "padding with content",
	  AT_TOP,
	  { AVP_RECORD_PROFILE, .size = 24 },
	  "\1\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0a\0\0\0x\0\0",
	  "padding" },
	{ "second name", IN_PROFILE, { .kind = AVP_RECORD_NAME }, "b", "too many" },
	{ "second workdir", IN_PROFILE, { .kind = AVP_RECORD_WORKDIR }, "/", "too many" },
	{ "class handled twice", IN_PROFILE, { .kind = AVP_RECORD_HANDLED }, nullptr, "too many" },
	{ "limit given twice", IN_PROFILE, { .kind = AVP_RECORD_LIMIT }, nullptr, "too many" },
	{ "unknown limit",
	  IN_PROFILE,
	  { AVP_RECORD_LIMIT, .key = AVP_LIMIT_COUNT },
	  nullptr,
	  "range" },
	{ "limit with a payload", IN_PROFILE, { AVP_RECORD_LIMIT, .key = 1 }, "a", "payload" },
	{ "unknown flag", IN_PROFILE, { AVP_RECORD_GRANT, .flags = 2 }, "/a", "flag is unknown" },
	{ "unknown right",
	  IN_PROFILE,
	  { AVP_RECORD_GRANT, .value = AVP_FS_ALL + 1 },
	  "/a",
	  "range" },
	{ "text without an end", IN_PROFILE, { AVP_RECORD_GRANT, .size = 2 }, "/a", "zero byte" },
	{ "text with two ends", IN_PROFILE, { AVP_RECORD_GRANT, .size = 4 }, "/\0a", "zero byte" },
	{ "no text", IN_PROFILE, { .kind = AVP_RECORD_GRANT }, nullptr, "zero byte" },
	{ "relative path", IN_PROFILE, { .kind = AVP_RECORD_GRANT }, "a", "not absolute" },
	{ "empty path", IN_PROFILE, { .kind = AVP_RECORD_DENIAL }, "", "not absolute" },
	{ "dot", IN_PROFILE, { .kind = AVP_RECORD_GRANT }, "/a/./b", "plain form" },
	{ "last slash", IN_PROFILE, { .kind = AVP_RECORD_GRANT }, "/a/", "plain form" },
	{ "climbing suffix", IN_PROFILE, { AVP_RECORD_GRANT, .key = 1 }, "../a", "plain form" },
	{ "absolute suffix", IN_PROFILE, { AVP_RECORD_GRANT, .key = 1 }, "/a", "plain form" },
	{ "path from a text", IN_PROFILE, { AVP_RECORD_GRANT, .key = 2 }, "", "text parameter" },
	{ "unknown parameter",
	  IN_PROFILE,
	  { AVP_RECORD_GRANT, .key = 3 },
	  "",
	  "unknown parameter" },
	{ "bound of itself",
	  IN_PATH_PARAMETER,
	  { AVP_RECORD_BOUND, .key = 1 },
	  "",
	  "unknown parameter" },
	{ "bound on a text", IN_TEXT_PARAMETER, { .kind = AVP_RECORD_BOUND }, "/", "has a bound" },
	{ "text default from a path",
	  IN_TEXT_PARAMETER,
	  { AVP_RECORD_DEFAULT, .key = 1 },
	  "",
	  "text default" },
	{ "empty variable name",
	  IN_TEXT_PARAMETER,
	  { .kind = AVP_RECORD_DEFAULT_VARIABLE },
	  "",
	  "malformed" },
	{ "variable without a value",
	  IN_PROFILE,
	  { .kind = AVP_RECORD_VARIABLE },
	  "A",
	  "malformed" },
	{ "inherited with a value",
	  IN_PROFILE,
	  { AVP_RECORD_VARIABLE, .flags = AVP_INHERIT },
	  "A=b",
	  "malformed" },
	{ "variable from nothing",
	  IN_PROFILE,
	  { AVP_RECORD_VARIABLE, .key = 3 },
	  "A=",
	  "unknown parameter" },
	{ "backward ports",
	  IN_PROFILE,
	  { AVP_RECORD_PORTS, .key = 2, .value = 1UL << 32 },
	  nullptr,
	  "backwards" },
	{ "port past 65535",
	  IN_PROFILE,
	  { AVP_RECORD_PORTS, .value = 1UL << 48 },
	  nullptr,
	  "range" },
	{ "empty filter", IN_PROFILE, { .kind = AVP_RECORD_FILTER }, nullptr, "wrong size" },
	{ "part of an instruction",
	  IN_PROFILE,
	  { .kind = AVP_RECORD_FILTER },
	  "0123456789",
	  "wrong size" },
	{ "short prefix address", IN_NETGUARD, { .kind = AVP_RECORD_ZONE }, "abc", "wrong size" },
	{ "long prefix",
	  IN_NETGUARD,
	  { AVP_RECORD_ZONE, .value = 129 },
	  "0123456789abcde",
	  "too long" },
	{ "destination of nothing",
	  IN_GUARDED,
	  { .kind = AVP_RECORD_DESTINATION },
	  nullptr,
	  "wrong size" },
	{ "destination of both",
	  IN_GUARDED,
	  { AVP_RECORD_DESTINATION, .key = 1 },
	  "0123456789abcde",
	  "both" },
	{ "backward destination",
	  IN_GUARDED,
	  { AVP_RECORD_DESTINATION, .key = 1, .value = 1 },
	  nullptr,
	  "backwards" },
	{ "statement of no file",
	  IN_MAP,
	  { AVP_RECORD_STATEMENT, .key = 1 },
	  "a",
	  "file is unknown" },
	{ "origin of no statement",
	  IN_MAP,
	  { AVP_RECORD_ORIGINS, .size = 8 },
	  "\30\0\0\0\1\0\0",
	  "out of range" },
	{ "part of an origin", IN_MAP, { .kind = AVP_RECORD_ORIGINS }, "abc", "truncated" },
};

static const struct invalid_record no_flaw = { .position = NOWHERE };

static void add_invalid_record(struct buffer *bundle, const struct invalid_record *invalid_record,
			       enum position here)
{
	size_t size = invalid_record->record.size ? invalid_record->record.size
		      : invalid_record->payload	  ? strlen(invalid_record->payload) + 1
						  : 0;
	if (invalid_record->position == here)
		record_add(bundle, invalid_record->record, invalid_record->payload, size);
}

static void add_parameter(struct buffer *bundle, const char *name, uint16_t type,
			  const struct invalid_record *invalid_record)
{
	size_t parameter = record_open(bundle, RECORD(AVP_RECORD_PARAMETER, .key = type));
	record_add_string(bundle, RECORD(.kind = AVP_RECORD_NAME), name);
	add_invalid_record(bundle, invalid_record,
			   type == AVP_PARAMETER_PATH ? IN_PATH_PARAMETER : IN_TEXT_PARAMETER);
	record_close(bundle, parameter);
}

static void add_netguard(struct buffer *bundle, const struct invalid_record *invalid_record)
{
	size_t netguard = record_open(bundle, RECORD(.kind = AVP_RECORD_NETGUARD));
	record_add_string(bundle, RECORD(.kind = AVP_RECORD_NAME), "d");
	add_invalid_record(bundle, invalid_record, IN_NETGUARD);
	size_t guarded = record_open(bundle, RECORD(.kind = AVP_RECORD_GUARDED));
	record_add_string(bundle, RECORD(.kind = AVP_RECORD_NAME), "c");
	add_invalid_record(bundle, invalid_record, IN_GUARDED);
	record_close(bundle, guarded);
	record_close(bundle, netguard);
}

static struct buffer build_sample_bundle(const struct invalid_record *invalid_record)
{
	struct buffer bundle = bundle_begin(get_test_arena());
	size_t profile = add_profile(&bundle, "sample", 0);
	add_parameter(&bundle, "data", AVP_PARAMETER_PATH, invalid_record);
	add_parameter(&bundle, "mode", AVP_PARAMETER_TEXT, invalid_record);
	record_add_string(&bundle, RECORD(AVP_RECORD_GRANT, .key = 1, .value = AVP_FS_ALL),
			  "..a/b.");
	record_add_string(&bundle, RECORD(AVP_RECORD_DENIAL, .value = AVP_FS_EXECUTE), "/");
	record_add_string(&bundle, RECORD(AVP_RECORD_WORKDIR, .key = 1), "");
	record_add_string(&bundle, RECORD(AVP_RECORD_VARIABLE, .key = 2), "MODE=");
	record_add(&bundle, RECORD(AVP_RECORD_LIMIT, .value = 1000), nullptr, 0);
	record_add(&bundle, RECORD(AVP_RECORD_PORTS, .key = 80, .value = 80UL << 32 | 1), nullptr,
		   0);
	add_filter(&bundle, 0, SECCOMP_RET_ALLOW);
	add_invalid_record(&bundle, invalid_record, IN_PROFILE);
	record_close(&bundle, profile);
	add_netguard(&bundle, invalid_record);
	add_invalid_record(&bundle, invalid_record, AT_TOP);

	size_t map = record_add_string(&bundle, RECORD(.kind = AVP_RECORD_SOURCE_FILE), "a.avpol");
	record_add_string(&bundle, RECORD(AVP_RECORD_STATEMENT, .value = 2), "profile sample");
	struct avp_origin origin = { (uint32_t)profile, 0 };
	record_add(&bundle, RECORD(.kind = AVP_RECORD_ORIGINS), &origin, sizeof(origin));
	add_invalid_record(&bundle, invalid_record, IN_MAP);
	bundle_seal(&bundle, map);
	return bundle;
}

/* The message, or nullptr if the bundle loads. */
static const char *refusal(const char *bytes, size_t size)
{
	static struct avp_error error;
	struct avp_bundle *bundle = nullptr;
	int result = avp_bundle_load(bytes, size, &bundle, &error);
	assert_int_equal(result, bundle ? 0 : -EBADMSG);
	avp_bundle_close(bundle);
	return result == 0 ? nullptr : error.message;
}

static void test_rejects_invalid_record(void **state)
{
	const struct invalid_record *invalid_record = *state;
	struct buffer bundle = build_sample_bundle(invalid_record);
	const char *message = refusal(bundle.bytes, bundle.size);
	assert_non_null(message);
	assert_contains(message, invalid_record->cause);
}

static void reads_a_valid_bundle(void **)
{
	struct buffer bytes = build_sample_bundle(&no_flaw);
	assert_null(refusal(bytes.bytes, bytes.size));

	const struct avp_header *header = (const void *)bytes.bytes;
	struct avp_records records = avp_get_enforced_records(header);
	const struct avp_record *profile = avp_find_named(records, AVP_RECORD_PROFILE, "sample");
	assert_null(avp_find_named(records, AVP_RECORD_PROFILE, "sampl"));
	size_t count = 0;
	AVP_FOR_EACH_RECORD(record, avp_get_children(profile))
		count++;
	assert_int_equal(count, 13);
	assert_string_equal(
		avp_get_string(avp_find_record(avp_get_children(profile), AVP_RECORD_GRANT)),
		"..a/b.");
	assert_string_equal(avp_get_string(avp_get_source_map(header).first), "a.avpol");
}

static void checksum_is_crc32c(void **)
{
	assert_int_equal(avp_crc32c("123456789", 9), 0xe3069283);
}

static void refuses_any_changed_byte(void **)
{
	struct buffer bundle = build_sample_bundle(&no_flaw);
	unsigned char *bytes = (unsigned char *)bundle.bytes;
	for (size_t i = 0; i < bundle.size; i++) {
		for (unsigned change = 1; change < 256; change++) {
			bytes[i] ^= change;
			assert_non_null(refusal(bundle.bytes, bundle.size));
			bytes[i] ^= change;
		}
	}
}

static void refuses_any_other_length(void **)
{
	struct buffer bundle = build_sample_bundle(&no_flaw);
	for (size_t size = 0; size < bundle.size; size++)
		assert_contains(refusal(bundle.bytes, size), "short");
	assert_contains(refusal(bundle.bytes, bundle.size + 1), "bytes follow its end");
}

/* With the checksum recomputed, only the checks stand between a change and memory. Whatever loads
 * must still have the framing that readers rely on. */
static void survives_any_resealed_change(void **)
{
	struct buffer bundle = build_sample_bundle(&no_flaw);
	const struct avp_header *header = (const void *)bundle.bytes;
	unsigned char *bytes = (unsigned char *)bundle.bytes;
	size_t refused = 0, tried = 0;
	for (size_t i = offsetof(struct avp_header, map_offset); i < bundle.size; i++) {
		for (unsigned change = 1; change < 256; change++, tried++) {
			bytes[i] ^= change;
			bundle_seal(&bundle, header->map_offset);
			if (refusal(bundle.bytes, bundle.size)) {
				refused++;
			} else {
				struct avp_records records =
					avp_get_children(avp_get_enforced_records(header).first);
				while (records.first < records.end)
					records.first = avp_get_next_record(records.first);
				assert_ptr_equal(records.first, records.end);
			}
			bytes[i] ^= change;
		}
	}
	assert_in_range(refused, tried / 2, tried - 1);
}

static void refuses_too_many_parameters(void **)
{
	for (int count = AVP_PARAMETER_LIMIT; count <= AVP_PARAMETER_LIMIT + 1; count++) {
		struct buffer bundle = bundle_begin(get_test_arena());
		size_t profile = add_profile(&bundle, "many", 0);
		for (int i = 0; i < count; i++)
			add_parameter(&bundle, FORMAT("p%d", i), AVP_PARAMETER_PATH, &no_flaw);
		add_filter(&bundle, 0, SECCOMP_RET_ALLOW);
		record_close(&bundle, profile);
		bundle_seal(&bundle, bundle.size);
		assert_int_equal(!refusal(bundle.bytes, bundle.size), count == AVP_PARAMETER_LIMIT);
	}
}

static void opens_files_and_pipes(void **)
{
	struct buffer bytes = build_sample_bundle(&no_flaw);
	struct avp_bundle *bundle;
	struct avp_error error;
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], bytes.bytes, bytes.size), bytes.size);
	close(ends[1]);
	assert_int_equal(avp_bundle_open(FORMAT("/proc/self/fd/%d", ends[0]), &bundle, &error), 0);
	assert_memory_equal(avp_bundle_get_header(bundle), bytes.bytes, bytes.size);
	avp_bundle_close(bundle);
	close(ends[0]);

	assert_int_equal(avp_bundle_open("/dev/zero", &bundle, &error), -EBADMSG);
	assert_contains(error.message, "/dev/zero: it is not a bundle");
	assert_int_equal(avp_bundle_open("/", &bundle, &error), -EISDIR);
	assert_int_equal(avp_bundle_open("/no/such", &bundle, &error), -ENOENT);
	assert_string_equal(error.message, "cannot open /no/such: No such file or directory");
}

static void messages_are_one_line_of_text(void **)
{
	struct avp_error error;
	avp_fail(&error, 0, "%s", "a\n\033[2J \xc2\x9b é€𝄞 \xff \xc0\xaf \xed\xa0\x80 \xe2\x82");
	assert_string_equal(error.message, "a\\x0a\\x1b[2J \\xc2\\x9b é€𝄞 \\xff \\xc0\\xaf "
					   "\\xed\\xa0\\x80 \\xe2\\x82");
	char *long_text = memset(NEW_ARRAY(get_test_arena(), char, 1000), '\n', 999);
	avp_fail(&error, 0, "%s", long_text);
	assert_int_equal(strlen(error.message), AVP_MESSAGE_SIZE - 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_a_valid_bundle),
		cmocka_unit_test(checksum_is_crc32c),
		cmocka_unit_test(refuses_any_changed_byte),
		cmocka_unit_test(refuses_any_other_length),
		cmocka_unit_test(survives_any_resealed_change),
		cmocka_unit_test(refuses_too_many_parameters),
		cmocka_unit_test(opens_files_and_pipes),
		cmocka_unit_test(messages_are_one_line_of_text),
	};
	ROW_TESTS(flaw_tests, invalid_records, test_rejects_invalid_record);
	return cmocka_run_group_tests(tests, nullptr, nullptr) +
	       cmocka_run_group_tests(flaw_tests, nullptr, nullptr);
}
