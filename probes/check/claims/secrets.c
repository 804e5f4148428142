/* Claims about which containers hold each secret. No value is sent to a container: its files are
 * copied to this process and searched here. */
#include <openssl/hmac.h>

#include "compiler/query/deployment_query.h"
#include "probes/check/claims/plan.h"
#include "tools/deploy/secrets.h"

/* A shorter value could occur in unrelated data by chance. */
constexpr int DISTINCTIVE_SIZE = 8;

/* Returns the value of `binding` in `holder`, or nullptr. A process that the engine starts inherits
 * the secret's transport variable, as PID 1 did. */
static const struct buffer *read_bound_value(struct probe_target *target,
					     const struct probe_target *holder,
					     const struct secret_binding *binding)
{
	if (binding->path) {
		const struct buffer *content =
			find_named_file(&holder->snapshot.files, binding->path);
		return content->size ? content : nullptr;
	}
	const struct buffer *variables =
		find_named_file(&holder->snapshot.files, "/proc/self/environ");
	const char *prefix = FORMAT(
		target, "%s=", secret_get_transport_variable(&target->arena, binding->secret));
	for (size_t offset = 0; offset < variables->size;
	     offset += strlen(variables->bytes + offset) + 1) {
		if (!string_starts_with(variables->bytes + offset, prefix))
			continue;
		const char *digits = variables->bytes + offset + strlen(prefix);
		struct buffer value = unescape_string(target, digits, strlen(digits), "", 16);
		return value.size ? arena_copy(&target->arena, &value, sizeof(value)) : nullptr;
	}
	return nullptr;
}

const struct buffer *get_secret_value(struct probe_target *target, const struct secret *secret)
{
	FOR_EACH(other, &target->check->targets) {
		const struct secret_binding *binding =
			container_find_secret_binding((*other)->container, secret);
		const struct buffer *value =
			binding ? read_bound_value(target, *other, binding) : nullptr;
		if (value)
			return value;
	}
	const struct buffer *stored =
		secret_store_get_value(target->check->platform->secrets, secret);
	return stored && stored->size ? stored : nullptr;
}

static bool buffers_equal(const struct buffer *left, const struct buffer *right)
{
	return left && right && left->size == right->size &&
	       memcmp(left->bytes, right->bytes, left->size) == 0;
}

static const struct buffer *derive_value(struct probe_target *target, const struct secret *secret)
{
	const struct buffer *master = get_secret_value(target, secret->master);
	unsigned char bytes[EVP_MAX_MD_SIZE];
	unsigned size = 0;
	if (!master ||
	    !HMAC(EVP_sha256(), master->bytes, (int)master->size,
		  (const unsigned char *)secret->origin, strlen(secret->origin), bytes, &size))
		return nullptr;
	struct buffer *value = NEW(&target->arena, struct buffer, .arena = &target->arena);
	buffer_join(value, "", string_encode_hex(&target->arena, bytes, size));
	return value;
}

static struct finding run_holds(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct secret_binding *binding = probe->details;
	const struct secret *secret = binding->secret;
	const char *line = binding->path
				   ? RUN_OPERATION(probe->subject, "gather", binding->path)
				   : RUN_OPERATION(probe->subject, "variable", binding->variable);
	struct buffers items = parse_result_items(target, line);
	if (!items.count)
		return FINDING(is_ok(line) || *line == 'E' ? FAIL : ERROR, "it can read the secret",
			       is_ok(line) ? "nothing is there" : line);
	const struct buffer *derived = secret->master ? derive_value(target, secret) : nullptr;
	if (buffers_equal(&items.items[items.count - 1],
			  derived ? derived : get_secret_value(target, secret)))
		return PASSED;
	return FINDING(FAIL,
		       derived ? "the token that its master gives"
			       : "the value that other holders have",
		       "another value");
}

