/* All that an index says, as text, for comparing a part with the whole. */
#pragma once

#include <inttypes.h>

#include "lib/base/buffer.h"
#include "lib/index/index.h"

static inline void describe_module(const struct index *index, struct buffer *out)
{
    const struct index_info *info = index_info(index);
    buffer_printf(out, "machine %d, lines %d, symbols %d, clang %d, %" PRIx64 ", problem %s\n",
                  info->machine, info->has_lines, info->has_symbols, info->clang_version,
                  index_fingerprint(index), info->problem ?: "-");
}

static inline void describe_address(struct index *index, uint64_t address, struct buffer *out)
{
    static struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    buffer_printf(out, "%" PRIx64 ": problem %s\n", address,
                  index_problem_at(index, address) ?: "-");
    int count = index_find_code(index, address, frames, INDEX_INLINE_DEPTH_MAX);
    for (const struct source_frame *frame = frames; frame < frames + count; frame++)
        buffer_printf(out, "  %s (%s) %s:%u:%u:%u %u %s\n", frame->function ?: "-",
                      frame->bare_name ?: "-", frame->file ?: "-", frame->line, frame->column,
                      frame->discriminator, frame->directory_length, frame->symbol_file ?: "-");
    uint64_t start;
    if (index_find_start(index, address, &start) > 0)
        buffer_printf(out, "  starts at %" PRIx64 "\n", start);
    struct source_variable variable;
    if (index_find_data(index, address, &variable) > 0)
        buffer_printf(out, "  variable %s %" PRIx64 "+%" PRIu64 " %s:%u\n", variable.name,
                      variable.start, variable.size, variable.file ?: "-", variable.line);
    struct source_local local;
    for (size_t i = 0; index_find_local(index, address, i, &local) > 0; i++)
        buffer_printf(out, "  local %s %s %s:%u %" PRId64 " %" PRIu64 "\n", local.function ?: "-",
                      local.name ?: "-", local.file ?: "-", local.line, local.frame_offset,
                      local.size);
}
