#include "client/preload/sanitizer/delivery.h"

#include "client/preload/common/abort_message.h"
#include "client/preload/sanitizer/ask.h"
#include "client/preload/sanitizer/lock.h"
#include "client/shim/deliver.h"
#include "lib/raw/phrase.h"
#include "lib/raw/process.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"

enum {
    MODULES_SIZE = 1024 * 1024, /* only the pages in use take memory */
    RECORDS_SIZE = MODULES_SIZE + 8 * WIRE_STRING_MAX,
    ABORT_MESSAGE_SIZE = 2048,
};

static uint8_t *records;

/* In a fuzzer, the last file that it has opened for writing since its last report; else NULL. */
static char *last_created;

/* A fuzzer's last report, which the run holds back for a moment. */
static struct {
    long thread; /* 0 if there is none */
    uint8_t id[WIRE_ID_SIZE];
    unsigned flags;
    bool by_mailbox;
} held;

void delivery_begin(struct delivery *delivery)
{
    static uint32_t last_serial;
    *delivery = (struct delivery){.route = run_link_exists() ? ROUTE_RUN : ROUTE_DAEMON,
                                  .serial = ++last_serial};
    transport_make_id(delivery->id);
    bool is_private = process_is_private();
    if (is_private || (!records && !(records = system_map(RECORDS_SIZE)))) {
        run_link_tell_uncaptured(is_private ? RUN_UNCAPTURED_PRIVATE : RUN_UNCAPTURED_NO_MEMORY,
                                 NULL, -1);
        delivery->route = ROUTE_DONE;
    }
}

static void put_abort_message(struct wire_writer *writer)
{
    char memory[ABORT_MESSAGE_SIZE];
    struct phrase text = phrase_over(memory, sizeof memory);
    abort_message_add(&text);
    while (text.size && memory[text.size - 1] == '\n')
        memory[--text.size] = '\0';
    if (text.size)
        wire_put_pair(writer, WIRE_NOTE, "message", memory);
}

/* What the daemon must know to print the frames as this runtime would. The function came to gcc's
 * runtimes in the release that changed their SUMMARY. */
static void put_notes(struct wire_writer *writer, struct runtime *runtime)
{
    if (*runtime->options.strip_path_prefix)
        wire_put_pair(writer, WIRE_NOTE, "strip_path_prefix", runtime->options.strip_path_prefix);
    wire_put_pair(writer, WIRE_NOTE, RUNTIME_NOTE,
                  !runtime_is_gcc(runtime)                                       ? RUNTIME_CLANG
                  : dynamic_find(&runtime->dynamic, "__sanitizer_get_dtls_size") ? RUNTIME_NEWER_GCC
                                                                                 : RUNTIME_GCC);
    put_abort_message(writer);
}

void delivery_start(void)
{
    static bool has_started;
    struct loaded_module program;
    if (has_started || !module_find(startup_value(STARTUP_ENTRY), &program))
        return;
    has_started = true;
    struct dynamic dynamic;
    dynamic_init(&dynamic, program.link_map);
    /* A runtime's own definition is weak, and libFuzzer's takes its place. */
    const ElfW(Sym) *symbol = dynamic_find(&dynamic, "__sanitizer_cov_8bit_counters_init");
    if (symbol && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL)
        last_created = system_map(PATH_MAX);
}

/* The fields follow in another piece of the message. */
static void put_log_header(struct wire_writer *writer, size_t size)
{
    wire_put_integer(writer, WIRE_LOG, 2);
    wire_put_integer(writer, size, 4);
}

static int send_to_run(struct wire_writer *writer, struct bytes log, const int *fds,
                       size_t fd_count, bool by_mailbox)
{
    put_log_header(writer, log.size);
    struct bytes pieces[] = {{writer->data, writer->size}, log};
    writer->size += log.size;
    wire_end_message(&(struct wire_writer){writer->data, SIZE_MAX, writer->size});
    return run_link_send(&(struct outgoing){pieces, 2, fds, fd_count}, by_mailbox);
}

