/* symctl triage */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "client/cli/common/command.h"
#include "client/cli/run/child.h"
#include "client/cli/run/run.h"
#include "client/cli/stored/bug.h"
#include "client/cli/stored/listing.h"
#include "client/cli/triage/pool.h"
#include "lib/base/cleanup.h"
#include "lib/base/cores.h"
#include "lib/base/escape.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

enum {
    DEFAULT_TIMEOUT_SECONDS = 10,
    /* The run's status if there were reports. With one it also says if any could not be checked. */
    FOUND_STATUS = 1,
};

struct triage {
    const char *folder;
    bool json;
    struct pool pool;
    struct grouping grouping;
    struct table reported; /* inputs, and pairs of an input and a signature */
};

static const char help[] =
    "Run a command on each file of a folder, store the reports, and give each bug its count "
    "and its smallest input. Then list the inputs that hung, failed without a report, or did "
    "not fail.\v@@ in an argument stands for the file's path. Without it, the file is standard "
    "input. FOLDER can be the output folder of AFL++.\n\nExamples:\n"
    "  symctl triage crashes -- ./fuzz_png @@\n"
    "  symctl triage --timeout 1m -j8 out -- ./parser";

/* An input counts once for each of its bugs, however many reports it gave. */
static int take_entry(void *context, const struct catalog_entry *entry)
{
    struct triage *triage = context;
    const char *input = entry->fields[CATALOG_INPUT];
    struct arena *arena = &triage->grouping.arena;
    const char *pair = arena_printf(arena, "%s\n%s", input, entry->fields[CATALOG_SIGNATURE]);
    if (table_add_text(&triage->reported, arena, pair))
        grouping_add(&triage->grouping, entry);
    table_add_text(&triage->reported, arena, input);
    return arena->failed ? -ENOMEM : 0;
}

enum outcome {
    OUTCOME_HUNG,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_REPORTED,
};

static const struct {
    const char *key, *heading;
} outcomes[OUTCOME_REPORTED] = {
    [OUTCOME_HUNG] = {"hung", "Hung"},
    [OUTCOME_FAILED] = {"failed", "Failed without a report"},
    [OUTCOME_PASSED] = {"passed", "Did not fail"},
};

static enum outcome outcome_of(const struct triage *triage, size_t input)
{
    const char *path = triage->pool.inputs.paths[input];
    const struct pool_result *result = &triage->pool.results[input];
    return result->has_hung                          ? OUTCOME_HUNG
           : table_get_text(&triage->reported, path) ? OUTCOME_REPORTED
           : result->wait_status                     ? OUTCOME_FAILED
                                                     : OUTCOME_PASSED;
}

static void add_cause(struct buffer *out, const struct pool_result *result)
{
    if (result->input_error)
        buffer_add_text(out, strerror(-result->input_error));
    else if (WIFSIGNALED(result->wait_status))
        buffer_add_text(out, strsignal(WTERMSIG(result->wait_status)));
    else
        buffer_printf(out, "exit status %d", WEXITSTATUS(result->wait_status));
}

static int print_inputs(const struct triage *triage, enum outcome outcome)
{
    int error = 0;
    for (size_t i = 0, printed = 0; i < triage->pool.inputs.count && error == 0; i++) {
        if (outcome_of(triage, i) != outcome)
            continue;
        const char *path = triage->pool.inputs.paths[i];
        AUTO_BUFFER struct buffer cause = {0}, line = {0};
        if (outcome == OUTCOME_FAILED)
            add_cause(&cause, &triage->pool.results[i]);
        if (triage->json) {
            error = json_print_line(json_pack("{so ss ss}", "input", json_text(path), "outcome",
                                              outcomes[outcome].key, "cause", buffer_text(&cause)));
            continue;
        }
        if (!printed++)
            printf("\n%s:\n", outcomes[outcome].heading);
        escape_text(&line, ESCAPE_LINE, path);
        printf(cause.size ? "  %s  (%s)\n" : "  %s%s\n", buffer_text(&line), buffer_text(&cause));
    }
    return error;
}

