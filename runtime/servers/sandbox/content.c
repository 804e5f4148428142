#include "runtime/servers/sandbox/content.h"

#include <limits.h>
#include <openssl/evp.h>
#include <strings.h>

#include "base/strings.h"
#include "runtime/launch/bundle/format.h"

#define WHITE_SPACE " \t\r\n"

/* PDF readers search this many final bytes for "%%EOF". */
constexpr int PDF_TAIL_SIZE = 1024;

/* UTF-8 with no control characters but white space. */
static bool is_text(const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if ((unsigned char)bytes[i] < ' ' && (!bytes[i] || !strchr(WHITE_SPACE, bytes[i])))
			return false;
	json_t *valid = json_stringn(bytes, size);
	json_decref(valid);
	return valid != nullptr;
}

static bool is_png(const char *bytes, size_t size)
{
	[[gnu::nonstring]] static const char head[16] = "\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
	[[gnu::nonstring]] static const char tail[12] = "\0\0\0\0IEND\xae\x42\x60\x82";
	return size > sizeof(head) + sizeof(tail) && memcmp(bytes, head, sizeof(head)) == 0 &&
	       memcmp(bytes + size - sizeof(tail), tail, sizeof(tail)) == 0;
}

static bool is_pdf(const char *bytes, size_t size)
{
	size_t tail = size < PDF_TAIL_SIZE ? size : PDF_TAIL_SIZE;
	return string_starts_with(bytes, "%PDF-") &&
	       memmem(bytes + size - tail, tail, "%%EOF", strlen("%%EOF"));
}

/* Returns the position after one XML declaration, comment or DOCTYPE at `text`, or nullptr if none
 * starts there. */
static const char *skip_prolog_item(const char *text)
{
	const char *closing = string_starts_with(text, "<?")		   ? "?>"
			      : string_starts_with(text, "<!--")	   ? "-->"
			      : !string_starts_with(text, "<!DOCTYPE svg") ? nullptr
			      : text[strcspn(text, "[>")] == '['	   ? "]>"
									   : ">";
	const char *end = closing ? strstr(text, closing) : nullptr;
	return end ? end + strlen(closing) : nullptr;
}

static bool is_svg(const char *bytes, size_t size)
{
	const char *root, *next = bytes + string_get_bom_size(bytes, size);
	do
		root = next + strspn(next, WHITE_SPACE);
	while ((next = skip_prolog_item(root)));
	return string_starts_with(root, "<svg") &&
	       strspn(root + strlen("<svg"), WHITE_SPACE "/>") && is_text(bytes, size);
}

static const struct file_type file_types[] = {
	{ AVP_OUTBOX_CSV, "csv", "text/csv", is_text },
	{ AVP_OUTBOX_PDF, "pdf", "application/pdf", is_pdf },
	{ AVP_OUTBOX_PNG, "png", "image/png", is_png },
	{ AVP_OUTBOX_SVG, "svg", "image/svg+xml", is_svg },
};

const struct file_type *find_file_type(const char *name, unsigned types)
{
	const char *dot = strrchr(name, '.');
	for (size_t i = 0; dot && i < ARRAY_LEN(file_types); i++)
		if (file_types[i].bit & types && strcasecmp(dot + 1, file_types[i].extension) == 0)
			return &file_types[i];
	return nullptr;
}

json_t *list_file_type_names(unsigned types)
{
	json_t *names = json_array();
	for (size_t i = 0; i < ARRAY_LEN(file_types); i++)
		if (file_types[i].bit & types)
			json_array_append_new(names, json_string(file_types[i].extension));
	return names;
}

json_t *json_encode_base64(const char *bytes, size_t size)
{
	unsigned char *encoded = size > INT_MAX / 2 ? nullptr : malloc((size + 2) / 3 * 4 + 1);
	if (!encoded)
		return nullptr;
	int length = EVP_EncodeBlock(encoded, (const unsigned char *)bytes, (int)size);
	json_t *string = json_stringn_nocheck((char *)encoded, (size_t)length);
	free(encoded);
	return string;
}
