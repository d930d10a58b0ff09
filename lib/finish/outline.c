#include "lib/finish/outline.h"

#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/finish/tokens.h"

enum {
    TOKENS_MAX = 4096, /* of one statement; later ones do not count */
    FIRST_CAPACITY = 64,
    LOOPS_MAX = 64, /* the depth of braces to which loops are known */
    PARAMETERS_MAX = 32,
    CONDITIONALS_MAX = 64,  /* nested #ifs that are followed */
    SHORT_FUNCTION_MAX = 8, /* statements, with its head and its closing braces */
};

struct outline_entry {
    struct statement statement; /* without its counts until it is first found */
    uint32_t line, column, last_line;
    uint32_t name_line; /* of the function's name, if this is its head; otherwise 0 */
    uint32_t returned;  /* the variable that a `return` gives, or 0 */
    bool releases;      /* it calls a function that is named like a destructor */
    bool jumps;
    size_t left_from; /* the first entry of the block that it jumps out of; 0 for the function */
};

struct function {
    uint64_t name;
    uint32_t name_line;
    size_t first; /* its head, among the entries */
    size_t depth; /* of the braces inside it; 0 outside any function */
    uint32_t parameters[PARAMETERS_MAX];
    size_t parameter_count;
    bool may_return_pointer, returns_untyped, has_branches;
};

struct reader {
    struct outline *outline;
    struct token *tokens; /* of the statement at hand */
    size_t count;
    uint32_t last_line;
    size_t parentheses, depth;
    size_t depth_at_if[CONDITIONALS_MAX], conditionals;
    size_t loop_at[LOOPS_MAX]; /* for each depth, the first entry of the innermost loop or switch */
    bool starts_loop;          /* the next block is one */
    struct function function;
    uint64_t condition, previous; /* the texts of the last head of a branch, and the last entry */
    struct buffer text, shape;
};

static void add_entry(struct outline *outline, const struct outline_entry *entry)
{
    if (outline->count == outline->capacity) {
        size_t capacity = outline->capacity ? 2 * outline->capacity : FIRST_CAPACITY;
        struct outline_entry *entries = reallocarray(outline->entries, capacity, sizeof *entries);
        if (!entries) {
            outline->failed = true;
            return;
        }
        outline->entries = entries;
        outline->capacity = capacity;
    }
    outline->entries[outline->count++] = *entry;
}

/* Whether token `i` is one of the words, each of which has a space before and after it. An `i`
 * before the first token has wrapped around, and is past the last. */
static bool is(const struct reader *reader, size_t i, const char *words)
{
    if (i >= reader->count || reader->tokens[i].kind == TOKEN_LITERAL)
        return false;
    struct span text = reader->tokens[i].text;
    for (const char *at = words + 1; *at; at = strchr(at, ' ') + 1)
        if (*at == *text.at && strncmp(at, text.at, span_size(text)) == 0 &&
            at[span_size(text)] == ' ')
            return true;
    return false;
}

static bool is_name(const struct reader *reader, size_t i)
{
    return i < reader->count && reader->tokens[i].kind == TOKEN_NAME;
}

static bool is_macro(struct span name)
{
    for (; name.at != name.end; name.at++)
        if (*name.at >= 'a' && *name.at <= 'z')
            return false;
    return true;
}

static uint64_t hash_token(const struct reader *reader, size_t i)
{
    return hash_bytes(reader->tokens[i].text.at, span_size(reader->tokens[i].text));
}

uint32_t outline_variable(struct span name)
{
    return (uint32_t)hash_bytes(name.at, span_size(name)) | 1;
}

static uint32_t variable_at(const struct reader *reader, size_t i)
{
    bool is_variable =
        is_name(reader, i) && !is(reader, i - 1, " . -> ") && !is(reader, i + 1, " ( ");
    return is_variable ? outline_variable(reader->tokens[i].text) : 0;
}

static bool is_among(const uint32_t *variables, size_t count, uint32_t variable)
{
    for (size_t i = 0; variable && i < count; i++)
        if (variables[i] == variable)
            return true;
    return false;
}

bool statement_names(const struct statement *statement, uint32_t variable)
{
    return is_among(statement->names, STATEMENT_NAMES_MAX, variable);
}

static bool is_parameter(const struct reader *reader, uint32_t variable)
{
    return is_among(reader->function.parameters, reader->function.parameter_count, variable);
}

