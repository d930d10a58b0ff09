/* What the walker parses itself: a core's headers and notes, its arguments, and the headers of the
 * modules in its memory. The input is also taken as a perf map, and as /proc/PID/maps. */
#include <sys/mman.h>

#include "daemon/walker/core.h"
#include "daemon/walker/modules.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/raw/image_copy.h"
#include "lib/snapshot/perf_map.h"

enum {
    COPY_SIZE_MAX = 1 << 20
};

static void copy_module(struct walked_module *module)
{
    struct image_source source = {module->segments, module->segment_count, module->bias,
                                  target_read, module->target};
    size_t size = image_copy_size(&source);
    AUTO_FREE uint8_t *copy = size && size < COPY_SIZE_MAX ? calloc(size, 1) : NULL;
    if (copy)
        image_copy_fill(&source, copy, size);
}

static void read_as_core(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("core", MFD_CLOEXEC);
    if (file_write_all(fd, data, size) < 0)
        abort();
    struct target target = {.core = fd, .memory = -1};
    AUTO_REPORT struct report report = report_empty();
    if (core_read(&target, &report) == 0) {
        struct modules modules = modules_find_all(&target);
        for (size_t i = 0; i < modules.count; i++)
            copy_module(&modules.items[i]);
    }
    target_deinit(&target);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_core(data, size);
    static struct perf_names names;
    perf_names_want(&names, 0x1000);
    perf_names_want(&names, UINT64_MAX);
    if (perf_names_take(&names, (struct bytes){data, size}) > size)
        abort();
    struct mappings mappings = {0};
    mappings_parse(&mappings, span_over((struct bytes){data, size}));
    arena_deinit(&mappings.arena);
    return 0;
}