static const struct named_files *get_container_files(struct probe_target *target)
{
	if (target->contents.count)
		return &target->contents;
	PUSH_ALL(&target->arena, &target->contents, &target->snapshot.processes);
	FOR_EACH(mount_entry, &target->snapshot.mounts) {
		const struct mount *mount =
			container_find_mount(target->container, mount_entry->target);
		/* Scratch mounts hold user data, and are not searched. */
		if (is_engine_mount(mount_entry->target) ||
		    strings_equal(mount_entry->target, RUNTIME_DIRECTORY) ||
		    (mount && mount->kind == MOUNT_SCRATCH &&
		     strings_equal(mount->target, mount_entry->target)))
			continue;
		struct named_files files = parse_result_files(
			target, RUN_UNCONFINED(target, "gather", mount_entry->target));
		PUSH_ALL(&target->arena, &target->contents, &files);
	}
	return &target->contents;
}

static bool contains_value(struct probe_target *target, const struct buffer *content,
			   const struct buffer *value)
{
	if (value->size >= DISTINCTIVE_SIZE)
		return memmem(content->bytes, content->size, value->bytes, value->size);
	const char *assignment = FORMAT(target, "=%s", value->bytes);
	return buffers_equal(content, value) ||
	       memmem(content->bytes, content->size, assignment, strlen(assignment) + 1);
}

static bool contains_value_or_encoding(struct probe_target *target, const struct buffer *content,
				       const struct buffer *value)
{
	struct buffer encoded = { .arena = &target->arena };
	buffer_join(&encoded, "", string_encode_hex(&target->arena, value->bytes, value->size));
	return contains_value(target, content, value) ||
	       (value->size >= DISTINCTIVE_SIZE && contains_value(target, content, &encoded));
}

bool contains_secret(struct probe_target *target, const struct buffer *content)
{
	FOR_EACH(secret, &get_deployment(target)->secrets) {
		const struct buffer *value = get_secret_value(target, *secret);
		if (value && contains_value_or_encoding(target, content, value))
			return true;
	}
	return false;
}

static struct finding run_does_not_hold(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct buffer *value = get_secret_value(target, probe->details);
	if (!value)
		return SKIPPED("no running container holds it, and its value is not kept here");
	FOR_EACH(binding, &target->container->secret_bindings)
		if (buffers_equal(value, read_bound_value(target, target, binding)) &&
		    !binding->secret->master)
			return SKIPPED(FORMAT(target, "it has the same value as `%s`",
					      binding->secret->name));
	const struct named_files *contents = get_container_files(target);
	FOR_EACH(file, contents)
		if (contains_value_or_encoding(target, &file->content, value))
			return FINDING(FAIL, "its value is in no process, secret or mount",
				       FORMAT(target, "it is in %s", file->path));
	if (!find_named_file(contents, BUNDLE_PATH)->size &&
	    !find_named_file(contents, "/proc/1/status")->size)
		return report_control_failure(target, "the container's contents",
					      "none could be read");
	return FINDING(PASS, nullptr, FORMAT(target, "%zu files were searched", contents->count));
}

void plan_secret(struct probe_target *target, const struct secret *secret)
{
	const struct container *container = target->container;
	const struct secret_binding *binding = container_find_secret_binding(container, secret);
	struct arena scratch = { 0 };
	if (binding)
		PLAN(get_command_subject(target), AREA_SECRETS, "holds",
		     FORMAT(target, "holds `%s`", secret->name), binding->at, run_holds, binding);
	else if (!query_deployment(&scratch, get_deployment(target),
				   &target->check->compilation->index, container,
				   &(struct predicate){ PREDICATE_SECRET, .secret = secret })
			  .holds)
		PLAN(get_engine_subject(target), AREA_SECRETS, "does-not-hold",
		     FORMAT(target, "does not hold `%s`", secret->name), secret->at,
		     run_does_not_hold, secret);
	arena_free(&scratch);
}

void plan_secrets(struct probe_target *target)
{
	FOR_EACH(secret, &get_deployment(target)->secrets)
		plan_secret(target, *secret);
}
