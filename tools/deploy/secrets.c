#include "tools/deploy/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"

constexpr size_t GENERATED_BYTES = 32;

static int create_private_directory(struct secret_store *store, const char *path)
{
	struct stat status;
	if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
		return system_error_set(store->error, -errno, "cannot make %s: %m", path);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
		return system_error_set(store->error, -EPERM,
					"%s is for secrets, so it must be a directory of your own",
					path);
	if (chmod(path, 0700) != 0)
		return system_error_set(store->error, -errno, "cannot make %s private: %m", path);
	return 0;
}

int secret_store_open(struct secret_store *store)
{
	struct arena *arena = store->error->arena;
	const char *root = arena_format(arena, "%s/" GENERATED_DIRECTORY, store->policy_directory),
		   *directory = arena_format(arena, "%s/%s", root, store->deployment->name);
	int result = create_private_directory(store, root);
	if (result == 0)
		result = create_private_directory(store, directory);
	if (result < 0)
		return result;
	store->directory = directory;
	store->lock = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->lock < 0 || flock(store->lock, LOCK_EX) != 0)
		return system_error_set(store->error, -errno, "cannot lock %s: %m", root);
	const char *ignore = arena_format(arena, "%s/.gitignore", root);
	result = file_replace(arena, ignore, "*\n", 2, 0600);
	return result < 0 ? system_error_set(store->error, result, "cannot write %s: %m", ignore)
			  : 0;
}

void secret_store_close(struct secret_store *store)
{
	if (store->directory && store->lock >= 0)
		close(store->lock);
}

/*
 * Strips the byte-order mark, line ending and trailing blank lines that an editor may add. A value
 * that is not a single line of UTF-8 is left unchanged.
 */
static void trim_single_line(struct buffer *value)
{
	if (!value->size)
		return;
	size_t start = string_get_bom_size(value->bytes, value->size), end = start;
	while (end < value->size && (unsigned char)value->bytes[end] >= ' ')
		end++;
	json_t *as_text = json_stringn(value->bytes, end);
	bool is_text = as_text != nullptr;
	json_decref(as_text);
	const char *rest = value->bytes + end;
	if (!is_text || *rest == '\t' || string_get_trimmed_length(rest, value->size - end) > 0)
		return;
	value->bytes[end] = '\0';
	*value =
		(struct buffer){ value->arena, value->bytes + start, end - start, end - start + 1 };
}

static int read_value(const char *path, struct buffer *value)
{
	int result = file_read(path, AVP_SECRET_SIZE_LIMIT, value);
	trim_single_line(value);
	return result;
}

[[gnu::format(printf, 3, 4)]]

static void report_unavailable(struct secret_store *store, const struct secret *secret,
			       const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	report_error(store->diagnostics, "missing-secret", secret->at,
		     "the secret `%s` is unavailable: %s", secret->name,
		     arena_vformat(store->error->arena, format, arguments));
	va_end(arguments);
}

static void report_read_error(struct secret_store *store, const struct secret *secret,
			      const char *path, int result, const struct buffer *value)
{
	if (result == -EFBIG)
		report_unavailable(store, secret, "%s is larger than %d KiB", path,
				   AVP_SECRET_SIZE_LIMIT >> 10);
	else if (result < 0)
		report_unavailable(store, secret, "%s: %s", path, strerror(-result));
	else if (!value->size)
		report_unavailable(store, secret, "%s is empty", path);
}

static int load_or_generate_value(struct secret_store *store, const struct secret *secret,
				  struct buffer *value)
{
	struct arena *arena = value->arena;
	const char *path = arena_format(arena, "%s/%s.generated", store->directory, secret->name);
	int result = read_value(path, value);
	if (result != -ENOENT) {
		report_read_error(store, secret, path, result, value);
		return 0;
	}
	unsigned char bytes[GENERATED_BYTES];
	if (getentropy(bytes, sizeof(bytes)) != 0)
		return system_error_set(store->error, -errno, "cannot get random bytes: %m");
	buffer_join(value, "", string_encode_hex(arena, bytes, sizeof(bytes)));
	PUSH(arena, &store->unsaved, { path, value });
	return 0;
}

/* Each case may be intentional, so `value` is not modified. */
static void warn_about_suspicious_value(struct secret_store *store, const struct secret *secret,
					const char *path, const struct buffer *value)
{
	if (!value->size)
		return;
	const char *text = value->bytes, *warning = nullptr;
	if (value->size >= 4 && string_starts_with(text, "\xff\xfe") && !text[3])
		warning = "seems to be UTF-16, and is used as it is";
	else if (!strpbrk(text, "\r\n") && strlen(text) == value->size &&
		 (*text == ' ' || text[value->size - 1] == ' '))
		warning = "begins or ends with a space, which is part of the secret";
	else if (strcspn(text, "\r\n") == value->size - 1 && text[value->size - 1] == '\r')
		warning = "ends with a carriage return, which is part of the secret";
	if (warning)
		report_warning(store->diagnostics, "odd-secret", secret->at, "%s %s", path,
			       warning);
}

