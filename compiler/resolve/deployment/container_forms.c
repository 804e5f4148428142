/* The statements that all container roles accept, and those of a plain `container`. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

constexpr int DEFAULT_SCRATCH_SIZE = 16 << 20;
constexpr int MAX_ID = INT32_MAX;

static void apply_image(struct container_builder *builder, const struct match *match)
{
	const char *image = read_image(match->scope, match_get_term(match, "IMAGE"));
	builder->container.image = image ? image : "";
	builder->container.image_at = match->statement->at;
}

static void apply_replicas(struct container_builder *builder, const struct match *match)
{
	const struct node *value = expand_one(match->scope, match_get_term(match, "COUNT"));
	uint64_t count = 1;
	if (value)
		read_integer(match->scope, value, "a number of replicas", REPLICA_LIMIT, &count);
	if (value && !count)
		ERROR(match->scope->resolver, "out-of-range", value->at,
		      "`replicas` must be at least 1");
	builder->container.replicas = (unsigned)count;
	builder->container.replicas_at = match->statement->at;
}

static void apply_command(struct container_builder *builder, const struct match *match)
{
	read_all_strings(match->scope, match_get_term(match, "WORDS"), &builder->container.command);
	builder->container.command_at = match->statement->at;
}

static uint32_t read_id(struct scope *scope, const struct node *term)
{
	const struct node *value = expand_one(scope, term);
	uint64_t id = 0;
	if (value)
		read_integer(scope, value, "a user or group", MAX_ID, &id);
	return (uint32_t)id;
}

static void apply_user(struct container_builder *builder, const struct match *match)
{
	const struct node *group = match_get_term(match, "GID");
	builder->container.user = read_id(match->scope, match_get_term(match, "UID"));
	builder->container.group = group ? read_id(match->scope, group) : builder->container.user;
	builder->container.user_at = match->statement->at;
}

static void apply_restart(struct container_builder *builder, const struct match *match)
{
	const struct node *value = expand_one(match->scope, match_get_term(match, "WHEN"));
	const struct keyword *keyword =
		value ? read_keyword(match->scope, value, &restart_keywords) : nullptr;
	if (keyword)
		builder->container.restart = keyword->value;
}

static void apply_mount(struct container_builder *builder, const struct match *match)
{
	const struct node *source = expand_one(match->scope, match_get_term(match, "SOURCE"));
	struct mount mount = { .target = read_container_path(match->scope,
							     match_get_term(match, "TARGET")),
			       .writable = match_get_term(match, "writable"),
			       .at = match->statement->at };
	if (source && source->kind == NODE_WORD) {
		const struct volume *volume =
			find_entity(builder->deployment_builder, ENTITY_VOLUME, source);
		mount.kind = MOUNT_VOLUME;
		mount.source = volume ? volume->name : nullptr;
	} else if (source) {
		mount.source = read_host_path(match->scope, source);
	}
	if (mount.source && mount.target)
		add_mount(builder, mount);
}

static void apply_scratch(struct container_builder *builder, const struct match *match)
{
	struct mount mount = {
		MOUNT_SCRATCH,
		.target = read_container_path(match->scope, match_get_term(match, "TARGET")),
		.writable = true, .size = DEFAULT_SCRATCH_SIZE, .at = match->statement->at
	};
	const struct node *size = match_get_term(match, "SIZE")
					  ? expand_one(match->scope, match_get_term(match, "SIZE"))
					  : nullptr;
	/* To the kernel, a size of zero means no limit. */
	if (size && read_quantity(match->scope, size, QUANTITY_SIZE, &mount.size) &&
	    mount.size < 4096)
		ERROR(match->scope->resolver, "out-of-range", size->at,
		      "scratch must be at least 4KiB");
	if (mount.target && strchr(mount.target, ':'))
		ERROR(match->scope->resolver, "bad-path", match_get_term(match, "TARGET")->at,
		      "an engine cannot mount scratch at a path with `:`");
	else if (mount.target)
		add_mount(builder, mount);
}

