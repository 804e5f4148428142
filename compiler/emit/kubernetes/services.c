/* Generates Services, which give a container's pods a stable address. */
#include "compiler/emit/kubernetes/emitter.h"

constexpr int MAX_AFFINITY_SECONDS = 24 * 60 * 60;

static json_t *build_service_ports(struct emitter *emitter, const struct container *container)
{
	json_t *ports = json_array();
	struct map seen = {};
	FOR_EACH(endpoint, &container->endpoints) {
		const char *name = FORMAT_SCRATCH(emitter, "tcp-%u", endpoint->port);
		void **is_seen = map_get_string_slot(&emitter->scratch, &seen, name);
		if (!*is_seen)
			json_array_append_new(ports,
					      json_pack("{ss ss si}", "name", name, "protocol",
							"TCP", "port", endpoint->port));
		*is_seen = ports;
	}
	return ports;
}

/* Steals the reference to `specification`. The servers listen only on IPv4. */
static void write_service(struct emitter *emitter, const struct container *container,
			  const char *name, json_t *specification)
{
	json_t *object = create_object("v1", "Service", name, emitter->deployment, container);
	ADD_MEMBERS(specification, "{s[s]}", "ipFamilies", "IPv4");
	json_object_set_new(object, "spec", specification);
	write_object(emitter->out, object);
}

static json_t *build_service_spec(struct emitter *emitter, const struct container *container)
{
	return json_pack("{so so}", "selector", build_labels(emitter->deployment, container),
			 "ports", build_service_ports(emitter, container));
}

void write_services(struct emitter *emitter, const struct container *container)
{
	if (!container->endpoints.count ||
	    map_find_string(&emitter->start_dependencies, container->name))
		write_service(emitter, container, get_ready_service_name(emitter, container),
			      json_pack("{so ss}", "selector",
					build_labels(emitter->deployment, container), "clusterIP",
					"None"));
	if (!container->endpoints.count)
		return;

	unsigned replicas = container_get_replica_count(emitter->deployment, container);
	bool has_replica_state = container->role == ROLE_SANDBOX && replicas > 1;
	json_t *shared_spec = build_service_spec(emitter, container);
	/* Session affinity keeps a caller that does not address replicas on one replica. */
	if (has_replica_state)
		ADD_MEMBERS(shared_spec, "{ss s{s{si}}}", "sessionAffinity", "ClientIP",
			    "sessionAffinityConfig", "clientIP", "timeoutSeconds",
			    MAX_AFFINITY_SECONDS);
	write_service(emitter, container, get_object_name(emitter, container->name), shared_spec);
	for (unsigned i = 0; has_replica_state && i < replicas; i++) {
		json_t *replica_spec = build_service_spec(emitter, container);
		ADD_MEMBERS(json_object_get(replica_spec, "selector"), "{ss}",
			    "statefulset.kubernetes.io/pod-name",
			    get_replica_name(emitter, container, i));
		write_service(emitter, container, get_replica_name(emitter, container, i),
			      replica_spec);
	}
}