static int print_bug(struct group *group, bool json)
{
    /* Here `count` is of inputs, whether their reports were stored or only counted. */
    group->count = group->seen;
    if (json)
        return json_print_line(group_json(group));
    AUTO_BUFFER struct buffer line = {0};
    escape_text(&line, ESCAPE_LINE, group->signature);
    buffer_printf(&line, "  %6" PRIu64 "  ", group->count);
    group_add_headline(&line, group);
    if (*group->input) {
        escape_format(&line, "  on %s", group->input);
        buffer_printf(&line, " (%" PRIu64 " byte%s)", group->input_size, plural(group->input_size));
    }
    puts(buffer_text(&line));
    return line.failed ? -ENOMEM : 0;
}

static int sum_up(struct triage *triage, const char *run)
{
    AUTO_VIEW struct view view = {0};
    struct catalog_query query = {
        .range = CATALOG_OF_RUN, .text = run, .fields = CATALOG_FIELD(RUN)};
    int error = view_init(&view) ?: view_read(&view);
    if (error == 0)
        error = view_query(&view, &query, UINT64_MAX, take_entry, triage);
    if (error < 0 || (error = bugs_examine(&triage->grouping, &view.store, NULL)) < 0)
        return error;
    size_t counts[OUTCOME_REPORTED + 1] = {0};
    for (size_t i = 0; i < triage->pool.inputs.count; i++)
        counts[outcome_of(triage, i)]++;
    log_message(
        "%zu bug%s in run %s; of %zu inputs, %zu hung, %zu failed without a report, and %zu "
        "did not fail",
        triage->grouping.count, plural(triage->grouping.count), run, triage->pool.inputs.count,
        counts[OUTCOME_HUNG], counts[OUTCOME_FAILED], counts[OUTCOME_PASSED]);
    for (size_t i = 0; i < triage->grouping.count && error == 0; i++)
        error = print_bug(triage->grouping.groups[i], triage->json);
    for (enum outcome outcome = 0; outcome < OUTCOME_REPORTED && error == 0; outcome++)
        error = print_inputs(triage, outcome);
    return error < 0 ? log_error(error, "cannot list the bugs") : 0;
}

/* Returns the exit status. */
static int run_and_sum_up(struct triage *triage)
{
    struct run_options options = {
        .command = triage->pool.command,
        .linger_seconds = RUN_LINGER_SECONDS,
        .execute = pool_execute,
        .context = &triage->pool,
        .verdict = {.error_status = FOUND_STATUS, .quiet = true, .no_summary = true},
    };
    char run[RUN_ID_TEXT_SIZE];
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    int status = run_command(&options, run);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (status != 0 && status != W_EXITCODE(FOUND_STATUS, 0))
        return status < 0 ? EXIT_CANNOT_CHECK : child_end_alike(status);
    return sum_up(triage, run) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A bare number is of seconds. */
static void read_timeout(const struct option_row *option, const char *value)
{
    *option->seconds = value[strspn(value, "0123456789")]
                           ? command_line_seconds(option->name, value)
                           : command_line_number(option->name, value, 0, UINT32_MAX);
}

int command_triage(int argc, char **argv)
{
    struct triage triage = {
        .pool = {.jobs = cores_count(POOL_JOBS_MAX), .timeout_seconds = DEFAULT_TIMEOUT_SECONDS}};
    struct pool *pool = &triage.pool;
    const struct option_row rows[] = {
        {"jobs", 'j', "N", "run N inputs at once; by default one for each core",
         .number = &pool->jobs, .least = 1, .most = POOL_JOBS_MAX},
        {"timeout", 't', "DURATION",
         "after this long an input has hung; 10s by default, 0 for never", .read = read_timeout,
         .seconds = &pool->timeout_seconds},
        listing_format_option(&triage.json),
        {0}};
    struct command_line line = {"FOLDER -- COMMAND [ARGUMENT...]",
                                help,
                                rows,
                                .operands = {&triage.folder},
                                .rest = &pool->command,
                                .rest_is_command = true,
                                .missing = "name a folder of inputs, and after -- a command"};
    command_line_parse(&line, argc, argv);
    int status = EXIT_FAILURE;
    if (inputs_find(&pool->inputs, triage.folder) == 0) {
        size_t size = (pool->inputs.count + 1) * sizeof *pool->results;
        pool->results = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (pool->results == MAP_FAILED)
            log_error(negative_errno(), "cannot keep the results");
        else
            status = run_and_sum_up(&triage);
    }
    table_deinit(&triage.reported);
    grouping_deinit(&triage.grouping);
    arena_deinit(&pool->inputs.arena);
    return status;
}
