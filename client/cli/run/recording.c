#include "client/cli/run/recording.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/secrets.h"
#include "lib/report/reproduce.h"

enum {
    /* Counting the records means listing their folder, so only one run in so many does it. */
    TRIM_PERIOD = 64
};

/* The words are masked together, since an option's value can be the next one. */
static const char *describe_command(struct arena *arena, char *const *command)
{
    AUTO_BUFFER struct buffer words = {0}, masked = {0}, line = {0};
    for (; *command && words.size < RUN_COMMAND_MAX; command++)
        buffer_add(&words, *command, strlen(*command) + 1);
    secrets_add_masked(&masked, buffer_span(&words), SECRETS_IN_WORDS);
    const char *text = buffer_text(&masked);
    for (size_t at = 0; !masked.failed && at < masked.size; at += strlen(text + at) + 1) {
        buffer_add_text(&line, at ? " " : "");
        report_add_quoted(&line, text + at);
    }
    return arena_printf(arena, "%.*s", RUN_COMMAND_MAX, buffer_text(&line));
}

/* Returns -ENOENT where the store is not on this machine, which the run says elsewhere. */
static int write_record(struct recording *recording, const char *path)
{
    struct run_record *record = &recording->record;
    AUTO_CLOSE int folder = run_files_open(path);
    if (folder < 0)
        return folder;
    char origin[RUN_ORIGIN_SIZE];
    run_files_name_origin(folder, origin);
    record->origin = arena_printf(&recording->arena, "%s", origin);
    int error = recording->arena.failed ? -ENOMEM : run_files_add(folder, record);
    if (error < 0 || !record->ended || run_record_is_whole(record))
        return error;
    return run_files_sync(folder, record->id);
}

void recording_start(struct recording *recording, const char *path, const char *id,
                     char *const *command)
{
    recording->record = (struct run_record){.id = id,
                                            .command = describe_command(&recording->arena, command),
                                            .started = clock_real(),
                                            .status = RUN_UNFINISHED};
    /* If this fails, the last line may still be written, and that is when a failure is logged. */
    write_record(recording, path);
}

void recording_deinit(struct recording *recording)
{
    arena_deinit(&recording->arena);
}

void recording_add_blind(struct recording *recording, const char *format, ...)
{
    AUTO_BUFFER struct buffer reason = {0};
    BUFFER_ADD_FORMATTED(&reason, format);
    run_record_add_blind(&recording->record, &recording->arena, buffer_text(&reason));
}

void recording_finish(struct recording *recording, const char *path, const struct grouping *bugs)
{
    struct run_record *record = &recording->record;
    record->ended = clock_real();
    record->reports = bugs->report_count;
    for (size_t i = 0; i < bugs->count && i < RUN_BUGS_MAX; i++) {
        struct run_bug *bug =
            arena_append(&recording->arena, &record->bugs, &record->bug_count, sizeof *bug);
        if (!bug)
            continue;
        const struct group *group = bugs->groups[i];
        *bug = (struct run_bug){group->latest, group->seen};
        bug->latest.fields[CATALOG_ALLOCATIONS] = group_allocations(group) ?: "";
    }
    if (bugs->count > RUN_BUGS_MAX)
        recording_add_blind(recording, "it saw more than %d bugs", RUN_BUGS_MAX);
    int error = write_record(recording, path);
    if (error < 0 && error != -ENOENT)
        log_error(error, "cannot keep the record of run %s in %s", record->id, path);
    if (record->started % TRIM_PERIOD == 0)
        run_files_trim(path, RUN_FILES_MAX);
}
