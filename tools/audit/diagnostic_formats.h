/* Diagnostics for other programs. Each function sorts them. */
#pragma once

#include "base/diagnostics.h"
#include "compiler/emit/json.h"

/* docs/reference/diagnostics.md describes it. */
json_t *diagnostics_render_json(struct diagnostics *diagnostics);
json_t *diagnostics_render_sarif(struct diagnostics *diagnostics);
