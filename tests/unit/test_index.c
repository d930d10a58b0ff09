#include <stdio.h>
#include <sys/mman.h>

#include "daemon/indexer/elf/intervals.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/index/rows.h"
#include "lib/index/writer.h"
#include "tests/unit/unit.h"

enum {
    VARIABLE_COUNT = 600,
    SPACE = 200,
};

/* Seeded, and of every width up to `bits` alike. */
static uint64_t random_number(unsigned bits)
{
    static uint64_t state = 1;
    uint64_t halves[2];
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        halves[i] = state ^ state >> 32;
    }
    return halves[0] >> (63 - halves[1] % bits);
}

static void write_variables(struct source_variable *variables, unsigned bits, struct buffer *file)
{
    struct index_writer writer;
    index_writer_init(&writer);
    for (size_t i = 0; i < VARIABLE_COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "name%zu", i);
        variables[i] = (struct source_variable){.start = (UINT64_C(1) << (bits - 1)) + 2 * i,
                                                .size = random_number(bits),
                                                .line = (uint32_t)random_number(32)};
        index_writer_add(&writer, TABLE_VARIABLES,
                         &(struct record){{
                             [VARIABLE_ADDRESS] = variables[i].start,
                             [VARIABLE_SIZE] = variables[i].size,
                             [VARIABLE_NAME] = index_writer_add_string(&writer, name),
                             [VARIABLE_LINE] = variables[i].line,
                         }});
    }
    AUTO_CLOSE int fd = memfd_create("index", MFD_CLOEXEC);
    ck_assert_int_eq(index_writer_finish(&writer, &(struct index_info){0}, fd), 0);
    index_writer_deinit(&writer);
    lseek(fd, 0, SEEK_SET);
    ck_assert_int_eq(file_read_all(fd, SIZE_MAX / 2, file), 0);
}

/* Every answer is right, or the damage is reported. Returns whether it was. */
static bool read_variables(struct bytes file, const struct source_variable *variables)
{
    struct index *index;
    struct cursor rest = cursor_over(file);
    if (index_open(&rest, &index) < 0)
        return true;
    int found = 1;
    bool right = true;
    for (size_t i = 0; i < VARIABLE_COUNT && found >= 0; i++) {
        struct source_variable read;
        found = index_find_data(index, variables[i].start, &read);
        right &= found < 0 ||
                 (found && read.start == variables[i].start && read.size == variables[i].size &&
                  read.line == variables[i].line && strtoul(read.name + 4, NULL, 10) == i);
    }
    index_close(index);
    ck_assert(right);
    return found < 0;
}

START_TEST(columns_of_every_width_are_read_back)
{
    for (unsigned bits = 1; bits <= 64; bits++) {
        struct source_variable variables[VARIABLE_COUNT];
        AUTO_BUFFER struct buffer file = {0};
        write_variables(variables, bits, &file);
        ck_assert(!read_variables(buffer_bytes(&file), variables));
    }
}
END_TEST

START_TEST(a_flipped_bit_or_a_cut_is_noticed)
{
    struct source_variable variables[VARIABLE_COUNT];
    AUTO_BUFFER struct buffer file = {0};
    write_variables(variables, 64, &file);
    uint8_t *data = (uint8_t *)file.data;
    for (size_t at = 0; at < file.size; at += 13) {
        data[at] ^= (uint8_t)(1 << at % 8);
        ck_assert(read_variables(buffer_bytes(&file), variables));
        data[at] ^= (uint8_t)(1 << at % 8);
        ck_assert(read_variables((struct bytes){data, at}, variables));
    }
}
END_TEST

START_TEST(rows_are_read_back)
{
    for (int round = 0; round < 100; round++) {
        struct row rows[ROWS_PER_BLOCK + 1] = {0};
        uint8_t encoded[ROWS_PER_BLOCK * ROW_SIZE_MAX], *end = encoded;
        for (size_t i = 1; i <= ROWS_PER_BLOCK; i++) {
            unsigned bits = round % 2 ? 7 : 32;
            rows[i].address = rows[i - 1].address + 1 + random_number(bits);
            rows[i].line = rows[i - 1].line + (uint32_t)random_number(bits) - 2;
            rows[i].file = (uint32_t)random_number(bits);
            rows[i].column = (uint32_t)random_number(bits);
            rows[i].discriminator = (uint32_t)random_number(bits);
            rows[i].scope = (uint32_t)random_number(bits);
            end = row_encode(end, &rows[i - 1], &rows[i]);
        }
        for (size_t i = 0; i < ROWS_PER_BLOCK; i++) {
            struct cursor cursor = cursor_over((struct bytes){encoded, (size_t)(end - encoded)});
            struct row found = row_find(&cursor, rows[i + 1].address - 1);
            ck_assert_mem_eq(&found, &rows[i], offsetof(struct row, scope) + sizeof found.scope);
        }
    }
}
END_TEST

START_TEST(the_highest_owner_wins_where_intervals_overlap)
{
    for (size_t count = 0; count < 150; count++) {
        interval_vector intervals = {0}, flat = {0};
        size_t painted[2 * SPACE] = {0}, hint = 0;
        for (size_t owner = 1; owner <= count; owner++) {
            uint64_t start = random_number(64) % SPACE, end = start + random_number(6);
            intervals_add(&intervals, start << 4, end << 4, owner);
            for (uint64_t at = start; at < end; at++)
                painted[at] = owner;
        }
        intervals_flatten(&intervals, &flat);
        bool right = true;
        for (uint64_t at = 0; at < COUNT_OF(painted); at++) {
            uint64_t asked = count % 2 ? at : random_number(64) % COUNT_OF(painted);
            const struct interval *found = intervals_find_from(&flat, asked << 4, &hint);
            right &= (found ? found->owner : 0) == painted[asked];
        }
        ck_assert(right);
        free(intervals.items);
        free(flat.items);
    }
}
END_TEST

UNIT_SUITE("index", columns_of_every_width_are_read_back, a_flipped_bit_or_a_cut_is_noticed,
           rows_are_read_back, the_highest_owner_wins_where_intervals_overlap)
