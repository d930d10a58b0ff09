#include "daemon/catcher/earlier.h"

#include "daemon/catcher/core_file.h"
#include "lib/base/arena.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "proto/catcher.h"

#define SPACES " \t\n\v\f\r"

enum {
    WORDS_MAX = 64 /* in a pattern of 127 bytes */
};

static const char *read_setting(struct arena *arena, const char *path)
{
    const char *value;
    return file_load_line(arena, path, &value) < 0 ? "" : value;
}

/* The kernel has made each value safe as a part of a path. Sets `has_pid` if there is a %p. */
static const char *expand(struct arena *arena, const struct crash *crash, const char *pattern,
                          bool *has_pid)
{
    AUTO_BUFFER struct buffer text = {0};
    for (const char *at = pattern; *at; at++) {
        if (*at != '%') {
            buffer_add_char(&text, *at);
        } else if (at[1]) {
            at++;
            buffer_add_text(&text, *at == '%' ? "%" : crash_text(crash, *at));
            *has_pid |= *at == 'p';
        }
    }
    return arena_copy_text(arena, buffer_text(&text), text.size);
}

static int run_program(struct arena *arena, const struct crash *crash, const char *pattern)
{
    const char *words[WORDS_MAX + 1] = {0};
    size_t count = 0;
    bool has_pid = false;
    while (*(pattern += strspn(pattern, SPACES)) && count < WORDS_MAX) {
        size_t size = strcspn(pattern, SPACES);
        words[count++] = expand(arena, crash, arena_copy_text(arena, pattern, size), &has_pid);
        pattern += size;
    }
    if (!count)
        return 0;
    execv(*words, (char **)words);
    return log_error(negative_errno(), "cannot give the core to %s", *words);
}

static int write_file(struct arena *arena, const struct crash *crash, const char *pattern)
{
    bool has_pid = false;
    const char *path = expand(arena, crash, pattern, &has_pid);
    if (!has_pid && strcmp(read_setting(arena, "/proc/sys/kernel/core_uses_pid"), "0") != 0)
        path = arena_printf(arena, "%s.%s", path, crash_text(crash, 'p'));
    return core_file_write(crash, path);
}

int earlier_take_core(struct crash *crash)
{
    static struct arena arena;
    /* The kernel offers a privileged process only because `on` has changed this setting. */
    if (crash_number(crash, 'd') == DUMPS_AS_ROOT) {
        crash->values['d'] = read_setting(&arena, CATCH_EARLIER "suid_dumpable");
        if (!crash_number(crash, 'd'))
            return 0;
    }
    const char *pattern = read_setting(&arena, CATCH_EARLIER "core_pattern");
    return *pattern == '|' ? run_program(&arena, crash, pattern + 1)
                           : write_file(&arena, crash, pattern);
}
