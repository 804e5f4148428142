/* Finds, reads and parses the main file and all that it uses. */
#include <errno.h>
#include <limits.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/resolve/resolver.h"

constexpr int LANGUAGE_VERSION = 1;

static void import_module(struct module *importer, const struct statement *statement);

static bool is_standard_module_name(const char *path)
{
	const char *dot = strrchr(path, '.');
	return string_starts_with(path, "std/") && !strings_equal(dot, ".avpol");
}

static const struct standard_module *find_standard_module(const char *name)
{
	for (const struct standard_module *module = standard_modules; module->name; module++)
		if (strings_equal(module->name, name))
			return module;
	return nullptr;
}

static void check_version(struct module *module, bool parsed_without_errors)
{
	struct resolver *resolver = module->scope.resolver;
	const struct statements *statements = &module->statements;
	uint32_t start = module->source->start;
	if (!statements->count || statements->items[0]->kind != STATEMENT_VERSION) {
		if (parsed_without_errors)
			ERROR(resolver, "version",
			      statements->count ? statements->items[0]->at
						: (struct span){ start, start },
			      "a policy begins with `avpol %d`", LANGUAGE_VERSION);
		return;
	}
	const struct node *version = statements->items[0]->value;
	if (version->number.whole != LANGUAGE_VERSION || version->at.hi - version->at.lo != 1)
		ERROR(resolver, "version", version->at,
		      "this avpc reads version %d of the language", LANGUAGE_VERSION);
}

static void declare_statement(struct module *module, const struct statement *statement)
{
	if (statement->kind == STATEMENT_USE)
		import_module(module, statement);
	else if (statement->kind == STATEMENT_LET)
		scope_declare(&module->scope, NAME_VALUE, statement);
	else if (statement->kind == STATEMENT_PROFILE)
		scope_declare(&module->scope, NAME_PROFILE, statement);
	else if (statement->kind == STATEMENT_VERSION && statement != module->statements.items[0])
		ERROR(module->scope.resolver, "version", statement->at,
		      "`avpol` must appear once, as the first statement");
}

static struct module *add_module(struct resolver *resolver, const char *identity,
				 const struct source *source)
{
	struct module *module =
		NEW(resolver->arena, struct module, .source = source,
		    .is_standard = is_standard_module_name(identity), .is_loading = true);
	module->scope = (struct scope){ .resolver = resolver, .module = module };
	*map_get_string_slot(resolver->arena, &resolver->modules_by_identity, identity) = module;
	PUSH(resolver->arena, &resolver->modules, module);

	size_t error_count = resolver->diagnostics->error_count;
	module->statements =
		parse_policy(source, resolver->diagnostics, &resolver->remaining_tokens);
	check_version(module, resolver->diagnostics->error_count == error_count);
	FOR_EACH(statement, &module->statements)
		declare_statement(module, *statement);
	module->is_loading = false;
	return module;
}

struct module *module_load_standard(struct resolver *resolver, const char *name, struct span at)
{
	struct module *module = map_find_string(&resolver->modules_by_identity, name);
	if (module)
		return module;
	const struct standard_module *standard = find_standard_module(name);
	if (standard)
		return add_module(resolver, name,
				  source_add(resolver->arena, resolver->sources, standard->name,
					     standard->name, standard->text,
					     strlen(standard->text)));

	struct diagnostic *error =
		ERROR(resolver, "unknown-module", at, "no standard module is named `%s`", name);
	for (standard = standard_modules; standard->name; standard++)
		diagnostic_suggest_name(error, name, standard->name);
	return nullptr;
}

/* `name` is the file's name in the source map. `text`, unless it is nullptr, replaces the file's
 * content. */
