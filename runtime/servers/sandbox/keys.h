/* Validates, generates and remembers turn keys, which are 32 lower-case hex digits. */
#pragma once

bool key_is_well_formed(const char *key);
/* Writes a NUL-terminated random key. Returns false with errno set on failure. */
bool key_generate(char ret_key[33]);

/* The keys of the most recently ended turns. Forgetting one is safe: only turn_begin() creates a
 * workspace, so a call with a forgotten key is rejected like one with any unknown key. */
struct ended_keys;

/* Release it with free(). */
struct ended_keys *ended_keys_new(void);
void ended_keys_add(struct ended_keys *ended, const char *key);
bool ended_keys_contain(const struct ended_keys *ended, const char *key);