/* Goes back from the = at `mark`, over members and indexes, to the variable. */
static void read_assignment(const struct reader *reader, size_t mark, struct statement *statement)
{
    size_t i = mark - 1;
    for (size_t brackets = 0; i < mark; i--) {
        brackets += is(reader, i, " ] ");
        if (!brackets && !is(reader, i, " . -> ) ") && !is(reader, i - 1, " . -> "))
            break;
        brackets -= brackets && is(reader, i, " [ ");
    }
    bool is_pointed_to = is(reader, i - 1, " * ") && (i == 1 || is(reader, i - 2, " ( "));
    statement->variable = variable_at(reader, i);
    statement->is_assignment = i == mark - 1 && !is_pointed_to;
    statement->fills_parameter =
        !statement->is_assignment && is_parameter(reader, statement->variable);
}

static bool is_destructor(struct span name)
{
    static const char *const words[] = {"free",  "delete", "destroy", "release", "clean",
                                        "close", "deinit", "dispose", "fini"};
    for (; name.at != name.end; name.at++)
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if ((*name.at | 0x20) == *words[i] && span_size(name) >= strlen(words[i]) &&
                strncasecmp(name.at, words[i], strlen(words[i])) == 0)
                return true;
    return false;
}

static void read_variables(const struct reader *reader, struct outline_entry *entry)
{
    struct statement *statement = &entry->statement;
    statement->is_return = is(reader, 0, " return ");
    statement->is_macro = is_name(reader, 0) && is_macro(reader->tokens->text);
    for (size_t i = statement->is_return, named = 0; i < reader->count; i++) {
        uint32_t variable = variable_at(reader, i);
        if (variable && named < STATEMENT_NAMES_MAX && !statement_names(statement, variable))
            statement->names[named++] = variable;
        statement->names_parameter |= is_parameter(reader, variable);
        entry->releases |= is(reader, i + 1, " ( ") && is_destructor(reader->tokens[i].text);
        bool is_type = is(reader, i + 1, " * > ") || is_name(reader, i + 1);
        if (statement->is_return && !entry->returned && !is_type &&
            !is(reader, i + 1, " . -> [ < :: "))
            entry->returned = variable;
        if (!statement->variable && is(reader, i, " = "))
            read_assignment(reader, i, statement);
    }
}

/* A bare abort() is known by its condition, and a closing brace, where destructors run, by what
 * precedes it. */
static void hash_statement(struct reader *reader, struct statement *statement)
{
    buffer_clear(&reader->text);
    buffer_clear(&reader->shape);
    if (is(reader, 0, " abort __builtin_trap ") || is(reader, 2, " abort "))
        buffer_add_hex(&reader->text, reader->condition);
    if (is(reader, 0, " } "))
        buffer_add_hex(&reader->text, reader->previous);
    for (size_t i = 0; i < reader->count; i++) {
        buffer_add_span(&reader->text, reader->tokens[i].text);
        if (!is_name(reader, i) || !is(reader, i + 1, " ( "))
            buffer_add_span(&reader->shape, reader->tokens[i].text);
    }
    statement->text = hash_bytes(reader->text.data, reader->text.size);
    statement->shape = hash_bytes(reader->shape.data, reader->shape.size);
    if (!is(reader, 0, " } "))
        reader->previous = statement->text;
    reader->outline->failed |= reader->text.failed || reader->shape.failed;
}

static void end_statement(struct reader *reader)
{
    if (reader->count) {
        struct outline_entry entry = {.statement.function = reader->function.name,
                                      .line = reader->tokens->line,
                                      .column = reader->tokens->column,
                                      .last_line = reader->last_line};
        if (reader->outline->count == reader->function.first)
            entry.name_line = reader->function.name_line;
        entry.statement.is_head = entry.name_line;
        hash_statement(reader, &entry.statement);
        read_variables(reader, &entry);
        entry.jumps = is(reader, 0, " return goto break continue throw ");
        if (is(reader, 0, " break continue ") && reader->depth < LOOPS_MAX)
            entry.left_from = reader->loop_at[reader->depth];
        reader->starts_loop = is(reader, 0, " for while switch ");
        add_entry(reader->outline, &entry);
    }
    reader->count = reader->parentheses = 0;
}

/* The parenthesis that opens the parameters, if the statement is the head of a function, or 0. It
 * is the last, since a macro with arguments can come before the name. */
