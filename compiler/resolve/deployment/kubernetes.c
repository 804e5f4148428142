/* The `kubernetes` block. It is resolved for every target, so that a diff always shows a change to
 * it. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

#define LOWER_CASE_NAME "abcdefghijklmnopqrstuvwxyz0123456789-"
#define LABEL_CHARACTERS LOWER_CASE_NAME "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

constexpr int LABEL_LIMIT = 63;
constexpr int NAME_LIMIT = 253;
constexpr int ENTRY_LIMIT = 1000;

static bool is_valid_name(const char *text, const char *characters, size_t limit)
{
	size_t length = strlen(text);
	return length && length <= limit && !text[strspn(text, characters)] &&
	       !strchr("-._", text[0]) && !strchr("-._", text[length - 1]);
}

static const char *read_object_name(const struct match *match, const char *part,
				    const char *characters, size_t limit)
{
	const char *name = read_one_string(match->scope, match_get_term(match, part));
	if (name && !is_valid_name(name, characters, limit))
		ERROR(match->scope->resolver, "bad-name", match_get_term(match, part)->at,
		      "this is not a valid Kubernetes name");
	return name;
}

static void read_label(const struct match *match, struct cluster_peer *peer)
{
	struct resolver *resolver = match->scope->resolver;
	const char *text = read_one_string(match->scope, match_get_term(match, "LABEL"));
	if (!text)
		return;
	const char *equals = strchrnul(text, '=');
	peer->label = arena_copy_substring(resolver->arena, text, (size_t)(equals - text));
	peer->value = equals + (*equals != 0);
	const char *slash = strchr(peer->label, '/');
	if ((slash && !is_valid_name(arena_copy_substring(resolver->arena, peer->label,
							  (size_t)(slash - peer->label)),
				     LOWER_CASE_NAME ".", NAME_LIMIT)) ||
	    !is_valid_name(slash ? slash + 1 : peer->label, LABEL_CHARACTERS, LABEL_LIMIT) ||
	    !is_valid_name(peer->value, LABEL_CHARACTERS, LABEL_LIMIT))
		ERROR(resolver, "bad-name", match_get_term(match, "LABEL")->at,
		      "expected one label, such as \"app=database\"");
}

static void read_peer(const struct match *match, struct cluster_peer *peer)
{
	peer->at = match->statement->at;
	if (match_get_term(match, "PORT"))
		read_port(match->scope, match_get_term(match, "PORT"), &peer->port);
	if (!match_get_term(match, "LABEL"))
		return;
	peer->namespace_name = read_object_name(match, "NAMESPACE", LOWER_CASE_NAME, LABEL_LIMIT);
	read_label(match, peer);
}

static void reject_duplicate(const struct match *match, struct span first, const char *description)
{
	if (first.lo)
		diagnostic_add_note(ERROR(match->scope->resolver, "set-twice", match->statement->at,
					  "%s is set twice", description),
				    first, "the other value");
}

static bool check_entry_limit(const struct match *match, size_t count)
{
	if (count >= ENTRY_LIMIT)
		ERROR(match->scope->resolver, "too-large", match->statement->at,
		      "there may be at most %d of these", ENTRY_LIMIT);
	return count < ENTRY_LIMIT;
}

static void declare_runtime(struct deployment_builder *builder, const struct match *match)
{
	reject_duplicate(match, builder->kubernetes->runtime_at, "`runtime`");
	builder->kubernetes->runtime_image =
		read_image(match->scope, match_get_term(match, "IMAGE"));
	builder->kubernetes->runtime_at = match->statement->at;
}

static const char dns_form[] = "dns [from NAMESPACE with LABEL] [at ADDRESS] [on PORT]";

static void declare_dns(struct deployment_builder *builder, const struct match *match)
{
	struct cluster_peer *dns = &builder->kubernetes->dns;
	const struct node *term = match_get_term(match, "ADDRESS");
	struct address_block address;
	reject_duplicate(match, dns->at, "`dns`");
	*dns = (struct cluster_peer){ .port = DNS_PORT };
	read_peer(match, dns);
	if (!term == !match_get_term(match, "LABEL"))
		report_form_mismatch(match, dns_form);
	else if (term && (dns->address = read_one_string(match->scope, term)) &&
		 !address_block_parse(dns->address, &address))
		ERROR(builder->resolver, "bad-address", term->at, "expected an address");
}

static void declare_cluster_host(struct deployment_builder *builder, const struct match *match)
{
	const struct node *term = expand_one(match->scope, match_get_term(match, "NAME"));
	struct cluster_peer peer = { .host = term ? read_host_pattern(match->scope, term)
						  : nullptr };
	const struct cluster_peer *other = kubernetes_find_host(builder->kubernetes, peer.host);
	read_peer(match, &peer);
	if (other)
		reject_duplicate(match, other->at, "the location of this host");
	else if (peer.host && check_entry_limit(match, builder->kubernetes->hosts.count))
		PUSH(builder->arena, &builder->kubernetes->hosts, peer);
}

static void declare_claim(struct deployment_builder *builder, const struct match *match)
{
	const struct node *source = expand_one(match->scope, match_get_term(match, "SOURCE"));
	struct volume_claim claim = {
		read_object_name(match, "NAME", LOWER_CASE_NAME ".", NAME_LIMIT),
		.is_for_volume = source && source->kind == NODE_WORD, .at = match->statement->at
	};
	if (source)
		claim.source =
			claim.is_for_volume ? source->text : read_host_path(match->scope, source);
	if (!claim.name || !claim.source ||
	    !check_entry_limit(match, builder->kubernetes->claims.count))
		return;
	/* Two sources on one claim would share files that the policy keeps apart. */
	FOR_EACH(other, &builder->kubernetes->claims)
		if (strings_equal(other->name, claim.name) ||
		    (other->is_for_volume == claim.is_for_volume &&
		     strings_equal(other->source, claim.source)))
			reject_duplicate(match, other->at, "this claim, or what it is for,");
	PUSH(builder->arena, &builder->kubernetes->claims, claim);
}

