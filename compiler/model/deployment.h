/* A resolved deployment, with its derived networks, addresses, tokens, relays and profiles. It
 * is allocated in the compilation's arena; functions allocate their results in `arena`. */
#pragma once

#include "base/map.h"
#include "compiler/model/kubernetes.h"
#include "compiler/model/profile.h"
#include "compiler/model/tables/addresses.h"
#include "compiler/model/target.h"

/* Paths inside every container. Some must match policies/container.avpol. */
#define RUNTIME_DIRECTORY "/avpol/bin"
#define POLICY_DIRECTORY "/avpol/policy"
#define BUNDLE_PATH POLICY_DIRECTORY "/policy.avpb"
#define CA_BUNDLE_PATH "/avpol/authorities.pem"
#define KEY_PATH "/avpol/key.pub"
#define SECRETS_DIRECTORY "/run/secrets"
#define READY_DIRECTORY "/avpol/ready"
#define NETGUARD_DIRECTORY "/avpol/netguard"
#define SCRATCH_DIRECTORY "/tmp"
/* The name by which a `service` refers to the container engine's host. */
#define ENGINE_HOST "host.docker.internal"
#define SECRET_VARIABLE_PREFIX "AVPOL_SECRET_"
/* On the host, next to the policy file. Holds one directory of secrets per deployment. */
#define GENERATED_DIRECTORY ".generated"

constexpr int REPLICA_LIMIT = 256;
/* For sizing tmpfs mounts. */
constexpr int MAX_PAGE_SIZE = 64 << 10;
constexpr int BYTES_PER_INODE = 1024;

struct strings {
	const char **items;
	size_t count, capacity;
};

struct containers {
	const struct container **items;
	size_t count, capacity;
};

enum secret_source {
	SECRET_GENERATED,
	SECRET_FROM_VARIABLE,
	SECRET_FROM_FILE,
	SECRET_DERIVED
};

struct secret {
	const char *name;
	enum secret_source source;
	const char *origin; /* the variable, the host path, or the HMAC's message */
	const struct secret *master; /* for SECRET_DERIVED; never derived itself */
	struct span at;
};

/* Exactly one of `path` and `variable` is set. */
struct secret_binding {
	const struct secret *secret;
	const char *path, *variable;
	struct span at;
};

enum mount_kind {
	MOUNT_HOST,
	MOUNT_VOLUME,
	MOUNT_SCRATCH
};

struct mount {
	enum mount_kind kind;
	const char *source; /* a host path (absolute, or relative to the policy) or a volume name */
	const char *target;
	bool writable;
	uint64_t size; /* for MOUNT_SCRATCH */
	struct span at;
	bool executable; /* scratch that the target cannot mount noexec */
};

enum network_kind {
	NETWORK_PAIR, /* two containers with an edge, and no route anywhere else */
	NETWORK_NAMED, /* external containers join it, in the upper half of its subnet */
	NETWORK_EXTERNAL, /* one container's route to the host and beyond */
};

struct network {
	const char *name;
	enum network_kind kind;
	/* IPv4, in host byte order; `subnet + 1` is the gateway. A cluster assigns its own
	 * addresses, so on Kubernetes this and every address on the network are 0. */
	uint32_t subnet;
	unsigned prefix;
	struct containers members;
	struct span at;
};

struct attachment {
	const struct network *network;
	uint32_t address;
};

/* A TCP port that a container listens on. */
struct endpoint {
	const char *name; /* "proxy", a gate's name, or nullptr */
	uint16_t port;
	const struct network *network; /* the NETWORK_NAMED that it listens on, or nullptr */
	const struct secret *token; /* the token that clients must present, or nullptr */
	struct span at;
};

struct edge {
	const struct container *from, *to;
	const struct endpoint *endpoint;
	const struct network *network; /* the NETWORK_PAIR of `from` and `to` */
	uint32_t from_address, to_address;
	struct span at;
};

