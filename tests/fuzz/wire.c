/* A message from the socket or the spool, on its way to the store. */
#include "lib/report/message.h"
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wire_header header;
    if (!wire_get_header((struct bytes){data, size}, &header))
        return 0;
    AUTO_REPORT struct report report = report_empty();
    struct bytes records = {data + WIRE_HEADER_SIZE, size - WIRE_HEADER_SIZE};
    if (report_from_records(&report, records, NULL, 0) == 0)
        finish_and_read_back(&report);
    return 0;
}
