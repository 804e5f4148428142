/*
 * The bundle's binary format; docs/internals/bundle.md describes it. Little-endian, like both
 * targets.
 *
 * A header, then records. Kinds are only ever added, so an old bundle stays readable, and a reader
 * refuses a kind or flag that it does not know, so a new bundle is never partly enforced. Each enum
 * has the type of the record member that stores it: uint8_t for `kind` and `flags`, uint16_t for
 * `key`.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define AVP_BUNDLE_MAGIC "\211AVPB\r\n\032"

constexpr int AVP_BUNDLE_VERSION = 1;
constexpr int AVP_BUNDLE_SIZE_LIMIT = 64 << 20;
constexpr int AVP_RECORD_ALIGNMENT = 8;
constexpr int AVP_ADDRESS_SIZE = 16;
/* For one profile. */
constexpr int AVP_PARAMETER_LIMIT = 64;
constexpr int AVP_PATH_LIMIT = 16384;
constexpr int AVP_VARIABLE_LIMIT = 1024;
/* For one tool. */
constexpr int AVP_INPUT_LIMIT = 32;
/* In hexadecimal, it must fit in one variable. */
constexpr int AVP_SECRET_SIZE_LIMIT = 32 << 10;

struct avp_header {
	[[gnu::nonstring]] char magic[8];
	uint32_t checksum; /* CRC-32C of every byte after this field */
	uint32_t version;
	uint32_t size; /* of the whole file */
	/* The enforced records end here and the source map begins. The bundle's digest is the
	 * SHA-256 of the enforced records, so a comment cannot change it. */
	uint32_t map_offset;
};

/* `size` bytes of payload follow, then zeros up to the alignment. A payload is a string (whose only
 * zero byte is its last), raw bytes or further records, as the kind says. */
struct avp_record {
	uint8_t kind; /* an avp_record_kind, once validated */
	uint8_t flags;
	uint16_t key;
	uint32_t size;
	uint64_t value;
};

/*
 * A path expression is a path that may start at a parameter. With key 0 its string is an absolute
 * path. Otherwise it starts at the profile's parameter number `key`, counted from 1, and its string
 * is empty or a relative path. Neither has ".", ".." or an empty component.
 */
enum avp_record_kind : uint8_t {
	/* Anywhere that a parent needs one. String. */
	AVP_RECORD_NAME = 1,

	/* At the top. value: the lowest Landlock ABI that can enforce the profile. flags:
	 * avp_profile_flag. Records: a NAME first, then the kinds below. */
	AVP_RECORD_PROFILE = 2,
	/* key: avp_parameter_type. Records: a NAME, then at most one each of DEFAULT_VARIABLE,
	 * DEFAULT and BOUND. These refer only to earlier parameters. */
	AVP_RECORD_PARAMETER = 3,
	/* The launcher's variable that fills the parameter when nothing sets it. String. */
	AVP_RECORD_DEFAULT_VARIABLE = 4,
	/* Used when neither a setting nor that variable is there. A path expression; for a text
	 * parameter, key 0 and any string. */
	AVP_RECORD_DEFAULT = 5,
	/* The value must equal this path expression or lie beneath it. */
	AVP_RECORD_BOUND = 6,
	/* Exactly one for each key, an avp_access_class. value: the Landlock rights to handle, as
	 * of the newest ABI. An older kernel that meets the floor handles those that it has. */
	AVP_RECORD_HANDLED = 7,
	/* A path expression. value: Landlock file rights, and AVP_ACCESS_METADATA. flags:
	 * AVP_OPTIONAL. */
	AVP_RECORD_GRANT = 8,
	/* A path expression. value: rights that nothing at or beneath it may have. The launch
	 * refuses a grant there, and carves the path out of a grant above it; see mounts.h. */
	AVP_RECORD_DENIAL = 9,
	/* key: the first port. value: the last port << 32 | Landlock network rights. No payload. */
	AVP_RECORD_PORTS = 10,
	/* A path expression: the command's working directory. */
	AVP_RECORD_WORKDIR = 11,
	/* String "NAME=VALUE". With a key, the parameter's value goes after the "=", before VALUE.
	 * With AVP_INHERIT, text "NAME": the launcher's value, if it has one. */
	AVP_RECORD_VARIABLE = 12,
	/* key: avp_limit. value: the amount. No payload. An absent limit is none: for an rlimit,
	 * the launcher's own. */
	AVP_RECORD_LIMIT = 13,
	/* Exactly one for each architecture. value: its AUDIT_ARCH_ value. flags: AVP_NOTIFIES.
	 * Bytes: the struct sock_filter array. */
	AVP_RECORD_FILTER = 14,

