/* JSON as `symctl submit` takes it, and as `symctl show` finds it in the store. */
#include "lib/finish/text.h"
#include "lib/report/message.h"
#include "tests/fuzz/round_trip.h"

static void submit(struct bytes json)
{
    AUTO_REPORT struct report raw = report_empty(), received = report_empty();
    AUTO_BUFFER struct buffer message = {0};
    int fds[WIRE_DESCRIPTORS_MAX];
    if (report_from_json(&raw, json, REPORT_RAW) < 0 || report_to_message(&raw, &message, fds) < 0)
        return;
    struct bytes records = {(const uint8_t *)message.data + WIRE_HEADER_SIZE,
                            message.size - WIRE_HEADER_SIZE};
    if (report_from_records(&received, records, NULL, 0) < 0)
        abort();
    finish_and_read_back(&received);
}

static void show(struct bytes json)
{
    AUTO_REPORT struct report stored = report_empty();
    AUTO_BUFFER struct buffer out = {0};
    if (report_from_json(&stored, json, REPORT_FINISHED) < 0)
        return;
    report_to_text(&stored, &out);
    report_to_json(&stored, REPORT_RAW, &out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    submit((struct bytes){data, size});
    show((struct bytes){data, size});
    return 0;
}
