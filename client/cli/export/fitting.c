#include "client/cli/export/fitting.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

static bool is_known(const struct export_job *job, size_t position)
{
    return export_is_known(job, job->grouping->groups[position]);
}

static int write_items(const struct export_job *job, export_writer *write, void *context,
                       struct buffer *items)
{
    int last_error = 0;
    for (int known = false; known <= true; known++) {
        for (size_t i = 0; i < job->grouping->count; i++) {
            if (is_known(job, i) != known)
                continue;
            int error = write(context, job->grouping->groups[i], &items[i]);
            if (error < 0)
                last_error = error;
            if (!items[i].size)
                return last_error;
        }
    }
    return last_error;
}

int export_fit(const struct export_job *job, export_writer *write, void *context,
               const char *separator, struct export_body *body)
{
    AUTO_FREE struct buffer *items = calloc(job->grouping->count + 1, sizeof *items);
    if (!items)
        return log_error(-ENOMEM, "cannot export the bugs");
    int error = write_items(job, write, context, items);
    for (size_t i = 0; i < job->grouping->count; i++) {
        if (!items[i].size)
            ++*(is_known(job, i) ? &body->known_left_out : &body->new_left_out);
        else if (body->text.size)
            buffer_add_text(&body->text, separator);
        buffer_add(&body->text, items[i].data, items[i].size);
        body->text.failed |= items[i].failed;
        buffer_deinit(&items[i]);
    }
    return body->text.failed ? log_error(-ENOMEM, "cannot export the bugs") : error;
}