	/* In a container's profile: a secret that avp-run removes from its environment. Records:
	 * the NAME of the variable that carries it in hexadecimal, then each destination. */
	AVP_RECORD_SECRET = 16,
	/* String: an absolute path. */
	AVP_RECORD_SECRET_FILE = 17,
	/* String: a variable of the command. */
	AVP_RECORD_SECRET_VARIABLE = 18,

	/* At the top, at most one: what avp-sandbox serves. key: its port. value: avp_outbox_type
	 * bits. Records: a NAME, a RUNS_AS for the built-in tools, a TOKEN_FILE, limits and TOOLs.
	 */
	AVP_RECORD_SANDBOX = 32,
	/* Exactly one for each key, an avp_sandbox_limit. value: the amount. No payload. */
	AVP_RECORD_SANDBOX_LIMIT = 33,
	/* String: the token's path in the container. */
	AVP_RECORD_TOKEN_FILE = 34,
	/* Records: a NAME, a RUNS_AS, ARGUMENTs, INPUTs and at most one DESCRIPTION. */
	AVP_RECORD_TOOL = 35,
	/* String: the name of a profile. */
	AVP_RECORD_RUNS_AS = 36,
	/* String. The first is the program. */
	AVP_RECORD_ARGUMENT = 37,
	/* String. */
	AVP_RECORD_DESCRIPTION = 38,
	/* One member of a tool's input. key: avp_input_type. flags: avp_input_flag. Records: a
	 * NAME, a DESCRIPTION, and the ARGUMENT that is its option, if it has one. */
	AVP_RECORD_INPUT = 39,

	/* At the top, at most one: what avp-egress serves. Records: a NAME, the limits, and the
	 * listeners, which are a PROXY, GATEs and RELAYs. A listener's key is its port. */
	AVP_RECORD_EGRESS = 48,
	/* Exactly one for each key, an avp_egress_limit. value: the amount. No payload. */
	AVP_RECORD_EGRESS_LIMIT = 49,
	/* Records: a NAME, PUBLIC_PORTS, ADDRESS_BLOCKs, HOSTs and CLIENTs. */
	AVP_RECORD_PROXY = 50,
	/* flags: AVP_TLS. Records: a NAME, an UPSTREAM, the kinds from BASE_PATH to ROUTE, and
	 * CLIENTs. */
	AVP_RECORD_GATE = 51,
	/* flags: AVP_ANY_CLIENT. Records: a NAME, an UPSTREAM and CLIENTs. */
	AVP_RECORD_RELAY = 52,
	/* value: its IPv4 address, unless the flag AVP_ANY_CLIENT makes it match any address.
	 * Records: a NAME, and for a proxy any HOST_LIST. */
	AVP_RECORD_CLIENT = 53,
	/* value: a host list's number. A client with any reaches only the hosts of those lists. */
	AVP_RECORD_HOST_LIST = 54,
	/* value: the number of its list. String: a name, or "*.NAME" for every host beneath
	 * NAME. */
	AVP_RECORD_HOST = 55,
	/* key: the first port. value: the last. No payload. */
	AVP_RECORD_PUBLIC_PORTS = 56,
	/* key: the length of the prefix. flags: AVP_PUBLIC. Records: a NAME and an ADDRESS. The
	 * first block that contains an address decides; an address in no block is not public. */
	AVP_RECORD_ADDRESS_BLOCK = 57,
	/* Bytes: an IPv6 address. IPv4 is written as ::ffff:A.B.C.D. */
	AVP_RECORD_ADDRESS = 58,
	/* key: a port. String: a host's name or address. */
	AVP_RECORD_UPSTREAM = 59,
	/* String: the prefix added to a route's path upstream. */
	AVP_RECORD_BASE_PATH = 60,
	/* Exactly one for each key, an avp_gate_secret. String: the secret's name. */
	AVP_RECORD_GATE_SECRET = 61,
	/* String: the header that takes the key. Without one the key is a Bearer token. */
	AVP_RECORD_KEY_HEADER = 62,
	/* String: "METHOD /path". */
	AVP_RECORD_ROUTE = 63,

	/* At the top, at most one: what avp-netguard attaches. Records: the deployment's NAME,
	 * ZONEs and GUARDEDs. */
	AVP_RECORD_NETGUARD = 64,
	/* Bytes: an address, as in ADDRESS. value: the length of a prefix of it. key: the zone of
	 * the addresses that no longer prefix or later record matches; 0 is none. */
	AVP_RECORD_ZONE = 65,
	/* Records: a container's NAME, and DESTINATIONs. */
	AVP_RECORD_GUARDED = 66,
	/* key: a zone, and no payload; or 0, and the bytes of one address. value: the last port <<
	 * 32 | the first. flags: AVP_UDP, else it is for TCP. */
	AVP_RECORD_DESTINATION = 67,

