#include "daemon/report/signature.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/base/hash.h"

enum {
    SIGNED_FRAMES = 3
};

struct report_place report_top_place(const struct report *report)
{
    if (!report->stack_count || !report->stacks[0].frame_count)
        return (struct report_place){0};
    const struct report_frame *frame = report->stacks[0].frames;
    return (struct report_place){frame, frame->source_count ? frame->source : NULL};
}

int report_sign(struct report *report)
{
    AUTO_BUFFER struct buffer facts = {0};
    buffer_add_text(&facts, report->kind);
    size_t frames = report->stack_count ? report->stacks[0].frame_count : 0;
    for (size_t i = 0; i < frames && i < SIGNED_FRAMES; i++) {
        const struct report_frame *frame = &report->stacks[0].frames[i];
        if (frame->source_count && frame->source->function)
            buffer_printf(&facts, "\n%s", frame->source->function);
    }
    snprintf(report->signature, sizeof report->signature, "v1-%016" PRIx64,
             hash_bytes(facts.data, facts.size));
    return facts.failed ? -ENOMEM : 0;
}
