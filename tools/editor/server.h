/* The language server of `avpc lsp`. */
#pragma once

#include <stdio.h>

/*
 * Serves the Language Server Protocol until `exit` or EOF, and leaves both streams open. Returns
 * true if the client sent `shutdown` first.
 */
bool lsp_serve(FILE *in, FILE *out);