/* The stored copy's name includes the variable's, so it is never used for another variable. */
static void load_from_variable(struct secret_store *store, const struct secret *secret,
			       struct buffer *value)
{
	struct arena *arena = value->arena;
	const char *name = secret->origin, *variable_value = getenv(name);
	const char *path = arena_format(
		arena, "%s/%s.from-%s", store->directory, secret->name,
		strchr(name, '/') ? string_encode_hex(arena, name, strlen(name)) : name);
	if (variable_value) {
		buffer_join(value, "", variable_value);
		const char *source = arena_format(arena, "the variable %s", name);
		report_read_error(store, secret, source,
				  value->size > AVP_SECRET_SIZE_LIMIT ? -EFBIG : 0, value);
		warn_about_suspicious_value(store, secret, source, value);
		PUSH(arena, &store->unsaved, { path, value });
		return;
	}
	int result = file_read(path, AVP_SECRET_SIZE_LIMIT, value);
	if (result == -ENOENT)
		report_unavailable(store, secret, "the variable %s is not set", name);
	else
		report_read_error(store, secret, path, result, value);
}

static int load_value(struct secret_store *store, const struct secret *secret);

static int derive_value(struct secret_store *store, const struct secret *secret,
			struct buffer *value)
{
	int result = load_value(store, secret->master);
	const struct buffer *master = secret_store_get_value(store, secret->master);
	unsigned char bytes[EVP_MAX_MD_SIZE];
	unsigned size = 0;
	if (result == 0 &&
	    !HMAC(EVP_sha256(), buffer_get_string(master), (int)master->size,
		  (const unsigned char *)secret->origin, strlen(secret->origin), bytes, &size))
		result = system_error_set(store->error, -EIO, "OpenSSL cannot compute an HMAC");
	buffer_join(value, "", string_encode_hex(value->arena, bytes, size));
	return result;
}

static int load_value(struct secret_store *store, const struct secret *secret)
{
	struct arena *arena = store->error->arena;
	if (secret_store_get_value(store, secret))
		return 0;
	struct buffer *value = NEW(arena, struct buffer, .arena = arena);
	*map_get_string_slot(arena, &store->values, secret->name) = value;
	switch (secret->source) {
	case SECRET_GENERATED:
		return load_or_generate_value(store, secret, value);
	case SECRET_DERIVED:
		return derive_value(store, secret, value);
	case SECRET_FROM_VARIABLE:
		load_from_variable(store, secret, value);
		break;
	case SECRET_FROM_FILE: {
		const char *path = path_join(arena, store->policy_directory, secret->origin);
		report_read_error(store, secret, path, read_value(path, value), value);
		warn_about_suspicious_value(store, secret, path, value);
		break;
	}
	}
	return 0;
}

int secret_store_load_values(struct secret_store *store)
{
	FOR_EACH(container, &store->deployment->containers) {
		FOR_EACH(binding, &(*container)->secret_bindings) {
			int result = load_value(store, binding->secret);
			if (result < 0)
				return result;
			const struct buffer *value = secret_store_get_value(store, binding->secret);
			if (binding->variable && strlen(buffer_get_string(value)) != value->size)
				report_error(store->diagnostics, "missing-secret", binding->at,
					     "`%s` has a zero byte, which no variable can hold",
					     binding->secret->name);
		}
	}
	return 0;
}

int secret_store_save(struct secret_store *store)
{
	FOR_EACH(unsaved, &store->unsaved) {
		int result = file_replace(store->error->arena, unsaved->path, unsaved->value->bytes,
					  unsaved->value->size, 0600);
		if (result < 0)
			return system_error_set(store->error, result, "cannot write %s: %m",
						unsaved->path);
	}
	return 0;
}

const struct buffer *secret_store_get_value(const struct secret_store *store,
					    const struct secret *secret)
{
	return map_find_string(&store->values, secret->name);
}

const char *secret_store_encode_value(struct arena *arena, const struct secret_store *store,
				      const struct secret *secret)
{
	const struct buffer *value = secret_store_get_value(store, secret);
	return string_encode_hex(arena, value->bytes, value->size);
}

static const char *replace_all(struct arena *arena, const char *text, const char *old,
			       const char *new)
{
	struct buffer result = { .arena = arena };
	for (const char *found; *old && (found = strstr(text, old)); text = found + strlen(old))
		buffer_format(&result, "%.*s%s", (int)(found - text), text, new);
	return result.size ? arena_format(arena, "%s%s", result.bytes, text) : text;
}

const char *secret_store_redact(const struct secret_store *store, const char *text)
{
	struct arena *arena = store->error->arena;
	FOR_EACH(secret, &store->deployment->secrets) {
		const struct buffer *value = secret_store_get_value(store, *secret);
		if (!value)
			continue;
		const char *name = arena_format(arena, "[secret %s]", (*secret)->name);
		text = replace_all(arena, text, secret_store_encode_value(arena, store, *secret),
				   name);
		text = replace_all(arena, text, buffer_get_string(value), name);
	}
	return text;
}
