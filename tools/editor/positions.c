#include "tools/editor/positions.h"

#include <event2/http.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/strings.h"

static const char scheme[] = "file://";

const char *convert_uri_to_path(struct arena *arena, const char *uri)
{
	const char *encoded =
		string_starts_with(uri, scheme) ? strchr(uri + strlen(scheme), '/') : nullptr;
	char *decoded = encoded ? evhttp_uridecode(encoded, false, nullptr) : nullptr;
	const char *path = arena_copy_string(arena, decoded);
	free(decoded);
	return path;
}

static const char *write_cached_module(struct arena *arena, const struct source *source)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	if (!cache && !home)
		return nullptr;
	const char *directory = cache ? cache : arena_format(arena, "%s/.cache", home);
	mkdir(directory, 0700);
	directory = arena_format(arena, "%s/avpol", directory);
	mkdir(directory, 0700);
	const char *path =
		arena_format(arena, "%s/%s.avpol", directory, strchr(source->path, '/') + 1);
	return file_create(path, source->text, source->size, 0444) == 0 ? path : nullptr;
}

const char *get_source_uri(struct arena *arena, const struct source *source)
{
	const char *path = string_starts_with(source->path, "std/")
				   ? write_cached_module(arena, source)
				   : source->path;
	char *rest = path ? (char *)path_resolve(arena, path) : nullptr;
	if (!rest)
		return nullptr;
	struct buffer uri = { .arena = arena };
	buffer_add(&uri, scheme, strlen(scheme));
	for (char *part; (part = strsep(&rest, "/"));) {
		char *encoded = evhttp_uriencode(part, -1, false);
		buffer_format(&uri, "%s%s", encoded ? encoded : "", rest ? "/" : "");
		free(encoded);
	}
	return uri.bytes;
}

static int count_utf16_units(char byte)
{
	return is_utf8_continuation(byte) ? 0 : (unsigned char)byte >= 0xf0 ? 2 : 1;
}

uint32_t convert_position_to_offset(const struct source *source, const json_t *position)
{
	size_t line = (size_t)json_integer_value(json_object_get(position, "line"));
	json_int_t units = json_integer_value(json_object_get(position, "character"));
	uint32_t end = source->start + source->size;
	uint32_t offset = line < source->line_starts.count ? source->line_starts.items[line] : end;
	for (; offset < end && !strchr("\r\n", *source_get_text_at(source, offset)); offset++) {
		if (units <= 0 && !is_utf8_continuation(*source_get_text_at(source, offset)))
			break;
		units -= count_utf16_units(*source_get_text_at(source, offset));
	}
	return offset;
}

static json_t *convert_offset_to_position(const struct sources *sources, uint32_t offset)
{
	struct position position = source_get_position(sources, offset);
	int units = 0;
	for (uint32_t i = position.line_span.lo; i < offset; i++)
		units += count_utf16_units(*source_get_text_at(position.source, i));
	return json_pack("{sisi}", "line", (int)position.line - 1, "character", units);
}

json_t *convert_span_to_range(const struct sources *sources, struct span at)
{
	return json_pack("{soso}", "start", convert_offset_to_position(sources, at.lo), "end",
			 convert_offset_to_position(sources, at.hi));
}