static int load_file(struct resolver *resolver, const char *path, const char *name,
		     const char *text, size_t text_size, struct module **ret_module)
{
	/* A pipe or an editor's unsaved text has no real path, and nothing else can name it. */
	char real_path[PATH_MAX];
	const char *identity = realpath(path, real_path) ? real_path : "";
	*ret_module =
		*identity ? map_find_string(&resolver->modules_by_identity, identity) : nullptr;
	if (*ret_module)
		return 0;

	struct buffer content = { .arena = resolver->arena };
	int result = text ? 0 : file_read(path, resolver->remaining_bytes, &content);
	if (text)
		buffer_add(&content, text, text_size ?: strlen(text));
	if (result < 0 || content.size > resolver->remaining_bytes)
		return result < 0 ? result : -EFBIG;
	resolver->remaining_bytes -= content.size;
	*ret_module = add_module(resolver, identity,
				 source_add(resolver->arena, resolver->sources, path, name,
					    buffer_get_string(&content), content.size));
	return 0;
}

static void report_too_large(struct resolver *resolver, struct span at, const char *path)
{
	ERROR(resolver, "too-large", at, "%s takes the policy past its limit of %d MiB", path,
	      POLICY_SIZE_LIMIT >> 20);
}

int module_load_main(struct resolver *resolver, struct policy_input input,
		     struct module **ret_module)
{
	if (!input.text && is_standard_module_name(input.path)) {
		*ret_module = module_load_standard(resolver, input.path, (struct span){});
		return 0;
	}
	const char *slash = strrchr(input.path, '/');
	int result = load_file(resolver, input.path, slash ? slash + 1 : input.path, input.text,
			       input.text_size, ret_module);
	if (result != -EFBIG)
		return result;
	report_too_large(resolver, (struct span){}, input.path);
	return 0;
}

static struct module *load_import(struct module *importer, const struct node *name)
{
	struct resolver *resolver = importer->scope.resolver;
	if (is_standard_module_name(name->text))
		return module_load_standard(resolver, name->text, name->at);
	if (resolver->modules.count >= POLICY_FILE_LIMIT) {
		ERROR(resolver, "too-large", name->at, "a policy may have at most %d files",
		      POLICY_FILE_LIMIT);
		return nullptr;
	}

	struct module *imported = nullptr;
	const char *path = path_join_to_parent(resolver->arena, importer->source->path, name->text);
	int result =
		load_file(resolver, path,
			  path_join_to_parent(resolver->arena, importer->source->name, name->text),
			  nullptr, 0, &imported);
	if (result == -EFBIG)
		report_too_large(resolver, name->at, path);
	else if (result < 0)
		diagnostic_set_help(
			ERROR(resolver, "unreadable-file", name->at, "cannot read %s: %s", path,
			      strerror(-result)),
			"a used file is named in full, relative to the file that uses it");
	return imported;
}

static void import_module(struct module *importer, const struct statement *statement)
{
	struct resolver *resolver = importer->scope.resolver;
	if (!resolver_descend(resolver, statement->at))
		return;
	struct module *imported = load_import(importer, statement->value);
	resolver_ascend(resolver);
	if (imported && imported->is_loading)
		ERROR(resolver, "cycle", statement->value->at, "%s uses itself through this line",
		      imported->source->path);
	if (!imported || imported->is_loading)
		return;
	FOR_EACH(declaration, &imported->statements)
		if ((*declaration)->kind == STATEMENT_DEPLOYMENT)
			report_no_effect(resolver, (*declaration)->at,
					 "`use` imports only profiles and `let` names",
					 "move the shared profiles to a file without a deployment, "
					 "and use that file");

	bool *seen = NEW_ARRAY(resolver->arena, bool, resolver->sources->count);
	if (!resolver_charge_expansion(resolver, resolver->sources->count / 8, statement->at))
		return;
	FOR_EACH(module, &importer->visible)
		seen[(*module)->source->index] = true;
	if (!seen[imported->source->index])
		PUSH(resolver->arena, &importer->visible, imported);
	FOR_EACH(module, &imported->visible)
		if (!seen[(*module)->source->index])
			PUSH(resolver->arena, &importer->visible, *module);
}
