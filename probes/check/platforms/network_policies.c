/* Inspects the cluster's NetworkPolicies, because they are additive and a pod cannot probe its own
 * ingress rules. */
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "compiler/emit/kubernetes/kubernetes.h"
#include "probes/check/platforms/cluster.h"

static bool matches_expression(const json_t *expression, const json_t *labels)
{
	const char *operator_name = json_get_string_member(expression, "operator");
	const json_t *label =
		json_object_get(labels, json_get_string_member(expression, "key") ?: "");
	bool is_in_values = false;
	json_t *value;
	size_t index;
	json_array_foreach(json_object_get(expression, "values"), index, value)
		is_in_values |= json_equal(value, label);
	return strings_equal(operator_name, "In")	      ? is_in_values
	       : strings_equal(operator_name, "NotIn")	      ? !is_in_values
	       : strings_equal(operator_name, "Exists")	      ? label != nullptr
	       : strings_equal(operator_name, "DoesNotExist") ? label == nullptr
							      : true;
}

static bool matches_selector(const json_t *selector, const json_t *labels)
{
	const char *key;
	json_t *value;
	size_t index;
	json_object_foreach(json_object_get(selector, "matchLabels"), key, value)
		if (!json_equal(value, json_object_get(labels, key)))
			return false;
	json_array_foreach(json_object_get(selector, "matchExpressions"), index, value)
		if (!matches_expression(value, labels))
			return false;
	return true;
}

const char *find_network_policy_error(struct compilation *compilation,
				      const struct container *container, const json_t *labels,
				      const json_t *policies)
{
	json_t *expected = build_network_policy(compilation, container), *policy;
	const char *error = "the cluster does not have its policy";
	size_t index;
	json_array_foreach(policies, index, policy) {
		const json_t *specification = json_object_get(policy, "spec");
		if (json_equal(specification, expected)) {
			error = nullptr;
		} else if (matches_selector(json_object_get(specification, "podSelector"),
					    labels) &&
			   (json_array_size(json_object_get(specification, "ingress")) ||
			    json_array_size(json_object_get(specification, "egress")))) {
			error = arena_format(&compilation->arena, "%s gives it other rules",
					     json_get_string_member(
						     json_object_get(policy, "metadata"), "name"));
			break;
		}
	}
	json_decref(expected);
	return error;
}