	/* In a PROFILE, at most one for each key, an avp_private. No payload. */
	AVP_RECORD_PRIVATE = 80,
	/* In a PROFILE, and like a FILTER. It replaces the FILTER on a kernel whose Landlock does
	 * not govern connections to socket files. */
	AVP_RECORD_FALLBACK_FILTER = 81,
	/* In a profile. String: a host, or "*." and a name, that the launcher's proxy lets the call
	 * reach. A launch without a struct avp_door is refused. */
	AVP_RECORD_HTTPS_HOST = 90,

	/* In the source map. Nothing that is enforced depends on these. */

	/* String: a source file's name, relative to the main file. The first is file 0. */
	AVP_RECORD_SOURCE_FILE = 128,
	/* key: a file. value: a line number. String: the statement. The first is statement 0. */
	AVP_RECORD_STATEMENT = 129,
	/* Bytes: an array of struct avp_origin. */
	AVP_RECORD_ORIGINS = 130,
	/* key: a type of compiler/bundle/schema.h. Bytes: its fields. The first is object 0. */
	AVP_RECORD_OBJECT = 131,
	/* At most one. Bytes: each distinct record of the enclosed bundles. */
	AVP_RECORD_POOL = 132,
	/* Another bundle of the same compile. Bytes: an array of struct avp_extent. */
	AVP_RECORD_ENCLOSED = 133,
};

/* One statement that the record at `offset` in the file came from. A record may have several. */
struct avp_origin {
	uint32_t offset;
	uint32_t statement;
};

/* A byte range of the POOL. */
struct avp_extent {
	uint32_t offset;
	uint32_t size;
};

enum avp_profile_flag : uint8_t {
	/* The profile of a whole container: the command keeps the launcher's environment (under the
	 * profile's own variables), working directory and standard streams. */
	AVP_CONTAINER = 1,
};

/* Each applies only to the record kinds that name it, so the values can be equal. */
enum avp_record_flag : uint8_t {
	AVP_OPTIONAL = 1,
	AVP_INHERIT = 1,
	AVP_NOTIFIES = 1,
	AVP_TLS = 1,
	AVP_ANY_CLIENT = 1,
	AVP_PUBLIC = 1,
	AVP_UDP = 1
};

enum avp_gate_secret : uint16_t {
	AVP_GATE_TOKEN, /* sent by a client to the gate */
	AVP_GATE_KEY, /* sent by the gate to the upstream */
	AVP_GATE_SECRET_COUNT
};

enum avp_egress_limit : uint16_t {
	AVP_EGRESS_CONNECTIONS,
	AVP_EGRESS_CONNECT_TIME, /* in milliseconds */
	AVP_EGRESS_IDLE_TIME, /* in milliseconds */
	AVP_EGRESS_HEAD_SIZE,
	AVP_EGRESS_BODY_SIZE,
	AVP_EGRESS_LIMIT_COUNT
};

/* Resources of which a call can have a private instance. A grant in a private directory refers to
 * that instance. */
enum avp_private : uint16_t {
	AVP_PRIVATE_PROC, /* process ids, and /proc */
	AVP_PRIVATE_SHM, /* /dev/shm, and SysV IPC */
	AVP_PRIVATE_PTY, /* /dev/pts */
	AVP_PRIVATE_TMP, /* /tmp */
	AVP_PRIVATE_NETWORK, /* only a loopback, where no port rule applies */
	AVP_PRIVATE_TERMINAL, /* a pseudo-terminal relayed to the launcher's terminal */
	AVP_PRIVATE_COUNT
};

enum avp_parameter_type : uint16_t {
	AVP_PARAMETER_PATH,
	AVP_PARAMETER_TEXT
};

enum avp_access_class : uint16_t {
	AVP_CLASS_FILES,
	AVP_CLASS_NETWORK,
	AVP_CLASS_SCOPES,
	AVP_CLASS_COUNT
};

/* Changing mode, owner, times and extended attributes: enforced by the supervisor, not by
 * Landlock. */
constexpr uint64_t AVP_ACCESS_METADATA = UINT64_C(1) << 63;

