#include "compiler/bundle/writer/secrets.h"

void writer_add_secrets(struct bundle_writer *writer, size_t profile_offset,
			const struct container *container, const struct profile *profile)
{
	struct buffer *bytes = &writer->bytes;
	size_t offset = 0;
	FOR_EACH(binding, &container->secret_bindings) {
		if (!offset || binding[-1].secret != binding->secret) {
			offset = record_open(bytes,
					     (struct avp_record){ .kind = AVP_RECORD_SECRET });
			record_add_string(
				bytes, (struct avp_record){ .kind = AVP_RECORD_NAME },
				secret_get_transport_variable(bytes->arena, binding->secret));
		}
		/* The files exist before a readiness check runs; it must not race to create
		 * them. */
		if (binding->variable)
			record_add_string(bytes,
					  (struct avp_record){ .kind = AVP_RECORD_SECRET_VARIABLE },
					  binding->variable);
		else if (profile == container->profile)
			record_add_string(bytes,
					  (struct avp_record){ .kind = AVP_RECORD_SECRET_FILE },
					  binding->path);
		record_close(bytes, offset);
		writer_add_origin(writer, offset, binding->at);
	}
	record_close(bytes, profile_offset);
}