/* Each module's file goes along, since it may be deleted or rebuilt before the daemon reads it. */
static size_t put_new_modules(struct delivery *delivery, struct wire_writer *writer,
                              int fds[WIRE_DESCRIPTORS_MAX])
{
    size_t fd_count = 0;
    for (struct known_module *module = NULL;
         writer->size < MODULES_SIZE && (module = modules_next(module));) {
        if (module->sent_in == delivery->serial)
            continue;
        module->sent_in = delivery->serial;
        bool passes_file = delivery->route == ROUTE_RUN && fd_count < WIRE_DESCRIPTORS_MAX &&
                           (fd_count || !run_link_is_confined());
        int fd = passes_file ? modules_open(module) : -1;
        wire_put_module(writer, &module->loaded.wire);
        if (fd >= 0) {
            fds[fd_count++] = fd;
            size_t mark = wire_begin_record(writer, WIRE_DESCRIPTORS);
            wire_put_integer(writer, delivery->modules_sent, 2);
            wire_end_record(writer, mark);
        }
        delivery->modules_sent++;
    }
    /* The socket needs a descriptor more than the last module does. */
    int spare = fd_count ? (int)SYSTEM_CALL(fcntl, *fds, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : 0;
    if (fd_count)
        system_close(spare < 0 ? fds[--fd_count] : spare);
    return fd_count;
}

static int send_part(struct delivery *delivery, struct runtime *runtime, struct bytes log,
                     enum run_part_kind kind, bool is_shown)
{
    struct wire_writer writer = {records, RECORDS_SIZE, 0};
    wire_put_header(&writer, WIRE_SUBMIT, delivery->id);
    unsigned flags =
        (is_shown ? RUN_PART_SHOWN : 0) | (delivery_watches_files() ? RUN_PART_FUZZER : 0);
    bool is_held = flags & RUN_PART_FUZZER && kind != RUN_PART_OPEN;
    run_link_put_part(&writer, is_held ? RUN_PART_WHOLE : kind,
                      flags | (delivery->parts ? 0 : RUN_PART_FIRST));
    if (!delivery->parts++) {
        put_notes(&writer, runtime);
        if (last_created && *last_created) {
            wire_put_input(&writer, last_created, WIRE_NO_SIZE);
            *last_created = '\0';
        }
        process_put_record(&writer, (uint32_t)lock_process());
    }
    if (delivery->is_truncated)
        wire_end_record(&writer, wire_begin_record(&writer, WIRE_TRUNCATED));
    int fds[WIRE_DESCRIPTORS_MAX];
    size_t fd_count = put_new_modules(delivery, &writer, fds);
    int result = send_to_run(&writer, log, fds, fd_count, delivery->route == ROUTE_MAILBOX);
    while (fd_count)
        system_close(fds[--fd_count]);
    held.thread = is_held && result >= 0 ? lock_thread() : 0;
    __builtin_memcpy(held.id, delivery->id, WIRE_ID_SIZE);
    held.flags = flags;
    held.by_mailbox = result == RUN_LINK_POSTED;
    return result;
}

static void submit(struct delivery *delivery, struct runtime *runtime, struct bytes log,
                   bool is_shown)
{
    if (is_shown)
        __builtin_memset(delivery->id + WIRE_ID_SIZE - RUN_SHOWN_MARK_SIZE, 0, RUN_SHOWN_MARK_SIZE);
    struct wire_writer writer = {records, RECORDS_SIZE, 0};
    wire_put_header(&writer, WIRE_SUBMIT, delivery->id);
    for (struct known_module *module = NULL;
         writer.size < MODULES_SIZE && (module = modules_next(module));)
        wire_put_module(&writer, &module->loaded.wire);
    put_notes(&writer, runtime);
    if (delivery->is_truncated)
        wire_end_record(&writer, wire_begin_record(&writer, WIRE_TRUNCATED));
    process_put_record(&writer, (uint32_t)lock_process());
    put_log_header(&writer, log.size);
    deliver_message(&writer, log, ask_daemon_has_failed() ? 0 : settings_deadline_ms());
}

void delivery_send(struct delivery *delivery, struct runtime *runtime, const struct text *text,
                   size_t size, enum run_part_kind kind, bool is_shown)
{
    const uint8_t *start = (const uint8_t *)text->data;
    if (delivery->route <= ROUTE_MAILBOX) {
        struct bytes news = {start + delivery->text_sent, size - delivery->text_sent};
        int result = send_part(delivery, runtime, news, kind, is_shown);
        delivery->route = result < 0                  ? ROUTE_DAEMON
                          : result == RUN_LINK_POSTED ? ROUTE_MAILBOX
                                                      : ROUTE_RUN;
    }
    delivery->text_sent = size;
    if (delivery->route == ROUTE_DAEMON && kind != RUN_PART_OPEN) {
        submit(delivery, runtime, (struct bytes){start, size}, is_shown);
        delivery->route = ROUTE_DONE;
    }
}

bool delivery_watches_files(void)
{
    return last_created && run_link_exists() && !settings_get(SETTING_INPUT);
}

void delivery_note_file(const char *path)
{
    if (held.thread != lock_thread()) {
        struct phrase copy = phrase_over(last_created, PATH_MAX);
        phrase_add(&copy, path);
        return;
    }
    held.thread = 0;
    struct wire_writer writer = {records, RECORDS_SIZE, 0};
    wire_put_header(&writer, WIRE_SUBMIT, held.id);
    run_link_put_part(&writer, RUN_PART_WHOLE, held.flags);
    wire_put_input(&writer, path, WIRE_NO_SIZE);
    send_to_run(&writer, (struct bytes){0}, NULL, 0, held.by_mailbox);
}

bool delivery_send_text(const struct delivery *delivery, const struct text *text)
{
    if (delivery->route != ROUTE_RUN || !delivery->parts)
        return false;
    struct wire_writer writer = {records, RECORDS_SIZE, 0};
    wire_put_header(&writer, WIRE_SUBMIT, delivery->id);
    run_link_put_part(&writer, RUN_PART_TEXT, 0);
    struct bytes log = {(const uint8_t *)text->data, text->size};
    return send_to_run(&writer, log, NULL, 0, false) >= 0;
}
