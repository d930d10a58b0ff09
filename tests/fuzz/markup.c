/* A log on its way through the filter, in both layouts, and on to the store. */
#include "lib/base/log.h"
#include "lib/filter/filter.h"
#include "lib/report/message.h"
#include "tests/fuzz/own_symbols.h"

#define PROGRAM "/proc/self/exe"

/* In place of the cache, which would start the indexer: one module, found by its build-id or as the
 * program. The linker's --wrap leads here. */
int __wrap_cache_get(struct cache *cache, const struct module_file *module,
                     struct symbols **symbols);
int __wrap_cache_get(struct cache *cache, const struct module_file *module,
                     struct symbols **symbols)
{
    (void)cache;
    static const struct build_id id = {2, {0xab, 0xcd}};
    if (!build_id_equal(&module->build_id, &id) && strcmp(module->path, PROGRAM) != 0)
        return -ENOENT;
    *symbols = own_symbols(module->kind);
    ((struct index_info *)index_info(symbols_index(*symbols)))->build_id = id;
    return 0;
}

/* In place of the messages about each module that is not found. */
void log_message(const char *format, ...)
{
    (void)format;
}

int log_error(int error, const char *format, ...)
{
    (void)format;
    return error;
}

int log_failure(int result, const char *format, ...)
{
    (void)format;
    return result;
}

static int encode(void *context, struct report *report)
{
    (void)context;
    AUTO_BUFFER struct buffer message = {0};
    int fds[WIRE_DESCRIPTORS_MAX];
    return report_to_message(report, &message, fds);
}

static void run(const struct filter_options *options, struct span log, struct buffer *all)
{
    struct filter *filter = filter_create(options);
    AUTO_BUFFER struct buffer out = {0};
    while (!span_is_empty(log)) {
        size_t taken = filter_feed(filter, log, false, &out);
        log.at += taken ? taken : filter_feed(filter, log, true, &out);
        buffer_add_span(all, buffer_span(&out));
        buffer_clear(&out);
    }
    if (filter_finish(filter, all) < 0)
        abort();
    filter_destroy(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span log = span_over((struct bytes){data, size});
    AUTO_BUFFER struct buffer rebuilt = {0}, presented = {0};
    AUTO_FINDER struct finder finder = {.sysroot = "/dev/null", .program = PROGRAM};
    run(
        &(struct filter_options){
            .finder = &finder, .program = PROGRAM, .program_name = "exe", .store = encode},
        log, &rebuilt);
    run(&(struct filter_options){.finder = &finder, .markup_only = true}, log, &presented);
    if (!span_find(log, "{") && !span_equal(buffer_span(&presented), log))
        abort();
    return 0;
}
