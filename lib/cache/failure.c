#include "lib/cache/failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

/* The file has two lines: the hash of the conditions, and the problem. */
enum {
    FAILURE_SIZE_MAX = KEY_TEXT_SIZE + INDEXER_PROBLEM_SIZE,
    SERVER_FAILURE_SECONDS = 3600,
};

/* It has a build-id and the problem, with a space between. */
#define SERVER_FAILURE_NAME "server"

void failure_record(const char *folder, const struct cache_key *key, const char *conditions,
                    const char *problem)
{
    struct folder_path path = folder_path(folder, key->text, SUFFIX_FAILURE);
    struct cache_key hash = cache_key_of(conditions, strlen(conditions));
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s\n%s\n", hash.text, problem);
    if (!text.failed)
        file_save(AT_FDCWD, path.text, text.data, text.size);
}

bool failure_is_on_record(const char *folder, const struct cache_key *key, const char *conditions,
                          struct indexer_problem *problem)
{
    struct folder_path path = folder_path(folder, key->text, SUFFIX_FAILURE);
    int64_t age = time(NULL) - (int64_t)(file_stamp_at(path.text).modified_ns / 1000000000);
    struct cache_key hash = cache_key_of(conditions, strlen(conditions));
    AUTO_BUFFER struct buffer text = {0};
    if (age < -1 || age >= FAILURE_SECONDS ||
        file_load(AT_FDCWD, path.text, FAILURE_SIZE_MAX, &text) < 0 || text.size <= KEY_TEXT_SIZE ||
        memcmp(text.data, hash.text, KEY_TEXT_SIZE - 1) != 0)
        return false;
    const char *line = buffer_text(&text) + KEY_TEXT_SIZE;
    snprintf(problem->text, sizeof problem->text, "%.*s", (int)strcspn(line, "\n"), line);
    return true;
}

static const char *servers(void)
{
    return secure_getenv(ENV_DEBUGINFOD) ?: "";
}

void failure_record_download(const char *folder, const struct build_id *id, const char *problem)
{
    struct cache_key key = cache_key_of(id->bytes, id->size);
    failure_record(folder, &key, servers(), problem);
}

bool failure_of_download(const char *folder, const struct build_id *id,
                         struct indexer_problem *problem)
{
    struct cache_key key = cache_key_of(id->bytes, id->size);
    return failure_is_on_record(folder, &key, servers(), problem);
}

void failure_forget_download(const char *folder, const struct build_id *id)
{
    struct cache_key key = cache_key_of(id->bytes, id->size);
    struct folder_path path = folder_path(folder, key.text, SUFFIX_FAILURE);
    unlink(path.text);
}

void failure_note_server(const char *folder, const struct build_id *id, const char *problem)
{
    struct folder_path path = folder_path(folder, SERVER_FAILURE_NAME, SUFFIX_FAILURE);
    char digits[BUILD_ID_TEXT_SIZE];
    hex_encode(id->bytes, id->size, digits);
    struct server_failure last;
    if (problem) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_printf(&text, "%s %s", digits, problem);
        file_save(AT_FDCWD, path.text, text.data, text.size);
    } else if (failure_of_server(folder, &last) && strcmp(last.build_id, digits) == 0) {
        unlink(path.text);
    }
}

bool failure_of_server(const char *folder, struct server_failure *failure)
{
    struct folder_path path = folder_path(folder, SERVER_FAILURE_NAME, SUFFIX_FAILURE);
    failure->time = file_stamp_at(path.text).modified_ns / 1000;
    AUTO_BUFFER struct buffer text = {0};
    if (time(NULL) - (int64_t)(failure->time / MICROSECONDS_PER_SECOND) >= SERVER_FAILURE_SECONDS ||
        file_load(AT_FDCWD, path.text, sizeof *failure, &text) < 0)
        return false;
    const char *id = buffer_text(&text), *space = strchr(id, ' ');
    if (!space)
        return false;
    snprintf(failure->build_id, sizeof failure->build_id, "%.*s", (int)(space - id), id);
    snprintf(failure->problem.text, sizeof failure->problem.text, "%s", space + 1);
    return true;
}

void failure_reject_download(const char *folder, const struct build_id *id, const char *path)
{
    failure_record_download(folder, id, "the server sent a file that is not the one asked for");
    unlink(path);
}
