/* Reads JSON-RPC messages, and recovers the id of one that is too large, too deep or malformed. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

constexpr int RPC_ID_SIZE_LIMIT = 1024;

constexpr int RPC_PARSE_ERROR = -32700;
constexpr int RPC_INVALID_REQUEST = -32600;
constexpr int RPC_METHOD_NOT_FOUND = -32601;
constexpr int RPC_INVALID_PARAMS = -32602;
constexpr int RPC_INTERNAL_ERROR = -32603;

/* Finds the top-level "id" in constant memory. Clients may send it after the parameters. */
struct rpc_id_scanner {
	size_t depth;
	bool in_string, in_escape, in_id;
	/* The top-level key or value being scanned, without white space outside strings. */
	char token[RPC_ID_SIZE_LIMIT + 1];
	size_t token_size;
	char id[RPC_ID_SIZE_LIMIT + 1];
};

/* Initialize the first two members, and zero the others. */
struct rpc_reader {
	size_t size_limit; /* a multiple of 1 MiB */
	size_t parse_flags; /* for json_loadb() */
	struct arena arena;
	struct buffer text;
	bool is_oversized;
	struct rpc_id_scanner scanner;
};

struct rpc_message {
	json_t *body; /* owned by the caller; nullptr if the text is blank or was not parsed */
	/* JSON text to echo verbatim, since parsing may round it. Empty without a valid id. */
	char id[RPC_ID_SIZE_LIMIT + 1];
	int error_code; /* 0 unless the message must be rejected */
	char error_message[256];
};

void rpc_reader_append(struct rpc_reader *reader, const char *bytes, size_t size);
/* Parses the bytes appended since the last call, and resets the reader. */
struct rpc_message rpc_reader_finish(struct rpc_reader *reader);
/* Discards the appended bytes and frees their memory. */
void rpc_reader_reset(struct rpc_reader *reader);

/* The value of a response's "error". `message` must be valid UTF-8. */
json_t *rpc_create_error(int code, const char *message);
