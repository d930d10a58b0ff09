#include "client/cli/export/fitting.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

static bool is_known(const struct export_job *job, size_t position)
{
    return export_is_known(job, job->grouping->groups[position]);
}

static void write_items(const struct export_job *job, export_writer *write, void *context,
                        struct buffer *items)
{
    for (int known = false; known <= true; known++) {
        for (size_t i = 0; i < job->grouping->count; i++) {
            if (is_known(job, i) != known)
                continue;
            write(context, job->grouping->groups[i], &items[i]);
            if (!items[i].size)
                return;
        }
    }
}

int export_fit(const struct export_job *job, export_writer *write, void *context,
               const char *separator, struct export_body *body)
{
    AUTO_FREE struct buffer *items = calloc(job->grouping->count + 1, sizeof *items);
    if (!items)
        return log_error(-ENOMEM, "cannot export the bugs");
    write_items(job, write, context, items);
    for (size_t i = 0; i < job->grouping->count; i++) {
        if (!items[i].size)
            ++*(is_known(job, i) ? &body->known_left_out : &body->new_left_out);
        else if (body->text.size)
            buffer_add_text(&body->text, separator);
        buffer_add(&body->text, items[i].data, items[i].size);
        body->text.failed |= items[i].failed;
        buffer_deinit(&items[i]);
    }
    return body->text.failed ? log_error(-ENOMEM, "cannot export the bugs") : 0;
}
