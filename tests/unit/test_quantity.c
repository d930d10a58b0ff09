#include "lib/base/cleanup.h"
#include "lib/base/quantity.h"
#include "tests/unit/unit.h"

START_TEST(sizes)
{
    uint64_t bytes;
    ck_assert(quantity_parse_size("512", &bytes) && bytes == 512);
    ck_assert(quantity_parse_size("3k", &bytes) && bytes == 3072);
    ck_assert(quantity_parse_size("4 GiB", &bytes) && bytes == UINT64_C(4294967296));
    const char *const bad[] = {"", "-1", "1.5G", "G", "1iB", "1GG", "16777216T"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!quantity_parse_size(bad[i], &bytes), "%s", bad[i]);
}
END_TEST

START_TEST(durations)
{
    uint64_t seconds;
    ck_assert(quantity_parse_duration("0", &seconds) && seconds == 0);
    ck_assert(quantity_parse_duration("15min", &seconds) && seconds == 900);
    ck_assert(quantity_parse_duration("2w", &seconds) && seconds == 1209600);
    const char *const bad[] = {"", "30", "1M", "1h30m", "-1s", "18446744073709551615m"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!quantity_parse_duration(bad[i], &seconds), "%s", bad[i]);
}
END_TEST

UNIT_SUITE("quantity", sizes, durations)
