#include "compiler/compile.h"

#include "compiler/bundle/writer/container.h"
#include "compiler/bundle/writer/netguard.h"
#include "compiler/lower/cross_profile/checks.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/query/deployment_query.h"
#include "compiler/query/profile_query.h"
#include "compiler/resolve/policy/policy.h"

static const struct confinement *lower_and_check_profile(struct compilation *compilation,
							 struct lowering *lowering,
							 const struct profile *profile)
{
	const struct confinement *confinement = find_confinement(&compilation->index, profile);
	if (confinement || diagnostics_are_full(&compilation->diagnostics))
		return confinement;
	confinement = lower_profile(lowering, profile);
	if (confinement) {
		confinement_index_add(&compilation->arena, &compilation->index, confinement);
		check_assertions(&compilation->diagnostics, &compilation->index, confinement,
				 &compilation->assertion_budget);
	}
	return confinement;
}

static void lower_deployment(struct compilation *compilation, struct lowering *lowering,
			     const struct deployment *deployment, bool uses_containers)
{
	bool all_lowered = true;
	lowering->skip_exported = true;
	FOR_EACH(container, &deployment->containers) {
		struct profiles profiles = container_list_profiles(&compilation->arena, *container);
		FOR_EACH(profile, &profiles)
			all_lowered &=
				lower_and_check_profile(compilation, lowering, *profile) != nullptr;
	}
	struct check_context context = { &compilation->diagnostics,
					 .confinements = &compilation->index };
	FOR_EACH(container, &deployment->containers) {
		if (!all_lowered || !uses_containers ||
		    diagnostics_are_full(&compilation->diagnostics))
			break;
		check_namespaces(&context, *container);
		check_mounts(&context, *container);
		check_volumes(&context, *container);
		check_stacking(&context, *container);
		check_ports(&context, *container);
	}
	if (all_lowered)
		check_deployment_assertions(&compilation->diagnostics, deployment,
					    &compilation->index);
}

struct compilation *compilation_new(void)
{
	struct arena arena = { 0 };
	struct compilation *compilation = NEW_ARRAY(&arena, struct compilation, 1);
	compilation->arena = arena;
	compilation->diagnostics =
		(struct diagnostics){ &compilation->arena, .sources = &compilation->sources };
	compilation->other_records.arena = &compilation->arena;
	return compilation;
}

struct compilation *compile_policy(struct policy_input input, enum exports exports)
{
	struct compilation *compilation = compilation_new();
	struct diagnostics *diagnostics = &compilation->diagnostics;
	compilation->read_error =
		resolve_policy(input, &compilation->sources, diagnostics, &compilation->policy);
	if (!compilation_succeeded(compilation))
		return compilation;

	struct lowering lowering = { diagnostics, &compilation->policy,
				     .skip_exported = exports == WITHOUT_EXPORTS };
	FOR_EACH(profile, &compilation->policy.profiles) {
		const struct confinement *confinement =
			lower_and_check_profile(compilation, &lowering, *profile);
		if (confinement)
			PUSH(&compilation->arena, &compilation->confinements, confinement);
	}
	if (compilation->policy.deployment)
		lower_deployment(compilation, &lowering, compilation->policy.deployment,
				 !input.host_sandbox.name);
	proof_release();
	return compilation;
}

void compilation_free(struct compilation *compilation)
{
	struct arena arena = compilation->arena;
	arena_free(&arena);
}

static struct buffer finish_bundle_and_check_size(struct compilation *compilation,
						  struct bundle_writer *writer)
{
	struct buffer bundle = writer_finish(writer);
	if (bundle.size > AVP_BUNDLE_SIZE_LIMIT)
		report_error(&compilation->diagnostics, "too-large", (struct span){ 0 },
			     "the bundle would be larger than %d MiB", AVP_BUNDLE_SIZE_LIMIT >> 20);
	return bundle;
}

static struct bundle_writer write_profiles(struct compilation *compilation)
{
	struct bundle_writer writer = writer_begin(&compilation->arena, &compilation->sources);
	FOR_EACH(confinement, &compilation->confinements)
		if (writer.bytes.size <= AVP_BUNDLE_SIZE_LIMIT)
			writer_add_profile(&writer, *confinement);
	return writer;
}

struct buffer build_profile_bundle(struct compilation *compilation)
{
	struct bundle_writer writer = write_profiles(compilation);
	return finish_bundle_and_check_size(compilation, &writer);
}

struct buffer build_deployment_bundle(struct compilation *compilation,
				      struct embedded_bundles embedded)
{
	struct bundle_writer writer = write_profiles(compilation);
	writer_add_object(&writer, TYPE_DEPLOYMENT, compilation->policy.deployment);
	FOR_EACH(bundle, &embedded)
		writer_embed_bundle(&writer, (const struct avp_header *)bundle->bytes);
	return finish_bundle_and_check_size(compilation, &writer);
}

struct buffer build_netguard_bundle(struct compilation *compilation)
{
	struct bundle_writer writer = writer_begin(&compilation->arena, &compilation->sources);
	writer_add_netguard(&writer, &compilation->index, compilation->policy.deployment);
	return finish_bundle_and_check_size(compilation, &writer);
}

struct buffer build_container_bundle(struct arena *arena, const struct compilation *compilation,
				     const struct container *container)
{
	struct arena scratch = { 0 };
	struct bundle_writer writer = writer_begin(&scratch, &compilation->sources);
	writer_add_container(&writer, &compilation->index, container);
	struct buffer bundle = writer_finish(&writer);
	bundle = (struct buffer){ arena, arena_copy_substring(arena, bundle.bytes, bundle.size),
				  bundle.size, bundle.size + 1 };
	arena_free(&scratch);
	return bundle;
}
