#include "daemon/indexer/failure.h"

#include <time.h>

#include "daemon/base/file.h"

/* The file has two lines: the hash of the conditions, and the problem. */
enum {
    FAILURE_SIZE_MAX = KEY_TEXT_SIZE + INDEXER_PROBLEM_SIZE
};

void failure_record(const char *cache, const struct cache_key *key, const char *conditions,
                    const struct indexer_problem *problem)
{
    struct folder_path path = folder_path(cache, key->text, SUFFIX_FAILURE);
    struct cache_key hash = cache_key_of(conditions, strlen(conditions));
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s\n%s\n", hash.text, problem->text);
    file_save(AT_FDCWD, path.text, text.data, text.size);
}

bool failure_is_on_record(const char *cache, const struct cache_key *key, const char *conditions,
                          struct indexer_problem *problem)
{
    struct folder_path path = folder_path(cache, key->text, SUFFIX_FAILURE);
    int64_t age = time(NULL) - (int64_t)(file_stamp_at(path.text).modified_ns / 1000000000);
    struct cache_key hash = cache_key_of(conditions, strlen(conditions));
    AUTO_BUFFER struct buffer text = {0};
    if (age < -1 || age >= FAILURE_SECONDS ||
        file_load(AT_FDCWD, path.text, FAILURE_SIZE_MAX, &text) < 0 || text.size <= KEY_TEXT_SIZE ||
        memcmp(text.data, hash.text, KEY_TEXT_SIZE - 1) != 0)
        return false;
    const char *line = buffer_text(&text) + KEY_TEXT_SIZE;
    indexer_fail(problem, 0, "%.*s", (int)strcspn(line, "\n"), line);
    return true;
}
