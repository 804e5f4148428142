/* The names that a deployment declares. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

constexpr int HOST_LABEL_LIMIT = 63;

static const char *const entity_nouns[] = { [ENTITY_CONTAINER] = "container",
					    [ENTITY_SECRET] = "secret",
					    [ENTITY_NETWORK] = "network",
					    [ENTITY_VOLUME] = "volume",
					    [ENTITY_TEMPLATE] = "template" };

const char *read_name(struct scope *scope, const struct node *term)
{
	static const char *const reserved[] = { "internet", "outside", "self",
						"only",	    "default", "localhost" };
	if (!expect_kind(scope, term, NODE_WORD, "a name"))
		return nullptr;
	const char *name = term->text;
	if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-")] || name[0] == '_' ||
	    strlen(name) > HOST_LABEL_LIMIT) {
		ERROR(scope->resolver, "bad-name", term->at,
		      "a name here starts with a letter and has at most %d of a-z, 0-9, `_` and "
		      "`-`",
		      HOST_LABEL_LIMIT);
		return nullptr;
	}
	for (size_t i = 0; i < ARRAY_LEN(reserved); i++) {
		if (strings_equal(name, reserved[i])) {
			ERROR(scope->resolver, "bad-name", term->at, "`%s` is reserved", name);
			return nullptr;
		}
	}
	return name;
}

bool declare_entity(struct deployment_builder *builder, enum entity_kind kind, const char *name,
		    struct span at, void *value)
{
	void **slot = map_get_string_slot(builder->arena, &builder->entities, name);
	const struct entity *earlier = *slot;
	if (earlier) {
		diagnostic_add_note(ERROR(builder->resolver, "duplicate-name", at,
					  "`%s` is defined twice", name),
				    earlier->at, "it is already this %s",
				    entity_nouns[earlier->kind]);
		return false;
	}
	struct entity *entity = NEW(builder->arena, struct entity, kind, name, at, value);
	*slot = entity;
	index_definition(builder->arena, builder->resolver->names,
			 (struct indexed_name){ name, entity_nouns[kind], at });
	PUSH(builder->arena, &builder->declared, entity);
	return true;
}

void *find_entity(struct deployment_builder *builder, enum entity_kind kind,
		  const struct node *name)
{
	bool is_template_call = kind == ENTITY_TEMPLATE && name->kind == NODE_CALL;
	if (!is_template_call && name->kind != NODE_WORD) {
		expect_kind(builder->scope, name, NODE_WORD,
			    arena_format(builder->arena, "a %s's name", entity_nouns[kind]));
		return nullptr;
	}
	const struct entity *entity = map_find_string(&builder->entities, name->text);
	if (entity)
		index_use(builder->arena, builder->resolver->names,
			  (struct name_use){ name->at, entity->at });
	if (entity && entity->kind == kind)
		return entity->value;
	if (builder->scope->is_incomplete || diagnostics_are_full(builder->resolver->diagnostics))
		return nullptr;

	struct diagnostic *error = ERROR(builder->resolver, "unknown-name", name->at,
					 "no %s is named `%s`", entity_nouns[kind], name->text);
	if (entity)
		diagnostic_add_note(error, entity->at, "that is this %s",
				    entity_nouns[entity->kind]);
	FOR_EACH(other, &builder->declared)
		if ((*other)->kind == kind)
			diagnostic_suggest_name(error, name->text, (*other)->name);
	return nullptr;
}

bool read_containers(const struct deferred_statement *deferred, struct deployment_builder *builder,
		     const struct node *term, struct containers *containers)
{
	struct nodes names = {};
	bool ok = expand_values(deferred->scope, term, &names);
	FOR_EACH(name, &names) {
		const struct container_builder *found =
			deferred->owner && is_word(*name, "self")
				? deferred->owner
				: find_entity(builder, ENTITY_CONTAINER, *name);
		if (found)
			PUSH(builder->arena, containers, &found->container);
		ok &= found != nullptr;
	}
	return ok;
}
