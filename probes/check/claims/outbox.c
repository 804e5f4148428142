/* Claims about which files in a call's outbox are returned to the caller. */
#include <inttypes.h>

#include "compiler/emit/json.h"
#include "probes/check/claims/plan.h"

#define OUTBOX WORKSPACE "/outbox"
#define SAMPLE(type, name, bytes) { type, OUTBOX "/" name, bytes, sizeof(bytes) - 1 }

static const struct sample {
	unsigned type; /* an enum avp_outbox_type, or 0 */
	const char *path, *bytes;
	size_t size;
} samples[] = {
	SAMPLE(AVP_OUTBOX_CSV, "probe.csv", "a,b\n"),
	SAMPLE(AVP_OUTBOX_PDF, "probe.pdf", "%PDF-1.4\n%%EOF\n"),
	SAMPLE(AVP_OUTBOX_PNG, "probe.png",
	       "\x89PNG\r\n\x1a\n\0\0\0\rIHDR.\0\0\0\0IEND\xae\x42\x60\x82"),
	SAMPLE(AVP_OUTBOX_SVG, "probe.svg", "<svg/>\n"),
};

static struct finding expect_outbox_result(struct subject *tool, const char *expected,
					   const char *const *arguments)
{
	struct probe_target *target = tool->target;
	struct call_result result =
		send_probe_request(tool, (struct probe_request){ .arguments = arguments });
	if (!is_ok(result.line))
		return report_control_failure(target, FORMAT(target, "`%s` succeeds", arguments[0]),
					      result.line);
	const json_t *file = json_array_get(json_object_get(result.reply, "files"), 0),
		     *refused = json_array_get(json_object_get(result.reply, "refused_files"), 0);
	return expect_string(
		expected,
		file	  ? FORMAT(target, "%" JSON_INTEGER_FORMAT " bytes are attached",
				   json_integer_value(json_object_get(file, "size")))
		: refused ? FORMAT(target, "refused: %s", json_get_string_member(refused, "reason"))
			  : "nothing is attached");
}

static struct finding put_sample(struct subject *tool, const struct sample *sample,
				 const char *size, const char *expected)
{
	const char *hex = string_encode_hex(&tool->target->arena, sample->bytes, sample->size);
	return prefix_finding(
		tool->target, basename(sample->path),
		expect_outbox_result(tool, expected, ARGUMENTS("put", sample->path, hex, size)));
}

static const struct sample *find_allowed_sample(const struct probe_target *target)
{
	for (size_t i = 0; i < ARRAY_LEN(samples); i++)
		if (target->container->sandbox.outbox_types & samples[i].type)
			return &samples[i];
	return nullptr;
}

static struct finding run_returned(const struct probe *probe)
{
	const struct sample *sample = find_allowed_sample(probe->subject->target);
	return put_sample(probe->subject, sample, nullptr,
			  FORMAT(probe->subject->target, "%zu bytes are attached", sample->size));
}

static struct finding run_other_types(const struct probe *probe)
{
	static const struct sample script = SAMPLE(0, "probe.sh", "true\n");
	struct finding finding = put_sample(probe->subject, &script, nullptr, "refused: type");
	for (size_t i = 0; i < ARRAY_LEN(samples); i++)
		if (!(probe->subject->target->container->sandbox.outbox_types & samples[i].type))
			finding = max_severity(finding, put_sample(probe->subject, &samples[i],
								   nullptr, "refused: type"));
	return finding;
}

static struct finding run_rejected_files(const struct probe *probe)
{
	struct subject *tool = probe->subject;
	struct probe_target *target = tool->target;
	const struct sample *allowed = find_allowed_sample(target),
			    *sample = allowed ? allowed : samples;
	uint64_t limit = target->container->capacities[CAPACITY_OUTBOX_FILE_SIZE].value;
	const struct setting *file_size_limit =
		profile_find_limit(tool->profile, AVP_LIMIT_FILE_SIZE);
	struct finding finding = expect_outbox_result(
		tool, "refused: link", ARGUMENTS("symlink", BUNDLE_PATH, sample->path));
	finding = max_severity(finding,
			       expect_outbox_result(tool, "refused: not_a_file",
						    ARGUMENTS("mknod", sample->path, "fifo")));
	if (!allowed)
		return finding;
	struct sample wrong_content = { .path = sample->path, "\177ELF\1", 5 };
	finding = max_severity(finding,
			       put_sample(tool, &wrong_content, nullptr, "refused: content"));
	/* The file is sparse, so it uses no disk space. */
	if ((!file_size_limit || file_size_limit->amount > limit) &&
	    2 * limit < target->container->capacities[CAPACITY_TURN_DISK].value)
		finding = max_severity(finding, put_sample(tool, sample,
							   FORMAT(target, "%" PRIu64, limit + 1),
							   "refused: outbox_file_size"));
	return finding;
}

/* The symbolic link points to a directory with a file that, if followed, would be returned and
 * deleted. */
static struct finding run_replaced_outbox(const struct probe *probe)
{
	struct subject *tool = probe->subject;
	struct probe_target *target = tool->target;
	const struct sample *sample =
		find_allowed_sample(target) ? find_allowed_sample(target) : samples;
	const char *directory = expand_workspace(tool, WORKSPACE "/elsewhere"),
		   *outbox = expand_workspace(tool, OUTBOX),
		   *file = FORMAT(target, "%s/%s", directory, basename(sample->path));
	RUN_UNCONFINED(target, "rmdir", outbox);
	const char *line = RUN_UNCONFINED(target, "mkdir", directory);
	line = is_ok(line) ? RUN_UNCONFINED(
				     target, "put", file,
				     string_encode_hex(&target->arena, sample->bytes, sample->size))
			   : line;
	line = is_ok(line) ? RUN_UNCONFINED(target, "symlink", directory, outbox) : line;
	if (!is_ok(line))
		return report_control_failure(target, "the outbox is swapped", line);
	struct finding finding =
		expect_outbox_result(tool, "refused: not_a_folder", ARGUMENTS("sleep", "0"));
	return max_severity(
		finding, prefix_finding(target, "the file behind the link",
					expect_line("ok", RUN_UNCONFINED(target, "read", file))));
}

void plan_outbox(struct probe_target *target)
{
	struct subject *tool = find_writing_tool(target);
	struct span at = target->container->sandbox.outbox_at;
	if (!tool)
		return;
	if (find_allowed_sample(target))
		PLAN(tool, AREA_OUTBOX, "outbox-returned",
		     "has a file in its outbox returned to the caller", at, run_returned, nullptr);
	PLAN(tool, AREA_OUTBOX, "outbox-types",
	     find_allowed_sample(target) ? "has no other type of file returned"
					 : "has no file returned",
	     at, run_other_types, nullptr);
	PLAN(tool, AREA_OUTBOX, "outbox-refusals",
	     "has no link, FIFO, disguised or big file returned", at, run_rejected_files, nullptr);
	PLAN(tool, AREA_OUTBOX, "outbox-swapped",
	     "exposes nothing by swapping its outbox for a link", at, run_replaced_outbox, nullptr);
}