struct edges {
	const struct edge **items;
	size_t count, capacity;
};

/* Ports that may be reached at addresses outside the deployment. */
struct port_range {
	uint16_t first, last;
	struct span at;
};

/* One member of a tool's input, which becomes arguments of its command or its stdin. */
struct tool_input {
	const char *name, *description;
	const char *option; /* the argument that precedes the value, or nullptr */
	enum avp_input_type type;
	bool is_stdin, optional;
	struct span at;
};

struct tool {
	const char *name;
	const char *description; /* or nullptr */
	struct strings command;
	LIST(struct tool_input) inputs; /* if empty, it accepts any arguments and stdin */
	const struct profile *profile; /* its only parameter without a default is `workspace` */
	struct span at;
};

struct sandbox {
	LIST(struct tool) tools; /* sorted by name */
	/* For read, glob, list and grep. The server sets its `server` parameter to its own path. */
	const struct profile *files;
	unsigned outbox_types; /* avp_outbox_type bits */
	struct span outbox_at;
	const struct secret *token;
};

struct route {
	const char *method, *path;
	struct span at; /* empty for a default route */
};

struct gate {
	const char *name;
	const char *url; /* as written; the next four are its parts */
	bool uses_tls;
	const char *host, *base_path; /* `base_path` has no trailing slash, and may be "" */
	uint16_t upstream_port;
	uint16_t port;
	const struct secret *key, *token;
	const char *header; /* nullptr: the key is a Bearer token */
	LIST(struct route) routes;
	struct span at;
};

struct host_list {
	struct strings hosts; /* in lower case; "*.name" matches every subdomain */
	struct containers clients; /* if empty, it applies to all clients */
	struct span at;
};

struct egress {
	uint16_t proxy_port; /* 0: no proxy */
	LIST(struct port_range) public_ports;
	/* A client to which any list applies reaches only the hosts of those lists. */
	LIST(struct host_list) host_lists;
	LIST(struct gate) gates;
};

/* Forwards one port to one fixed destination. */
struct relay {
	uint16_t port;
	const char *to_host; /* a name or an address */
	uint16_t to_port;
	const char *published_address; /* on the host; nullptr for a relay to a service */
	uint16_t published_port;
	struct span at;
};

enum role {
	ROLE_SERVICE,
	ROLE_SANDBOX,
	ROLE_EGRESS,
	ROLE_RELAY,
	ROLE_COUNT
};

enum restart {
	RESTART_UNLESS_STOPPED,
	RESTART_ALWAYS,
	RESTART_ON_FAILURE,
	RESTART_NEVER
};

enum capacity {
	CAPACITY_MEMORY,
	CAPACITY_CPUS, /* in thousandths */
	CAPACITY_PIDS,
	CAPACITY_SCRATCH,
	CAPACITY_LOGS,
	CAPACITY_READY_TIME,
	/* For a sandbox. */
	CAPACITY_TURN_DISK,
	CAPACITY_USER_DISK,
	CAPACITY_TURN_TIME,
	CAPACITY_TURNS,
	CAPACITY_CALLS,
	CAPACITY_QUEUED_CALLS,
	CAPACITY_OUTBOX_FILE_SIZE,
	CAPACITY_OUTBOX_TURN_SIZE,
	CAPACITY_OUTBOX_CALL_FILES,
	CAPACITY_OUTBOX_TURN_FILES,
	CAPACITY_READ_LINES,
	CAPACITY_MAX_READ_LINES,
	CAPACITY_GLOB_MATCHES,
	CAPACITY_MAX_GLOB_MATCHES,
	CAPACITY_LIST_ENTRIES,
	CAPACITY_GREP_HITS,
	CAPACITY_MAX_GREP_HITS,
	/* For an egress or a relay. All but CAPACITY_CONNECT_TIME also apply to a sandbox. */
	CAPACITY_CONNECTIONS,
	CAPACITY_CONNECT_TIME,
	CAPACITY_IDLE_TIME,
	CAPACITY_HEAD_SIZE,
	CAPACITY_BODY_SIZE,
	CAPACITY_COUNT,
};