enum avp_limit : uint16_t {
	AVP_LIMIT_TIME, /* wall time in milliseconds */
	AVP_LIMIT_OUTPUT, /* bytes of stdout and stderr together */
	AVP_LIMIT_OPEN_FILES, /* RLIMIT_NOFILE */
	AVP_LIMIT_FILE_SIZE, /* RLIMIT_FSIZE */
	AVP_LIMIT_MEMORY, /* RLIMIT_AS */
	AVP_LIMIT_STACK, /* RLIMIT_STACK */
	AVP_LIMIT_CORE_SIZE, /* RLIMIT_CORE */
	AVP_LIMIT_CPU_TIME, /* RLIMIT_CPU, in seconds */
	AVP_LIMIT_PROCESSES, /* RLIMIT_NPROC */
	AVP_LIMIT_COUNT,
};

enum avp_outbox_type : uint8_t {
	AVP_OUTBOX_CSV = 1,
	AVP_OUTBOX_PDF = 2,
	AVP_OUTBOX_PNG = 4,
	AVP_OUTBOX_SVG = 8,
	AVP_OUTBOX_ALL = 15
};

enum avp_input_type : uint16_t {
	AVP_INPUT_TEXT,
	AVP_INPUT_TEXTS,
	AVP_INPUT_INTEGER,
	AVP_INPUT_FLAG
};

enum avp_input_flag : uint8_t {
	AVP_INPUT_OPTIONAL = 1,
	AVP_INPUT_STDIN = 2
};

/* A sandbox's limits in the order of their keys, each with its name in the policy. */
#define AVP_SANDBOX_LIMITS(X) \
	X(SCRATCH, scratch) \
	X(TURN_DISK, turn_disk) \
	X(USER_DISK, user_disk) \
	X(TURN_TIME, turn_time) \
	X(TURNS, turns) \
	X(CALLS, calls) \
	X(QUEUED_CALLS, queued_calls) \
	X(OUTBOX_FILE_SIZE, outbox_file_size) \
	X(OUTBOX_TURN_SIZE, outbox_turn_size) \
	X(OUTBOX_CALL_FILES, outbox_call_files) \
	X(OUTBOX_TURN_FILES, outbox_turn_files) \
	X(READ_LINES, read_lines) \
	X(MAX_READ_LINES, max_read_lines) \
	X(GLOB_MATCHES, glob_matches) \
	X(MAX_GLOB_MATCHES, max_glob_matches) \
	X(LIST_ENTRIES, list_entries) \
	X(GREP_HITS, grep_hits) \
	X(MAX_GREP_HITS, max_grep_hits) \
	X(CONNECTIONS, connections) \
	X(IDLE_TIME, idle_time) \
	X(HEAD_SIZE, head_size) \
	X(BODY_SIZE, body_size)

enum avp_sandbox_limit : uint16_t {
#define X(CONSTANT, name) AVP_SANDBOX_##CONSTANT,
	AVP_SANDBOX_LIMITS(X)
#undef X
	AVP_SANDBOX_LIMIT_COUNT
};

/* Stored bundles depend on this layout. Each size is the sum of its members', so none is padded. */
#define AVP_ASSERT_MEMBER(tag, member, offset, size) \
	static_assert(offsetof(struct tag, member) == (offset) && \
		      sizeof((struct tag){}.member) == (size))
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

static_assert(sizeof(struct avp_header) == 24);
AVP_ASSERT_MEMBER(avp_header, magic, 0, 8);
AVP_ASSERT_MEMBER(avp_header, checksum, 8, 4);
AVP_ASSERT_MEMBER(avp_header, version, 12, 4);
AVP_ASSERT_MEMBER(avp_header, size, 16, 4);
AVP_ASSERT_MEMBER(avp_header, map_offset, 20, 4);

static_assert(sizeof(struct avp_record) == 16);
static_assert(alignof(struct avp_record) == AVP_RECORD_ALIGNMENT);
AVP_ASSERT_MEMBER(avp_record, kind, 0, sizeof(enum avp_record_kind));
AVP_ASSERT_MEMBER(avp_record, flags, 1, sizeof(enum avp_record_flag));
AVP_ASSERT_MEMBER(avp_record, key, 2, 2);
AVP_ASSERT_MEMBER(avp_record, size, 4, 4);
AVP_ASSERT_MEMBER(avp_record, value, 8, 8);

static_assert(sizeof(struct avp_origin) == 8);
AVP_ASSERT_MEMBER(avp_origin, offset, 0, 4);
AVP_ASSERT_MEMBER(avp_origin, statement, 4, 4);

static_assert(sizeof(struct avp_extent) == 8);
AVP_ASSERT_MEMBER(avp_extent, offset, 0, 4);
AVP_ASSERT_MEMBER(avp_extent, size, 4, 4);
#undef AVP_ASSERT_MEMBER
