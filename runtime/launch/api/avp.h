/*
 * libavp runs commands under the profiles of a compiled bundle: load once, launch many, from any
 * thread. See libavp(3).
 */
#ifndef AVP_H
#define AVP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AVP_API __attribute__((visibility("default")))

enum {
	AVP_MESSAGE_SIZE = 512
};

/* One line that names the location and the cause. */
struct avp_error {
	char message[AVP_MESSAGE_SIZE];
};

struct avp_bundle;
struct avp_call;

/* These return 0, or a negative errno with `error` filled in. The bytes are copied. */
AVP_API int avp_bundle_open(const char *path, struct avp_bundle **ret_bundle,
			    struct avp_error *error);
AVP_API int avp_bundle_load(const void *bytes, size_t size, struct avp_bundle **ret_bundle,
			    struct avp_error *error);
/* Only once every call started from it has been waited for. NULL is allowed. */
AVP_API void avp_bundle_close(struct avp_bundle *bundle);

/* The kernel's Landlock ABI, or a negative errno. */
AVP_API int avp_landlock_abi(void);

/* A proxy endpoint in a private network. Before the command starts, a TCP socket that listens there
 * on 127.0.0.1 is sent over `channel`, a Unix socket that the caller still owns, with
 * SCM_RIGHTS. */
struct avp_door {
	uint16_t port;
	int channel;
};

struct avp_request {
	const char *profile;
	/* The command and its arguments. A name without a slash is looked up in the profile's PATH.
	 */
	const char *const *argv;
	/* "NAME=VALUE" for the profile's parameters, ending in NULL; or NULL for none. */
	const char *const *settings;
	/* Where inherited variables come from, in the same form; NULL for none. */
	const char *const *environment;
	/* The command's stdin, stdout and stderr. The caller still owns them. -1 gives empty input
	 * or discards output. */
	int streams[3];
};

enum avp_ending {
	AVP_EXITED, /* `code` is the command's exit status */
	AVP_SIGNALED, /* `code` is the signal */
	AVP_TIME_LIMIT,
	AVP_OUTPUT_LIMIT,
	AVP_RESOURCE_LIMIT, /* ended by SIGXCPU or SIGXFSZ, which is in `code` */
	AVP_CANCELED, /* `message` says why, unless the caller did it */
	AVP_NOT_CONFINED, /* nothing ran; `message` says why */
	AVP_NOT_FOUND, /* likewise */
	AVP_NOT_EXECUTABLE, /* likewise: the command is there, but exec was refused */
	AVP_RELAY_FAILED, /* stopped, because input or output was lost; `message` says why */
};

struct avp_outcome {
	enum avp_ending ending;
	int code;
	uint64_t output_bytes;
	uint64_t duration_ns;
	char message[AVP_MESSAGE_SIZE];
};

/*
 * Starts a call under a supervisor process of its own. The request may be freed on return. A launch
 * that is refused still returns a call, whose outcome says why; this fails only when the system is
 * out of processes, memory or descriptors.
 */
AVP_API int avp_start(const struct avp_bundle *bundle, const struct avp_request *request,
		      struct avp_call **ret_call, struct avp_error *error);
/* The same, for a profile with `private network`. One with host rules needs a door, and the
 * caller's proxy then enforces them. */
AVP_API int avp_start_with_door(const struct avp_bundle *bundle, const struct avp_request *request,
				const struct avp_door *door, struct avp_call **ret_call,
				struct avp_error *error);
/* Becomes readable when avp_wait() would not block. It belongs to the call. */
AVP_API int avp_call_fd(const struct avp_call *call);
/* Forwards a signal to the command; a terminal signal, such as SIGINT, to its process group. */
AVP_API int avp_signal(struct avp_call *call, int signal_number);
/* Kills the call's whole process tree. */
AVP_API int avp_cancel(struct avp_call *call);
/* Waits until no process of the call is left, without freeing it. Returns how many processes
 * outlived the command and were killed. */
AVP_API unsigned avp_count_killed_orphans(struct avp_call *call);
/* Waits until no process of the call is left, and frees it. */
AVP_API void avp_wait(struct avp_call *call, struct avp_outcome *ret_outcome);
/* avp_start() and avp_wait() in one. */
AVP_API void avp_run(const struct avp_bundle *bundle, const struct avp_request *request,
		     struct avp_outcome *ret_outcome);

/* What avp-run exits with for this outcome. */
AVP_API int avp_exit_status(const struct avp_outcome *outcome);
/* The ending's name in avp-run's status line, such as "time_limit". */
AVP_API const char *avp_ending_name(enum avp_ending ending);

#ifdef __cplusplus
}
#endif

#endif
