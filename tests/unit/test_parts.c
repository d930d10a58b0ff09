/* Files of partial indexes, made for the purpose: each covers one range of addresses. */
#include <sys/mman.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/index/parts.h"
#include "lib/index/writer.h"
#include "tests/unit/unit.h"

enum {
    WHOLE = 0, /* as a share */
    RANGE_SIZE = 0x10,
};

static int new_file(void)
{
    return memfd_create("parts", MFD_CLOEXEC);
}

/* An index is known again by its `load_start`. */
static void append_index(int file, uint16_t share, uint64_t start)
{
    struct index_writer writer;
    index_writer_init(&writer);
    if (share != WHOLE)
        index_writer_add(&writer, TABLE_COVERAGE, &(struct record){{start, RANGE_SIZE}});
    AUTO_CLOSE int alone = new_file();
    struct index_info info = {.share = share, .load_start = start};
    ck_assert_int_eq(index_writer_finish(&writer, &info, alone), 0);
    index_writer_deinit(&writer);
    AUTO_BUFFER struct buffer bytes = {0};
    lseek(alone, 0, SEEK_SET);
    ck_assert_int_eq(file_read_all(alone, SIZE_MAX / 2, &bytes), 0);
    ck_assert_int_eq(file_write_all(file, bytes.data, bytes.size), 0);
}

static uint64_t size_of(int file)
{
    return (uint64_t)lseek(file, 0, SEEK_END);
}

/* The start of the index that answers for `address`, or 0. */
static uint64_t answering(const struct parts *parts, uint64_t address)
{
    struct index *index = parts_find(parts, address);
    return index ? index_info(index)->load_start : 0;
}

START_TEST(a_part_answers_only_for_what_it_covers)
{
    AUTO_CLOSE int file = new_file();
    AUTO_PARTS struct parts parts = {0};
    append_index(file, 3, 0x100);
    append_index(file, 4, 0x200);
    ck_assert_int_eq(parts_load(&parts, file, size_of(file), false), 0);
    ck_assert_uint_eq(parts.share, 3 + 4);
    ck_assert_uint_eq(answering(&parts, 0x0ff), 0);
    ck_assert_uint_eq(answering(&parts, 0x100), 0x100);
    ck_assert_uint_eq(answering(&parts, 0x10f), 0x100);
    ck_assert_uint_eq(answering(&parts, 0x110), 0);
    ck_assert_uint_eq(answering(&parts, 0x208), 0x200);
}
END_TEST

START_TEST(a_whole_index_takes_the_place_of_parts_before_and_after_it)
{
    AUTO_CLOSE int file = new_file();
    AUTO_PARTS struct parts parts = {0};
    append_index(file, 1, 0x100);
    append_index(file, WHOLE, 0x500);
    append_index(file, 1, 0x200);
    ck_assert_int_eq(parts_load(&parts, file, size_of(file), false), 0);
    ck_assert_uint_eq(parts.share, WHOLE);
    for (uint64_t address = 0x100; address <= 0x300; address += 0x100)
        ck_assert_uint_eq(answering(&parts, address), 0x500);
}
END_TEST

START_TEST(parts_of_an_earlier_file_stay_only_if_they_are_kept)
{
    AUTO_CLOSE int first = new_file(), second = new_file();
    append_index(first, 1, 0x100);
    append_index(second, 1, 0x200);
    for (int keep = 0; keep <= 1; keep++) {
        AUTO_PARTS struct parts parts = {0};
        ck_assert_int_eq(parts_load(&parts, first, size_of(first), false), 0);
        ck_assert_int_eq(parts_load(&parts, second, size_of(second), keep), 0);
        ck_assert_uint_eq(answering(&parts, 0x100), keep ? 0x100 : 0);
        ck_assert_uint_eq(answering(&parts, 0x200), 0x200);
    }
}
END_TEST

START_TEST(a_file_that_ends_inside_a_part_changes_nothing)
{
    AUTO_CLOSE int file = new_file();
    AUTO_PARTS struct parts parts = {0};
    append_index(file, 1, 0x100);
    uint64_t one_part = size_of(file);
    append_index(file, 1, 0x200);
    ck_assert_int_eq(parts_load(&parts, file, one_part, false), 0);
    for (uint64_t size = one_part + 1; size < size_of(file); size++)
        ck_assert_int_eq(parts_load(&parts, file, size, false), -EBADMSG);
    ck_assert_uint_eq(answering(&parts, 0x100), 0x100);
    ck_assert_uint_eq(answering(&parts, 0x200), 0);
}
END_TEST

START_TEST(a_full_set_starts_again_with_the_newest_part)
{
    AUTO_CLOSE int file = new_file();
    AUTO_PARTS struct parts parts = {0};
    const uint64_t newest = (PARTS_MAX + 1) * RANGE_SIZE;
    for (uint64_t start = RANGE_SIZE; start <= newest; start += RANGE_SIZE)
        append_index(file, 1, start);
    ck_assert_int_eq(parts_load(&parts, file, size_of(file), false), 0);
    ck_assert_uint_eq(parts.count, 1);
    ck_assert_uint_eq(answering(&parts, newest), newest);
}
END_TEST

UNIT_SUITE("parts", a_part_answers_only_for_what_it_covers,
           a_whole_index_takes_the_place_of_parts_before_and_after_it,
           parts_of_an_earlier_file_stay_only_if_they_are_kept,
           a_file_that_ends_inside_a_part_changes_nothing,
           a_full_set_starts_again_with_the_newest_part)
