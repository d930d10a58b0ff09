/* symctl baseline */
#include <sys/stat.h>

#include "client/cli/common/command.h"
#include "client/cli/stored/chosen_runs.h"
#include "client/cli/stored/review.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

static const char help[] =
    "Bring a baseline up to date from the store, in place. Lines with an older signature of a "
    "stored bug get its present one. Comments and the order of lines stay.\vA bug is fixed if no "
    "chosen run and no chosen report has it, so --drop-fixed needs a run of all the "
    "tests.\n\n" SELECTION_TIME_HELP "\n\nExamples:\n"
    "  symctl baseline known-bugs.txt --add\n"
    "  symctl baseline known-bugs.txt --drop-fixed --run last";

struct rewrite {
    bool adds, drops_fixed;
    struct review *review;
    struct buffer out;
    struct table written; /* signatures that lines have been given */
    const char *line_ending;
    bool is_json; /* the last line with a signature was */
    size_t upgraded, added, dropped, left_old;
};

static const struct group *find_seen(const struct rewrite *rewrite, const char *signature)
{
    return chosen_runs_find_bug(&rewrite->review->runs, &rewrite->review->bugs, signature);
}

static bool is_fixed(const struct rewrite *rewrite, const char *signature)
{
    return rewrite->drops_fixed && !find_seen(rewrite, signature);
}

/* Whether the signature still needs a line. From then on it does not. */
static bool claim_line(struct rewrite *rewrite, const char *signature)
{
    struct baseline *baseline = &rewrite->review->baseline;
    bool is_new = !table_get_text(&baseline->bugs, signature) &&
                  table_add_text(&rewrite->written, &baseline->arena, signature);
    rewrite->out.failed |= baseline->arena.failed;
    return is_new;
}

/* A row has nothing that changes from run to run, such as a count or a time. */
static void add_row(struct rewrite *rewrite, const char *signature)
{
    struct buffer *out = &rewrite->out;
    const struct group *group = find_seen(rewrite, signature);
    AUTO_BUFFER struct buffer headline = {0};
    if (group)
        group_add_headline(&headline, group);
    if (out->size && !span_ends(buffer_span(out), "\n"))
        buffer_add_text(out, rewrite->line_ending);
    if (rewrite->is_json) {
        const char *allocations = group ? group_allocations(group) : NULL;
        AUTO_JSON json_t *row = json_pack("{ss ss ss*}", "signature", signature, "bug",
                                          buffer_text(&headline), "allocations", allocations);
        json_add_dumped(out, row, JSON_COMPACT);
    } else {
        buffer_printf(out, "%s%s%s", signature, group ? "  " : "", buffer_text(&headline));
        if (group)
            group_add_allocations(out, group);
    }
    buffer_add_text(out, rewrite->line_ending);
}

/* Appends the line with another signature. False if it spells its own in a way
 * that cannot be found, as JSON allows. */
static bool add_with_signature(struct buffer *out, struct span line, const char *old,
                               const char *new)
{
    size_t size = strlen(old);
    for (const char *at = line.at; (size_t)(line.end - at) >= size; at++) {
        if (strncasecmp(at, old, size) == 0) {
            buffer_add_span(out, span_between(line.at, at));
            buffer_add_text(out, new);
            buffer_add_span(out, span_between(at + size, line.end));
            return true;
        }
    }
    return false;
}

/* Appends the line with a successor's signature, and returns whether that is all it needs. A leak
 * whose lines list no allocations gains them: in text before any comment, and in JSON as a row. */
static bool add_upgraded(struct rewrite *rewrite, const struct baseline_bug *bug, struct span text,
                         const char *signature)
{
    const struct group *group = find_seen(rewrite, signature);
    bool gains_list = !bug->lists_allocations && group && group_allocations(group);
    AUTO_BUFFER struct buffer start = {0};
    buffer_add_text(&start, signature);
    if (gains_list && !rewrite->is_json)
        group_add_allocations(&start, group);
    bool is_added = add_with_signature(&rewrite->out, text, bug->signature, buffer_text(&start));
    rewrite->out.failed |= start.failed;
    return is_added && !(gains_list && rewrite->is_json);
}

/* One line can become several, and several one. The comment of a line that is no longer needed
 * stays, as a line of its own. */
static void upgrade_line(struct rewrite *rewrite, const struct baseline_line *line,
                         struct span text)
{
    const struct baseline_bug *bug = line->bug;
    bool is_used = false, is_open = false;
    for (size_t i = 0; i < bug->successor_count; i++) {
        const char *signature = bug->successors[i];
        if (is_fixed(rewrite, signature))
            continue;
        is_open = true;
        /* A leak can have several lines, and needs the allocations of each. */
        if (!claim_line(rewrite, signature) && (is_used || !line->lists_allocations))
            continue;
        if (is_used || !add_upgraded(rewrite, bug, text, signature))
            add_row(rewrite, signature);
        is_used = true;
    }
    const char *comment = rewrite->is_json ? NULL : span_find_char(text, '#');
    if (is_open && !is_used && comment)
        buffer_add_span(&rewrite->out, span_between(comment, text.end));
    rewrite->upgraded += is_open;
    rewrite->dropped += !is_open;
}