const struct declaration kubernetes_declarations[] = {
	{ "runtime IMAGE", declare_runtime },
	{ "claim NAME for SOURCE", declare_claim },
	{ "host NAME from NAMESPACE with LABEL [on PORT]", declare_cluster_host },
	{ dns_form, declare_dns },
	{},
};

static void read_waivers(struct deployment_builder *builder, const struct statement *statement)
{
	FOR_EACH(name, &statement->subjects->parts) {
		const struct keyword *keyword =
			read_keyword(builder->scope, *name, &unsupported_feature_keywords);
		if (keyword && !kubernetes_find_waiver(builder->kubernetes,
						       (enum unsupported_feature)keyword->value)
					.lo)
			PUSH(builder->arena, &builder->kubernetes->waivers,
			     { (enum unsupported_feature)keyword->value, statement->at });
	}
}

void declare_kubernetes(struct deployment_builder *builder, const struct match *match)
{
	if (builder->kubernetes)
		reject_duplicate(match, builder->kubernetes->at, "`kubernetes`");
	builder->deployment->kubernetes = builder->kubernetes =
		NEW(builder->arena, struct kubernetes, .at = match->statement->at,
		    .dns = { nullptr, "kube-system", "k8s-app", "kube-dns", .port = DNS_PORT });
	FOR_EACH(statement, &match->statement->body)
		if ((*statement)->kind == STATEMENT_WAIVE)
			read_waivers(builder, *statement);
		else if ((*statement)->kind == STATEMENT_SETTING)
			apply_declaration(builder, kubernetes_declarations, "`kubernetes`",
					  *statement);
		else
			ERROR(builder->resolver, "misplaced", (*statement)->at,
			      "`kubernetes` takes `runtime`, `waive`, `claim`, `host` and `dns`");
}

void check_claims(struct deployment_builder *builder)
{
	if (!builder->kubernetes || builder->resolver->diagnostics->error_count)
		return;
	FOR_EACH(claim, &builder->kubernetes->claims)
		if (!deployment_mounts_claim(builder->deployment, claim))
			ERROR(builder->resolver, "unknown-name", claim->at,
			      "no container mounts %s",
			      claim->is_for_volume ? claim->source
						   : string_quote(builder->arena, claim->source));
}
