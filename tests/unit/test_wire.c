#include <errno.h>
#include <stdlib.h>

#include "lib/report/message.h"
#include "lib/report/resolve.h"
#include "tests/unit/unit.h"

/* A NOTE of key "k" and value "vv", spelled out from docs/formats.md. */
static const uint8_t note[] = {8, 0, 11, 0, 0, 0, 1, 0, 0, 0, 'k', 2, 0, 0, 0, 'v', 'v'};

static void put_note(struct wire_writer *writer)
{
    size_t mark = wire_begin_record(writer, WIRE_NOTE);
    wire_put_text(writer, "k");
    wire_put_text(writer, "vv");
    wire_end_record(writer, mark);
}

START_TEST(a_writer_counts_what_does_not_fit_and_stays_in_its_memory)
{
    for (size_t capacity = 0; capacity <= sizeof note; capacity++) {
        uint8_t memory[sizeof note + 1];
        memset(memory, 0xee, sizeof memory);
        struct wire_writer writer = {memory, capacity, 0};
        put_note(&writer);
        ck_assert_uint_eq(writer.size, sizeof note);
        for (size_t i = capacity; i < sizeof memory; i++)
            ck_assert_uint_eq(memory[i], 0xee);
        if (capacity == sizeof note)
            ck_assert_mem_eq(memory, note, sizeof note);
    }
}
END_TEST

START_TEST(a_record_that_is_cut_anywhere_is_refused)
{
    for (size_t size = 1; size <= sizeof note; size++) {
        AUTO_REPORT struct report report = report_empty();
        ck_assert_int_eq(report_from_records(&report, (struct bytes){note, size}, NULL, 0),
                         size < sizeof note ? -EINVAL : 0);
        if (size == sizeof note)
            ck_assert_str_eq(report.notes[0].value, "vv");
    }
}
END_TEST

static int first_module_over(const struct report *report, uint64_t address)
{
    for (size_t i = 0; i < report->module_count; i++)
        if (report->modules[i].start <= address && address < report->modules[i].end)
            return (int)i;
    return REPORT_NO_MODULE;
}

START_TEST(an_address_belongs_to_the_first_module_that_covers_it)
{
    for (unsigned round = 0; round < 50; round++) {
        unsigned seed = round;
        AUTO_REPORT struct report report = report_empty();
        for (int i = 0; i < 12; i++) {
            struct report_module *module = report_add_module(&report);
            module->start = (uint64_t)(rand_r(&seed) % 100);
            module->end = module->start + (uint64_t)(rand_r(&seed) % 25);
        }
        for (uint64_t address = 0; address < 130; address++)
            report_add_location(&report, LOCATION_PENDING)->address = address;
        report_bind_modules(&report);
        for (size_t i = 0; i < report.location_count; i++)
            if (report.locations[i].module != first_module_over(&report, i))
                ck_abort_msg("address %zu in round %u", i, round);
    }
}
END_TEST

UNIT_SUITE("wire", a_writer_counts_what_does_not_fit_and_stays_in_its_memory,
           a_record_that_is_cut_anywhere_is_refused,
           an_address_belongs_to_the_first_module_that_covers_it)