static void apply_listen(struct container_builder *builder, const struct match *match)
{
	struct endpoint endpoint = { .at = match->statement->at };
	if (match_get_term(match, "NETWORK"))
		endpoint.network = find_entity(builder->deployment_builder, ENTITY_NETWORK,
					       match_get_term(match, "NETWORK"));
	struct nodes ports = {};
	expand_values(match->scope, match_get_term(match, "PORTS"), &ports);
	FOR_EACH(port, &ports)
		if (read_port(match->scope, *port, &endpoint.port))
			add_endpoint(builder, endpoint);
}

static void apply_server_port(struct container_builder *builder, const struct match *match)
{
	builder->server.at = match->statement->at;
	builder->server.network = match_get_term(match, "NETWORK")
					  ? find_entity(builder->deployment_builder, ENTITY_NETWORK,
							match_get_term(match, "NETWORK"))
					  : nullptr;
	read_port(match->scope, match_get_term(match, "PORT"), &builder->server.port);
}

static const char ready_form[] = "ready [on PORT] [runs WORDS]";

static void apply_ready(struct container_builder *builder, const struct match *match)
{
	const struct node *port = match_get_term(match, "PORT"),
			  *arguments = match_get_term(match, "WORDS");
	builder->ready_at = match->statement->at;
	builder->ready_port = 0;
	if (!port == !arguments)
		report_form_mismatch(match, ready_form);
	else if (arguments)
		read_all_strings(match->scope, arguments, &builder->container.ready_command);
	else
		read_port(match->scope, port, &builder->ready_port);
}

static void apply_after(struct container_builder *builder, const struct match *match)
{
	read_containers(&(struct deferred_statement){ match->scope, match->statement, builder },
			builder->deployment_builder, match_get_term(match, "CONTAINERS"),
			&builder->container.after);
}

static void apply_token(struct container_builder *builder, const struct match *match)
{
	const struct node *name = expand_one(match->scope, match_get_term(match, "SECRET"));
	builder->master =
		name ? find_entity(builder->deployment_builder, ENTITY_SECRET, name) : nullptr;
	builder->master_at = match->statement->at;
}

#define SERVICE ROLE_BIT(ROLE_SERVICE)
#define SERVERS (ROLE_BIT(ROLE_SANDBOX) | ROLE_BIT(ROLE_EGRESS))

const struct setting_form container_forms[] = {
	{ "image IMAGE", ANY_ROLE, .once = true, .apply = apply_image },
	{ "user UID [group GID]", ANY_ROLE, .once = true, .apply = apply_user },
	{ "restart WHEN", ANY_ROLE, .once = true, .apply = apply_restart },
	{ "replicas COUNT", ANY_ROLE, .once = true, .apply = apply_replicas },
	{ "mount SOURCE at TARGET [writable]", ANY_ROLE, .applies_on_host = true,
	  .apply = apply_mount },
	{ "scratch TARGET [size SIZE]", ANY_ROLE, .apply = apply_scratch },
	{ "holds SECRETS [as env VARIABLE]", ANY_ROLE, .is_deferred = true, .apply = apply_holds },
	{ "after CONTAINERS", ANY_ROLE, .is_deferred = true, .apply = apply_after },
	{ "command WORDS", SERVICE, .once = true, .apply = apply_command },
	{ "listen PORTS [on NETWORK]", SERVICE, .apply = apply_listen },
	{ "publish PORT at HOST_PORT", SERVICE, .apply = apply_publish },
	{ ready_form, SERVICE, .once = true, .apply = apply_ready },
	{ "listen PORT [on NETWORK]", ROLE_BIT(ROLE_SANDBOX), .once = true,
	  .apply = apply_server_port },
	{ "listen PORT", ROLE_BIT(ROLE_EGRESS), .once = true, .apply = apply_server_port },
	{ "token from SECRET", SERVERS, .once = true, .apply = apply_token },
	{},
};
