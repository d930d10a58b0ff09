#include "client/preload/sanitizer/output.h"

#include "lib/raw/phrase.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"

enum {
    NULL_DEVICE = 1 << 8 | 3,
    FIRST_CAPACITY = 64 * 1024,
};

static int descriptor_of(const struct runtime *runtime)
{
    return runtime->report_fd ? *runtime->report_fd : STDERR_FILENO;
}

/* A log_path has no descriptor until its first text. */
enum destination output_destination(const struct runtime *runtime)
{
    struct stat status;
    int fd = descriptor_of(runtime), error = fd < 0 ? -ENOENT : system_stat(fd, "", &status);
    if (error < 0)
        return error == -EBADF ? TO_NOWHERE : TO_ANYONE;
    if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE)
        return TO_NOWHERE;
    char name[RUN_STREAM_NAME_SIZE];
    run_link_name_stream(&status, name);
    return phrase_equals(settings_get(SETTING_RUN_STDERR) ?: "", name) ? TO_RUN : TO_ANYONE;
}

static bool make_room(struct text *text, size_t needed)
{
    size_t capacity = text->capacity ?: FIRST_CAPACITY;
    while (capacity < needed)
        capacity *= 2;
    char *data = system_map(capacity);
    if (!data)
        return false;
    if (text->data) {
        __builtin_memcpy(data, text->data, text->size);
        SYSTEM_CALL(munmap, text->data, text->capacity);
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

bool text_add(struct text *text, const char *more, size_t size)
{
    if (size >= TEXT_SIZE_MAX - text->size ||
        (text->size + size >= text->capacity && !make_room(text, text->size + size + 1)))
        return false;
    __builtin_memcpy(text->data + text->size, more, size);
    text->size += size;
    text->data[text->size] = '\0';
    return true;
}

void text_drop(struct text *text, size_t size)
{
    for (size_t i = size; size && i <= text->size; i++)
        text->data[i - size] = text->data[i];
    text->size -= size;
}

static const char *after_placeholder(const char *text)
{
    const char *rest = phrase_after(text, PLACEHOLDER_CODE) ?: phrase_after(text, PLACEHOLDER_DATA);
    while (rest && ((*rest >= '0' && *rest <= '9') || (*rest >= 'a' && *rest <= 'f')))
        rest++;
    return rest;
}

void text_remove_placeholders(struct text *text)
{
    if (!text->size)
        return;
    char *out = text->data;
    for (const char *at = text->data, *rest; *at;) {
        if ((rest = phrase_after(at, " in ")) && (rest = after_placeholder(rest))) {
            if (*rest == ' ')
                *out++ = ' ';
            at = rest;
        } else if ((rest = after_placeholder(at))) {
            for (const char *unknown = "<null>"; *unknown; unknown++)
                *out++ = *unknown;
            at = rest;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    text->size = (size_t)(out - text->data);
}

void output_release(const struct runtime *runtime, enum destination destination, struct text *text,
                    size_t size)
{
    if (!size)
        return;
    int turn = destination == TO_RUN && run_link_exists()
                   ? run_link_take_turn(settings_get(SETTING_RUN_FOLDER), descriptor_of(runtime))
                   : -1;
    char next = text->data[size];
    text->data[size] = '\0';
    runtime->write(text->data);
    text->data[size] = next;
    run_link_end_turn(turn);
    text_drop(text, size);
}