static void rewrite_lines(struct rewrite *rewrite)
{
    const struct baseline *baseline = &rewrite->review->baseline;
    const struct grouping *bugs = &rewrite->review->bugs;
    rewrite->line_ending = span_find(buffer_span(&baseline->text), "\r\n") ? "\r\n" : "\n";
    for (const struct baseline_line *line = baseline->lines; line; line = line->next) {
        struct span text = line->text;
        if (span_skip(&text, BYTE_ORDER_MARK))
            buffer_add_text(&rewrite->out, BYTE_ORDER_MARK);
        if (line->bug)
            rewrite->is_json = span_starts(span_trim(text), "{");
        if (!line->bug) {
            buffer_add_span(&rewrite->out, text);
        } else if (line->bug->successor_count) {
            upgrade_line(rewrite, line, text);
        } else if (is_fixed(rewrite, line->bug->signature)) {
            rewrite->dropped++;
        } else {
            buffer_add_span(&rewrite->out, text);
            rewrite->left_old += text_starts(line->bug->signature, SIGNATURE_V1);
        }
    }
    for (size_t i = 0; rewrite->adds && i < bugs->count; i++) {
        if (!baseline_knows(baseline, bugs->groups[i])) {
            add_row(rewrite, bugs->groups[i]->signature);
            rewrite->added++;
        }
    }
}

/* The file gets the mode of the one that it replaces, and its owner if we may give it away. */
static int fill_file(int fd, const char *path, const struct buffer *text)
{
    mode_t mask = umask(0);
    umask(mask);
    struct stat old = {.st_mode = DEFFILEMODE & ~mask};
    if (stat(path, &old) == 0 && fchown(fd, old.st_uid, old.st_gid) < 0 && errno != EPERM &&
        errno != EINVAL)
        return negative_errno();
    int error = file_write_all(fd, text->data, text->size);
    if (error < 0)
        return error;
    return fchmod(fd, old.st_mode & ALLPERMS) < 0 || fsync(fd) < 0 ? negative_errno() : 0;
}

/* A reader sees the old file or the new one, even after a power cut. A symbolic link stays. */
static int replace_file(const char *name, const struct buffer *text)
{
    AUTO_FREE char *target = realpath(name, NULL);
    const char *path = target ? target : name;
    AUTO_BUFFER struct buffer draft = {0};
    buffer_printf(&draft, "%.*s.symctl-XXXXXX", (int)(file_base_name(path) - path), path);
    if (!*buffer_text(&draft) || text->failed)
        return log_error(-ENOMEM, "cannot write %s", name);
    AUTO_CLOSE int fd = mkostemp(draft.data, O_CLOEXEC);
    if (fd < 0)
        return log_error(negative_errno(), "cannot make a file beside %s", name);
    int error = fill_file(fd, path, text);
    if (error == 0 && rename(draft.data, path) < 0)
        error = negative_errno();
    if (error == 0)
        return 0;
    unlink(draft.data);
    return log_error(error, "cannot write %s, which stays as it was", name);
}

/* With --add, a file that is not there yet counts as empty. */
static int load(struct baseline *baseline, const char *path, bool adds, bool *exists)
{
    struct stat status;
    *exists = stat(path, &status) == 0;
    if (!*exists && errno == ENOENT && adds)
        return 0;
    if (*exists && !S_ISREG(status.st_mode))
        return log_failure(-EINVAL, "%s is not a regular file, so it cannot be rewritten", path);
    return baseline_load(baseline, path);
}

/* Why a bug that was not seen may still be there, or NULL. */
static const char *find_doubt(const struct review *review)
{
    const struct chosen_runs *runs = &review->runs;
    if (review_lacks_reports(review))
        return "some reports cannot be read";
    if (!chosen_runs_are_whole(runs))
        return "a run was blind or did not finish; see `symctl runs`, and choose another with "
               "--run";
    return runs->count || review->bugs.count ? NULL
                                             : "there is no run to go by; run the tests first";
}

int command_baseline(int argc, char **argv)
{
    AUTO_REVIEW struct review review = {0};
    struct rewrite rewrite = {.review = &review};
    struct selection selection = {0};
    const char *path = NULL;
    bool exists;
    const struct option_row rows[] = {
        {"add", 0, NULL, "accept the bugs that FILE does not have", .given = &rewrite.adds},
        {"drop-fixed", 0, NULL, "remove those that were not seen", .given = &rewrite.drops_fixed},
        {0}};
    struct command_line line = {"FILE", help, rows, .operands = {&path},
                                .missing = "name the baseline's file"};
    selection_parse_runs(&selection, line, argc, argv);
    if (load(&review.baseline, path, rewrite.adds, &exists) < 0 ||
        review_read(&review, &selection, true) < 0)
        return EXIT_FAILURE;
    const char *doubt = find_doubt(&review);
    if (rewrite.drops_fixed && doubt)
        return log_failure(EXIT_FAILURE, "%s stays as it is, since nothing can be called fixed: %s",
                           path, doubt);

    chosen_runs_list_pruned(&review.runs, &review.bugs);
    rewrite.out.failed = review.bugs.arena.failed;
    rewrite_lines(&rewrite);
    bool is_same =
        exists && span_equal(buffer_span(&rewrite.out), buffer_span(&review.baseline.text));
    int error = is_same && !rewrite.out.failed ? 0 : replace_file(path, &rewrite.out);
    buffer_deinit(&rewrite.out);
    table_deinit(&rewrite.written);
    if (error < 0)
        return EXIT_FAILURE;
    log_message("%s: %zu upgraded, %zu added, %zu dropped", path, rewrite.upgraded, rewrite.added,
                rewrite.dropped);
    if (rewrite.left_old)
        log_message("%zu " SIGNATURE_V1 " signature%s stayed, for want of a new report: run the "
                    "tests and then this command, with --drop-fixed for bugs that are gone",
                    rewrite.left_old, plural(rewrite.left_old));
    return EXIT_SUCCESS;
}
