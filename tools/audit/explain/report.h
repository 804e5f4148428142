/*
 * The report of `avpc explain`, as a format-independent document in the caller's arena. It holds
 * all the wording and renderers only lay it out, so the formats cannot disagree.
 */
#pragma once

#include "base/buffer.h"
#include "base/source.h"
#include "compiler/model/confinement.h"

/*
 * Every string below is printable UTF-8. Text from the policy is enclosed in these two marker
 * bytes, which cannot occur in it.
 */
#define LITERAL_START "\1"
#define LITERAL_END "\2"

constexpr int COLUMN_LIMIT = 4;
/* Per row. JSON output has all of them. */
constexpr int CITATIONS_SHOWN = 8;

/* One line of a source file. */
struct citation {
	const char *file;
	uint32_t line;
	const char *statement;
	size_t number; /* 1-based index in the report's `citations`; 0 if not shown */
};

struct citations {
	struct citation **items;
	size_t count, capacity;
};

enum column_kind {
	COLUMN_SUBJECT, /* what the row is about; always the first */
	COLUMN_SENTENCE, /* understandable without its heading */
	COLUMN_DETAIL, /* needs its heading */
	COLUMN_MECHANISM,
};

struct column {
	const char *key, *heading;
	enum column_kind kind;
};

struct columns {
	struct column items[COLUMN_LIMIT];
	size_t count;
};

struct row {
	const char *cells[COLUMN_LIMIT];
	const struct section *see; /* a cross-reference, or nullptr */
	struct spans origins;
	struct citations citations; /* the origins' lines, in order */
};

struct section {
	const char *id, *title;
	const char *text; /* may be nullptr */
	struct strings members; /* the containers or profiles that it describes together */
	const struct section *base; /* if set, supplies each subject that has no row here */
	bool is_base; /* is the `base` of other containers' sections */
	const struct columns *columns;
	LIST(struct row) rows;
	LIST(struct section *) sections;
};

enum box_kind {
	BOX_CONTAINER,
	BOX_SANDBOX,
	BOX_GATEWAY, /* an egress or a relay */
	BOX_EXTERNAL,
	BOX_KIND_COUNT
};

extern const char *const box_kind_names[BOX_KIND_COUNT];

/* Strings in a topology have no literal markers. */
struct box {
	enum box_kind kind;
	const char *label, *remark;
	struct strings members; /* container names; empty for BOX_EXTERNAL */
	struct strings ports;
};

constexpr int NO_PORT = -1;

struct arrow {
	size_t from, to; /* indexes of boxes */
	int from_port, to_port;
};

struct topology {
	LIST(struct box) boxes;
	LIST(struct arrow) arrows;
};

struct report {
	struct section root;
	struct topology topology; /* empty unless the report covers a whole deployment */
	struct citations citations; /* all that are shown, in order */
};

struct report_subject {
	const char *name; /* of the file */
	const struct sources *sources;
	const struct deployment *deployment; /* may be nullptr */
	const struct confinement_index *index;
	const struct confinements *confinements;
	const struct profile *only; /* if set, describe only this profile or its container */
};

struct report *report_build(struct arena *arena, const struct report_subject *subject);

void render_text(struct buffer *out, const struct report *report);
void render_markdown(struct buffer *out, const struct report *report);
void render_json(struct buffer *out, const struct report *report);
void render_html(struct buffer *out, const struct report *report);