static size_t find_parameters(const struct reader *reader)
{
    size_t found = 0;
    for (size_t i = 1, depth = 0; i < reader->count; i++) {
        if (!depth && found && is(reader, i, " : -> "))
            break;
        if (is(reader, i, " ( ") && !depth++ &&
            !is(reader, i - 1, " __attribute__ alignas noexcept throw requires "))
            found = i;
        depth -= depth && is(reader, i, " ) ");
    }
    return found;
}

/* A function that a macro such as TEST(Table, Drop) defines is named by its whole head. */
static void start_function(struct reader *reader, size_t opening)
{
    struct statement head;
    hash_statement(reader, &head);
    bool has_name = !is_macro(reader->tokens[opening - 1].text), has_star = false, is_plain = false;
    struct function *function = &reader->function;
    *function = (struct function){.name = has_name ? hash_token(reader, opening - 1) : head.text,
                                  .name_line = reader->tokens[opening - 1].line,
                                  .first = reader->outline->count,
                                  .depth = reader->depth + 1};
    for (size_t i = 0; i + 1 < opening; i++) {
        has_star |= is(reader, i, " * ");
        is_plain |= is(reader, i, " void bool char short int long unsigned size_t float double ");
        function->returns_untyped |= is(reader, i, " void ") && is(reader, i + 1, " * ");
    }
    function->may_return_pointer = has_star || !is_plain;
    for (size_t i = opening + 2; i < reader->count && function->parameter_count < PARAMETERS_MAX;
         i++)
        if (is_name(reader, i) && is(reader, i + 1, " , ) [ = "))
            function->parameters[function->parameter_count++] = variable_at(reader, i);
}

/* A statement's variable is released if a destructor follows, and no jump in between leaves a block
 * that holds the statement. */
static void find_released(struct reader *reader)
{
    struct {
        uint32_t variable;
        size_t before; /* the statements from this one on can jump past its destructor */
    } released[PARAMETERS_MAX];
    size_t count = 0;
    for (size_t i = reader->outline->count; i > reader->function.first; i--) {
        struct outline_entry *entry = &reader->outline->entries[i - 1];
        uint32_t variable = *entry->statement.names;
        for (size_t j = 0; j < count; j++) {
            entry->statement.is_released |=
                released[j].variable == variable && i <= released[j].before;
            if (entry->jumps && entry->left_from < released[j].before)
                released[j].before = entry->left_from;
        }
        if (entry->releases && variable && count < COUNT_OF(released)) {
            released[count].variable = variable;
            released[count++].before = i;
        }
    }
}

/* Goes from the end, so that it knows what is returned after each statement. */
static void end_function(struct reader *reader)
{
    const struct function *function = &reader->function;
    uint32_t returned[PARAMETERS_MAX];
    size_t count = reader->outline->count, returned_count = 0;
    for (size_t i = count; i > function->first; i--) {
        struct outline_entry *entry = &reader->outline->entries[i - 1];
        struct statement *statement = &entry->statement;
        if (entry->returned && returned_count < COUNT_OF(returned) &&
            !is_among(returned, returned_count, entry->returned))
            returned[returned_count++] = entry->returned;
        bool is_kept =
            statement->is_assignment && is_among(returned, returned_count, statement->variable);
        statement->is_returned = function->may_return_pointer && (statement->is_return || is_kept);
        statement->returns_untyped = function->returns_untyped;
        statement->has_parameters = function->parameter_count;
        statement->has_branches = function->has_branches;
        statement->is_short = count - function->first <= SHORT_FUNCTION_MAX;
    }
    find_released(reader);
    reader->function = (struct function){0};
}

static void keep(struct reader *reader, const struct token *token)
{
    if (reader->count < TOKENS_MAX)
        reader->tokens[reader->count++] = *token;
    reader->last_line = token->line;
}

static void open_block(struct reader *reader)
{
    size_t opening = reader->function.depth ? 0 : find_parameters(reader);
    if (opening)
        start_function(reader, opening);
    reader->function.has_branches |= is(reader, 0, " catch ");
    end_statement(reader);
    if (++reader->depth < LOOPS_MAX)
        reader->loop_at[reader->depth] =
            reader->starts_loop ? reader->outline->count : reader->loop_at[reader->depth - 1];
    reader->starts_loop = false;
}

static void close_block(struct reader *reader, const struct token *brace)
{
    end_statement(reader);
    keep(reader, brace);
    end_statement(reader);
    if (reader->function.depth && reader->depth <= reader->function.depth)
        end_function(reader);
    reader->depth -= reader->depth > 0;
}

