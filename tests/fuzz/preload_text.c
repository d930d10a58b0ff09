/* What the preload reads of a runtime: its options, and its output.
 *
 * The input is the options, and then each piece that the runtime prints, with a NUL after each. The
 * output goes to a run's own stderr, where it is held back, and must come out whole and in order.
 */
#include <stdio.h>

#include "client/preload/sanitizer/caller.h"
#include "client/preload/sanitizer/delivery.h"
#include "client/preload/sanitizer/lock.h"
#include "client/preload/sanitizer/modules.h"
#include "client/preload/sanitizer/transcript.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/raw/process.h"
#include "lib/raw/run_link.h"

struct runtime runtimes[RUNTIMES_MAX];
static struct buffer written;
static bool is_gcc, is_open;

static void write_text(const char *text)
{
    buffer_add_text(&written, text);
}

static void keep_colours(char *text) /* NOLINT(readability-non-const-parameter): as the runtime's */
{
    (void)text;
}

bool runtime_is_gcc(struct runtime *runtime)
{
    (void)runtime;
    return is_gcc;
}

bool runtime_may_have_reader(const struct runtime *runtime)
{
    (void)runtime;
    return true;
}

enum caller caller_find(void)
{
    return is_gcc ? CALLER_PRINTS_STACK : CALLER_NONE;
}

struct known_module *modules_at(uintptr_t address)
{
    (void)address;
    return NULL;
}

void modules_find_all(void)
{
}

bool process_is_private(void)
{
    return false;
}

/* Each report ends before the next begins, and only ever grows. */
void delivery_begin(struct delivery *delivery)
{
    if (is_open)
        abort();
    is_open = true;
    *delivery = (struct delivery){.route = ROUTE_RUN, .serial = 1};
}

void delivery_send(struct delivery *delivery, struct runtime *runtime, const struct text *text,
                   size_t size, enum run_part_kind kind, bool is_shown)
{
    (void)runtime, (void)is_shown;
    if (!is_open || size > text->size || size < delivery->text_sent)
        abort();
    delivery->text_sent = size;
    is_open = kind != RUN_PART_LAST;
}

bool delivery_send_text(const struct delivery *delivery, const struct text *text)
{
    (void)delivery, (void)text;
    abort();
}

static void make_stderr_the_runs(void)
{
    struct stat status;
    char name[RUN_STREAM_NAME_SIZE];
    if (fstat(STDERR_FILENO, &status) < 0)
        abort();
    run_link_name_stream(&status, name);
    setenv(ENV_RUN_STDERR, name, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!getenv(ENV_RUN_STDERR))
        make_stderr_the_runs();
    AUTO_BUFFER struct buffer input = {0}, printed = {0};
    buffer_add(&input, data, size);
    /* A last report brings the transcript back to its start, whatever is left of the others. */
    static const char last[] = "\0\n==1==ERROR: AddressSanitizer: last\n==1==ABORTING\n";
    buffer_add(&input, last, sizeof last);
    is_gcc = size % 2;
    *runtimes = (struct runtime){
        .capture = CAPTURE_BEFORE_WRITE, .write = write_text, .remove_colours = keep_colours};
    options_parse(&runtimes->options, input.data);
    for (char *piece = input.data; (piece += strlen(piece) + 1) < input.data + input.size;) {
        buffer_add_text(&printed, piece);
        lock_take();
        transcript_write(runtimes, piece);
        lock_release();
    }
    if (is_open || strcmp(buffer_text(&printed), buffer_text(&written)) != 0)
        abort();

    static struct text raw;
    text_add(&raw, printed.data, printed.size);
    text_remove_placeholders(&raw);
    if (raw.size > printed.size || raw.size != strlen(raw.data))
        abort();
    text_drop(&raw, raw.size);
    buffer_deinit(&written);
    return 0;
}
