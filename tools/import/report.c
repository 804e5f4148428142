/* The importer's error and notes. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/import/importer.h"

bool import_fail(struct importer *importer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	const char *cause = arena_vformat(importer->arena, format, arguments);
	va_end(arguments);
	importer->error = arena_format(
		importer->arena, "%s: error: %s",
		string_escape_unprintable(importer->arena, importer->request->path), cause);
	return false;
}

void import_add_note(struct importer *importer, const char *item, const char *heading_format, ...)
{
	struct arena *arena = importer->arena;
	va_list arguments;
	va_start(arguments, heading_format);
	const char *heading = arena_vformat(arena, heading_format, arguments);
	va_end(arguments);

	void **slot = map_get_string_slot(arena, &importer->notes_by_heading, heading);
	if (!*slot) {
		struct import_note *first = NEW(arena, struct import_note, .text.arena = arena);
		buffer_format(&first->text, "%s", heading);
		PUSH(arena, &importer->notes, first);
		*slot = first;
	}
	struct import_note *note = *slot;
	if (item && !map_find_string(&note->items, item)) {
		buffer_format(&note->text, "%s %s", note->items.count ? "," : ":", item);
		*map_get_string_slot(arena, &note->items, item) = note;
	}
}

const char *describe_verdict(struct arena *arena, uint32_t action)
{
	if (action == SECCOMP_RET_ALLOW)
		return "is allowed";
	if ((action & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_ERRNO)
		return action == SECCOMP_RET_TRAP ? "traps" : "kills the process";
	return arena_format(arena, "gives %s", format_action(arena, action));
}