/* Both arms of an #if may open the same block. */
static void take_directive(struct reader *reader, struct span word)
{
    size_t innermost = reader->conditionals - 1;
    if (span_starts(word, "if")) {
        if (reader->conditionals < CONDITIONALS_MAX)
            reader->depth_at_if[reader->conditionals] = reader->depth;
        reader->conditionals++;
    } else if (span_starts(word, "el") && innermost < CONDITIONALS_MAX) {
        reader->depth = reader->depth_at_if[innermost];
    } else if (span_is(word, "endif") && reader->conditionals) {
        reader->conditionals--;
    }
}

/* Labels, `else` and `do` are no part of the statement after them. */
static void take_token(struct reader *reader, const struct token *token)
{
    int mark = token->kind == TOKEN_MARK && span_size(token->text) == 1 ? *token->text.at : 0;
    if (mark == '{') {
        open_block(reader);
    } else if (mark == '}') {
        close_block(reader, token);
    } else if (mark == ';' && !(reader->parentheses && is(reader, 0, " if for switch "))) {
        end_statement(reader);
    } else if (mark == ':' && (reader->count == 1 || is(reader, 0, " case "))) {
        reader->count = 0;
    } else {
        keep(reader, token);
        reader->parentheses += mark == '(';
        if (reader->count == 1 && is(reader, 0, " else do "))
            reader->count = 0;
        reader->parentheses -= mark == ')' && reader->parentheses;
        if (mark == ')' && !reader->parentheses && is(reader, 0, " if for while switch ")) {
            end_statement(reader);
            reader->condition = reader->previous;
            reader->function.has_branches = true;
        }
    }
}

int outline_read(struct outline *outline, struct span text, bool by_lines)
{
    AUTO_FREE struct token *memory = malloc(TOKENS_MAX * sizeof *memory);
    if (!memory)
        return -ENOMEM;
    struct reader reader = {.outline = outline, .tokens = memory};
    struct tokens tokens = tokens_start(text);
    for (struct token token;
         outline->count <= OUTLINE_STATEMENTS_MAX && tokens_next(&tokens, &token);) {
        if (by_lines && token.line != reader.last_line)
            end_statement(&reader);
        if (token.kind == TOKEN_DIRECTIVE)
            take_directive(&reader, token.text);
        else if (by_lines)
            keep(&reader, &token);
        else
            take_token(&reader, &token);
    }
    end_statement(&reader);
    buffer_deinit(&reader.text);
    buffer_deinit(&reader.shape);
    if (outline->failed)
        return -ENOMEM;
    return outline->count > OUTLINE_STATEMENTS_MAX ? -E2BIG : 0;
}

void outline_deinit(struct outline *outline)
{
    free(outline->entries);
    *outline = (struct outline){0};
}

size_t outline_size(const struct outline *outline)
{
    return outline->capacity * sizeof *outline->entries;
}

static void count_copies(const struct outline *outline, struct statement *statement)
{
    statement->is_unique = true;
    for (size_t i = 0; i < outline->count; i++) {
        const struct statement *other = &outline->entries[i].statement;
        statement->copies +=
            other->text == statement->text && other->function == statement->function;
        if (other == statement)
            statement->rank = statement->copies;
        else if (other->shape == statement->shape)
            statement->is_unique = false;
    }
}

uint32_t outline_find_function(const struct outline *outline, uint64_t name)
{
    uint32_t line = 0;
    for (size_t i = 0; i < outline->count; i++) {
        const struct outline_entry *entry = &outline->entries[i];
        if (!entry->name_line || entry->statement.function != name)
            continue;
        if (line)
            return 0;
        line = entry->name_line;
    }
    return line;
}

bool outline_find(struct outline *outline, uint32_t line, uint32_t column, uint32_t variable,
                  struct statement *statement)
{
    struct outline_entry *entries = outline->entries;
    size_t count = outline->count, after = 0;
    for (size_t end = count; after < end;) {
        size_t middle = after + (end - after) / 2;
        const struct outline_entry *entry = &entries[middle];
        if (entry->line < line || (entry->line == line && entry->column <= column))
            after = middle + 1;
        else
            end = middle;
    }
    size_t found = after && entries[after - 1].last_line >= line ? after - 1 : after;
    while (variable && found < count && entries[found].line <= line &&
           !statement_names(&entries[found].statement, variable))
        found++;
    if (found == count || entries[found].line > line)
        return false;
    if (!entries[found].statement.copies)
        count_copies(outline, &entries[found].statement);
    *statement = entries[found].statement;
    return true;
}