/* Returns 0 if `capacity` does not apply to `role`. */
uint64_t get_default_capacity(enum role role, enum capacity capacity);

/* Bytes, milliseconds or a count. 0 means unlimited, or not applicable to the role. */
struct amount {
	uint64_t value;
	struct span at; /* empty for the default value */
};

struct container {
	const char *name;
	enum role role;
	struct span at;
	const char *image; /* nullptr if only a static avpol program runs */
	struct strings command; /* the command that avp-run executes */
	uint32_t user, group;
	enum restart restart;
	struct amount capacities[CAPACITY_COUNT];
	LIST(struct mount) mounts; /* sorted by target; SCRATCH_DIRECTORY is always one */
	LIST(struct secret_binding) secret_bindings; /* sorted by the secret's name */

	LIST(struct endpoint) endpoints;
	LIST(struct attachment) attachments; /* if empty, it has no network */
	struct edges outgoing_edges, incoming_edges;
	LIST(struct port_range) external_ports; /* if any, it has an external route and DNS */
	struct containers after;

	const struct profile *profile; /* named like the container */
	struct strings ready_command; /* or empty */
	/* NAME.ready: `profile` plus connections to the container's own ports. May be nullptr. */
	const struct profile *ready_profile;

	struct sandbox sandbox;
	struct egress egress;
	LIST(struct relay) relays;

	struct span image_at, command_at, user_at; /* empty for a default value */

	/* The UNSUPPORTED_BIT of each feature that it uses and Kubernetes cannot enforce. */
	unsigned unsupported_features;
	unsigned replicas; /* on Kubernetes; 0 if unspecified, which means one */
	struct span replicas_at;
};

enum predicate_kind {
	PREDICATE_REACH, /* reaches `target`, else `host`, else the internet */
	PREDICATE_SECRET, /* holds `secret`, or the master that it is derived from */
	PREDICATE_FILE, /* has a file or directory at `path` */
	PREDICATE_STORAGE, /* has writable storage that outlives the container */
};

/* A property that a container may have. */
struct predicate {
	enum predicate_kind kind;
	const struct container *target;
	const struct endpoint *endpoint; /* of the target; nullptr: any */
	bool directly; /* not through a proxy */
	const struct secret *secret;
	const char *path;
	const char *host; /* a name in lower case, or an address */
	uint16_t port; /* of the host; 0: any */
};

enum quantifier {
	FOR_ALL_OF,
	FOR_NONE_OF,
	FOR_ONLY
};

struct deployment_assertion {
	enum quantifier quantifier; /* FOR_ONLY: false for all but the subjects */
	struct containers subjects;
	struct predicate predicate;
	struct span at;
};

struct deployment_assertions {
	struct deployment_assertion *items;
	size_t count, capacity;
};

struct volume {
	const char *name;
	struct span at;
};

/* The only addresses that a gate or a service may resolve `name` to. */
struct known_host {
	const char *name;
	struct address_blocks addresses; /* single addresses, not ranges */
	struct span at;
};

struct netguard {
	/* Empty if there are no address rules. Always set on Kubernetes, which uses
	 * NetworkPolicies. */
	struct span at;
	LIST(const struct known_host *) hosts;
	struct map hosts_by_name;
};

/* Every list except `assertions` is sorted by name. */
struct deployment {
	const char *name;
	struct span at;
	struct containers containers;
	LIST(const struct network *) networks;
	LIST(const struct secret *) secrets;
	LIST(const struct volume *) volumes;
	struct deployment_assertions assertions;
	struct netguard netguard;
	/* The syscalls that an engine and avp-run make before a container's own filter is loaded.
	 */
	const struct profile *start_profile;
	enum target target;
	const struct kubernetes *kubernetes; /* non-null if the target is Kubernetes */
};

