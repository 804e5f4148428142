/*
 * Builds the language server's results as LSP JSON. Each function returns a new reference. A
 * document owns its arena, its `text` reference and its compilation.
 */
#pragma once

#include <jansson.h>

#include "tools/editor/assist.h"

struct document {
	struct arena arena;
	const char *uri;
	json_t *text;
	struct analysis analysis;
};

json_t *lsp_get_diagnostics(struct arena *arena, const struct document *document);

json_t *lsp_get_completions(struct arena *arena, const struct document *document,
			    const json_t *parameters);
json_t *lsp_get_hover(struct arena *arena, const struct document *document,
		      const json_t *parameters);
json_t *lsp_get_definition(struct arena *arena, const struct document *document,
			   const json_t *parameters);
json_t *lsp_format_document(struct arena *arena, const char *content);
