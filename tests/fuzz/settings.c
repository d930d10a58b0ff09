/* The configuration file. */
#include <sanitizer/common_interface_defs.h>

#include "lib/config/settings.h"
#include "tests/fuzz/scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (file_save(scratch_open(), "symd.conf", data, size) < 0)
        abort();
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/symd.conf", buffer_text(&scratch_path));

    /* Most inputs are complained about, which would bury the fuzzer's own output. */
    static int kept = -1;
    if (kept < 0 && (kept = dup(STDERR_FILENO)) >= 0)
        __sanitizer_set_report_fd((void *)(intptr_t)kept);
    AUTO_CLOSE int null = open("/dev/null", O_WRONLY);
    if (kept < 0 || null < 0 || dup2(null, STDERR_FILENO) < 0)
        abort();
    struct settings settings, defaults = settings_default();
    int error = settings_load(&settings, buffer_text(&path), SETTINGS_REQUIRED, NULL);
    dup2(kept, STDERR_FILENO);

    if (error < 0 ? memcmp(&settings, &defaults, sizeof settings) != 0
                  : !settings.servers || !settings.indexers || !settings.retention.count ||
                        !memchr(settings.debug_roots, '\0', sizeof settings.debug_roots))
        abort();
    return 0;
}