/* Returns the properties of DEFAULT_TARGET if `deployment` is nullptr. */
static inline const struct target_properties *
deployment_get_target(const struct deployment *deployment)
{
	return get_target_properties(deployment ? deployment->target : DEFAULT_TARGET);
}

static inline bool deployment_runs_netguard(const struct deployment *deployment)
{
	return deployment->netguard.at.lo && deployment_get_target(deployment)->supports_netguard;
}

/* Whether `container` stays stopped after its command succeeds. */
static inline bool container_runs_to_completion(const struct container *container)
{
	return container->restart == RESTART_NEVER || container->restart == RESTART_ON_FAILURE;
}

/* Whether any container mounts the source of `claim`. */
bool deployment_mounts_claim(const struct deployment *deployment, const struct volume_claim *claim);
/* Whether any gate or service forwards to `host`. */
bool deployment_has_upstream(const struct deployment *deployment, const char *host);
/* Returns the number of instances on the deployment's target. */
unsigned container_get_replica_count(const struct deployment *deployment,
				     const struct container *container);
/* Returns the host name of replica `index` of `sandbox`. */
const char *format_replica_host(struct arena *arena, const struct container *sandbox,
				unsigned index);
/* Whether its pod needs the cluster's DNS, for other containers or for external hosts. */
bool container_needs_dns(const struct container *container);
/* Whether the port is published on a non-loopback address of the host. */
bool relay_is_public(const struct relay *relay);
bool host_list_applies_to(const struct host_list *list, const struct container *client);

struct peer_names {
	struct peer_name {
		const char *name;
		const struct edge *edge; /* any edge to that peer */
	} *items;
	size_t count, capacity;
};

/* Lists the /etc/hosts entries of `container`: each container that it has an edge to, then each
 * service's external name. */
struct peer_names container_list_peer_names(struct arena *arena, const struct container *container);

/* These return nullptr if there is no match. */
const struct container *deployment_find_container(const struct deployment *deployment,
						  const char *name);
const struct secret_binding *container_find_secret_binding(const struct container *container,
							   const struct secret *secret);
/* Returns the variable that passes `secret` to avp-run, in hexadecimal. */
const char *secret_get_transport_variable(struct arena *arena, const struct secret *secret);
/* Returns the bytes that SECRETS_DIRECTORY needs; 0 if no secret is bound to a file. */
uint64_t container_get_secrets_size(const struct container *container);
/* Returns the argv prefix that runs a command under `profile` inside a container. */
struct strings build_launcher_arguments(struct arena *arena, const struct profile *profile,
					bool verifies_signature);
/* Returns the innermost mount that contains `path`; nullptr for the image's read-only root. */
const struct mount *container_find_mount(const struct container *container, const char *path);

/* Whether the flags of the mount at `path` permit all of `rights`. */
bool container_mounts_permit(const struct container *container, const char *path, uint64_t rights);

/* Returns the mount, present in every container, of the public key that verifies bundles; or
 * nullptr. */
const struct mount *deployment_find_key_mount(const struct deployment *deployment);

struct profiles {
	const struct profile **items;
	size_t count, capacity;
};

/* Lists the profiles in the bundle of `container`, starting with `container->profile`. */
struct profiles container_list_profiles(struct arena *arena, const struct container *container);

/* Returns the container whose bundle has `profile`, or nullptr. `deployment` may be nullptr. */
const struct container *find_profile_container(struct arena *arena,
					       const struct deployment *deployment,
					       const struct profile *profile);

/* Returns the absolute path of `location`, using parameter defaults; nullptr if it depends on a
 * parameter that the server sets. */
const char *resolve_container_path(struct arena *arena, const struct profile *profile,
				   struct path_expression location);

const char *format_ipv4_address(struct arena *arena, uint32_t address);
