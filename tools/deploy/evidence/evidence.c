#include "tools/deploy/evidence/evidence.h"

#include <ctype.h>
#include <errno.h>
#include <sys/utsname.h>

#include "compiler/emit/json.h"
#include "runtime/launch/api/avp.h"
#include "tools/audit/explain/report.h"
#include "tools/deploy/cluster.h"
#include "tools/deploy/target.h"

void add_evidence_file(struct output_files *files, const char *path, struct buffer content)
{
	PUSH(content.arena, files, { path, buffer_get_string(&content), .size = content.size });
}

/* An imported file can have any path, so its name is sanitized and numbered. */
static void add_source(struct arena *arena, const struct source *source, struct output_files *files)
{
	char *name = arena_copy_string(arena, source->name);
	for (char *character = name; *character; character++)
		if (!isalnum((unsigned char)*character) && !strchr("._-", *character))
			*character = '_';
	PUSH(arena, files,
	     { arena_format(arena, "sources/%u-%.100s", source->index, name), source->text,
	       .size = source->size });
}

static void add_reports(struct compilation *compilation, const char *name,
			struct output_files *files)
{
	static const struct {
		const char *path;
		void (*render)(struct buffer *, const struct report *);
	} formats[] = { { "report.html", render_html },
			{ "report.json", render_json },
			{ "report.md", render_markdown } };
	struct report_subject subject = { name, &compilation->sources,
					  compilation->policy.deployment, &compilation->index,
					  .confinements = &compilation->confinements };
	const struct report *report = report_build(&compilation->arena, &subject);
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		struct buffer text = { .arena = &compilation->arena };
		formats[i].render(&text, report);
		add_evidence_file(files, formats[i].path, text);
	}
}

static void add_host(struct arena *arena, time_t date, struct output_files *files)
{
	struct utsname system = { 0 };
	uname(&system);
	char text[sizeof("2000-01-01T00:00:00Z")];
	strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&date, &(struct tm){ 0 }));
	add_evidence_file(
		files, "host.json",
		json_serialize_file(arena,
				    json_pack("{ss ss s{ss ss ss si}}", "date", text, "avpc",
					      AVPOL_VERSION, "kernel", "release", system.release,
					      "version", system.version, "machine", system.machine,
					      "landlock_abi", avp_landlock_abi())));
}

void add_policy_evidence(struct compilation *compilation, const char *name, time_t date,
			 struct output_files *files)
{
	struct arena *arena = &compilation->arena;
	FOR_EACH(source, &compilation->sources)
		add_source(arena, *source, files);
	struct artifacts artifacts = build_target_output(compilation);
	FOR_EACH(file, &artifacts.files)
		PUSH(arena, files,
		     { arena_format(arena, "output/%s", file->path), file->bytes,
		       .size = file->size });
	add_reports(compilation, name, files);
	add_host(arena, date, files);
}

/* Stores `docker KIND inspect` as a new reference. It contains secrets: never archive it whole. */
static int inspect_objects(struct project *project, const char *kind, const struct strings *names,
			   json_t **ret_list)
{
	struct process process = { 0 };
	struct buffer output = { .arena = project->arena };
	PROCESS_ADD(project->arena, &process, "docker", kind, "inspect");
	PUSH_ALL(project->arena, &process.arguments, names);
	int result = project_query(project, process, &output);
	*ret_list = result < 0 ? nullptr : json_loads(buffer_get_string(&output), 0, nullptr);
	if (result == 0 && json_array_size(*ret_list) != names->count)
		result = system_error_set(&project->error, -EPROTO,
					  "docker did not describe every %s", kind);
	return result;
}

static int describe_pod_images(struct project *project, struct buffer *ret_json)
{
	struct pods pods;
	int result = cluster_list_pods(project, &pods);
	json_t *list = json_array();
	FOR_EACH(pod, &pods) {
		const struct container *container =
			deployment_find_container(project->deployment, pod->container);
		json_array_append_new(list, json_pack("{ss ss ss? ss? ss?}", "container",
						      pod->container, "pod", pod->name, "image",
						      pod->image, "policy_image",
						      container ? container->image : nullptr, "id",
						      pod->image_id));
	}
	*ret_json = json_serialize_file(project->arena, list);
	return result;
}

int describe_images(struct project *project, struct buffer *ret_json)
{
	if (deployment_get_target(project->deployment)->runs_pods)
		return describe_pod_images(project, ret_json);
	const struct containers *containers = &project->deployment->containers;
	struct strings names = { 0 }, ids = { 0 };
	json_t *running = nullptr, *images = nullptr, *list = json_array();
	FOR_EACH(container, containers)
		PUSH(project->arena, &names, project_get_container_name(project, *container));
	int result = inspect_objects(project, "container", &names, &running);
	for (size_t i = 0; result == 0 && i < names.count; i++) {
		const char *id = json_get_string_member(json_array_get(running, i), "Image");
		PUSH(project->arena, &ids, id ? id : "");
	}
	if (result == 0)
		result = inspect_objects(project, "image", &ids, &images);
	for (size_t i = 0; result == 0 && i < ids.count; i++)
		json_array_append_new(
			list,
			json_pack("{ss ss? ss? ss sO?}", "container", containers->items[i]->name,
				  "image",
				  json_get_string_member(
					  json_object_get(json_array_get(running, i), "Config"),
					  "Image"),
				  "policy_image", containers->items[i]->image, "id", ids.items[i],
				  "registry_digests",
				  json_object_get(json_array_get(images, i), "RepoDigests")));
	json_decref(running);
	json_decref(images);
	*ret_json = json_serialize_file(project->arena, list);
	return result;
}
