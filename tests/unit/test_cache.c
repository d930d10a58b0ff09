/* The cache's folder, with files that have only the right names, sizes and times. */
#include <stdio.h>
#include <time.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/cache/build_ids.h"
#include "lib/cache/evict.h"
#include "lib/cache/failure.h"
#include "tests/unit/unit.h"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
    LIMIT = 1 << 20,
    INDEX_SIZE = 280 << 10, /* three fit in nine tenths of the limit, and four not in all of it */
};

static struct buffer folder_name;
static const char *folder;

static void remove_folder(void)
{
    folder_remove(folder);
}

/* Each test has a process of its own. */
static void make_folder(void)
{
    ck_assert_int_eq(file_make_temporary_directory("symd-cache", &folder_name), 0);
    folder = buffer_text(&folder_name);
    atexit(remove_folder);
}

static struct cache_key key_of(unsigned number)
{
    return cache_key_of(&number, sizeof number);
}

static bool exists(struct folder_path path)
{
    return access(path.text, F_OK) == 0;
}

static struct folder_path add_file(const char *name, const char *suffix, off_t size, time_t age)
{
    struct folder_path path = folder_path(folder, name, suffix);
    AUTO_CLOSE int fd = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct timespec then = {.tv_sec = time(NULL) - age};
    ck_assert(fd >= 0 && ftruncate(fd, size) == 0 &&
              futimens(fd, (struct timespec[]){then, then}) == 0);
    return path;
}

/* It was built and last used `age` ago, of a module that was `module_age` old then. */
static struct folder_path add_index(unsigned number, time_t age, time_t module_age)
{
    struct cache_key key = key_of(number);
    cache_key_set_time(&key, (uint64_t)(time(NULL) - age - module_age) * 1000000000);
    return add_file(key.text, SUFFIX_INDEX, INDEX_SIZE, age);
}

/* As the indexer does it. */
static struct folder_path store_index(unsigned number, time_t module_age, uint64_t limit)
{
    struct folder_path path = add_index(number, 0, module_age);
    evict_after_adding(folder, limit, path.text, INDEX_SIZE);
    return path;
}

START_TEST(the_least_recently_used_index_goes_and_no_foreign_file)
{
    make_folder();
    struct folder_path foreign = add_file("notes", SUFFIX_INDEX, LIMIT, 9 * DAY);
    struct folder_path recent = add_index(1, HOUR, 9 * DAY), oldest = add_index(2, DAY, 9 * DAY);
    struct folder_path older = add_index(3, 2 * HOUR, 9 * DAY);
    struct folder_path newest = store_index(4, 9 * DAY, LIMIT);
    ck_assert(!exists(oldest));
    ck_assert(exists(foreign) && exists(recent) && exists(older) && exists(newest));
}
END_TEST

START_TEST(indexes_of_fresh_links_push_out_each_other)
{
    make_folder();
    struct folder_path library = add_index(0, 3 * DAY, 100 * DAY);
    for (unsigned link = 1; link <= 20; link++)
        ck_assert(exists(store_index(link, 0, LIMIT)));
    struct cache_usage usage;
    ck_assert_int_eq(evict_measure(folder, &usage), 0);
    ck_assert_uint_eq(usage.indexes, 3);
    ck_assert(exists(library));
}
END_TEST

START_TEST(the_newest_index_stays_although_it_is_past_the_limit)
{
    make_folder();
    struct folder_path older = add_index(1, HOUR, 9 * DAY);
    ck_assert(exists(store_index(2, 0, INDEX_SIZE / 2)) && !exists(older));
}
END_TEST

static void add_lists_and_two_indexes(unsigned count, bool lists_stay, uint64_t indexes_left)
{
    make_folder();
    for (unsigned i = 0; i < count; i++)
        add_file(key_of(i).text, SUFFIX_BUILD_ID, sizeof(struct build_id_links), HOUR);
    add_index(1, 0, 0);
    store_index(2, 0, LIMIT);
    bool has_all = true;
    for (unsigned i = 0; i < count; i++)
        has_all &= exists(folder_path(folder, key_of(i).text, SUFFIX_BUILD_ID));
    struct cache_usage usage;
    ck_assert_int_eq(evict_measure(folder, &usage), 0);
    ck_assert(has_all == lists_stay);
    ck_assert_uint_eq(usage.indexes, indexes_left);
}

START_TEST(lists_of_build_ids_outlive_indexes)
{
    add_lists_and_two_indexes(340, true, 1);
}
END_TEST

START_TEST(lists_of_build_ids_do_not_crowd_out_indexes)
{
    add_lists_and_two_indexes(800, false, 2);
}
END_TEST

START_TEST(what_a_killed_indexer_left_goes_and_what_a_live_one_has_stays)
{
    make_folder();
    struct cache_key killed = key_of(1), alive = key_of(2);
    struct folder_path half = add_file(killed.text, SUFFIX_TEMPORARY, 4, 0);
    struct folder_path lock = add_file(killed.text, SUFFIX_LOCK, 0, 0);
    struct folder_path growing = add_file(alive.text, SUFFIX_TEMPORARY, 4, 0);
    AUTO_CLOSE int held = folder_lock(folder, alive.text, false);
    ck_assert_int_ge(held, 0);
    store_index(3, 0, LIMIT);
    ck_assert(!exists(half) && !exists(lock) && exists(growing));
}
END_TEST

START_TEST(a_failure_counts_under_its_conditions_until_it_expires_or_is_pruned)
{
    make_folder();
    struct cache_key key = key_of(1), other = key_of(2);
    struct indexer_problem problem;
    failure_record(folder, &key, "3 MiB", "it ran out of memory");
    ck_assert(failure_is_on_record(folder, &key, "3 MiB", &problem));
    ck_assert_str_eq(problem.text, "it ran out of memory");
    ck_assert(!failure_is_on_record(folder, &key, "4 MiB", &problem));
    ck_assert(!failure_is_on_record(folder, &other, "3 MiB", &problem));

    struct timespec then = {.tv_sec = time(NULL) - FAILURE_SECONDS};
    utimensat(AT_FDCWD, folder_path(folder, key.text, SUFFIX_FAILURE).text,
              (struct timespec[]){then, then}, 0);
    ck_assert(!failure_is_on_record(folder, &key, "3 MiB", &problem));

    failure_record(folder, &key, "3 MiB", "again");
    ck_assert_int_eq(evict_down_to(folder, 0, &(struct cache_usage){0}), 0);
    ck_assert(!failure_is_on_record(folder, &key, "3 MiB", &problem));
}
END_TEST

static struct build_id_links link_index(unsigned number, uint64_t sample, uint64_t checksum)
{
    struct index_info info = {.build_id = {.size = 2, .bytes = {0xab, 0xcd}},
                              .code_sample = sample,
                              .code_checksum = checksum};
    build_id_links_add(folder, &info, &(struct build_id_link){.key = key_of(number)});
    struct build_id_links links;
    build_id_links_read(folder, &info.build_id, &links);
    return links;
}

START_TEST(a_build_id_lists_its_latest_indexes_once_each)
{
    make_folder();
    for (unsigned number = 0; number <= BUILD_ID_LINKS_MAX; number++)
        link_index(number, 0, 0);
    struct build_id_links links = link_index(2, 0, 0);
    ck_assert_uint_eq(links.count, BUILD_ID_LINKS_MAX);
    for (unsigned i = 0; i < BUILD_ID_LINKS_MAX; i++) {
        /* 2, and then 16 down to 3, and 1. */
        struct cache_key wanted = key_of(i == 0                       ? 2
                                         : i < BUILD_ID_LINKS_MAX - 1 ? BUILD_ID_LINKS_MAX + 1 - i
                                                                      : 1);
        ck_assert_str_eq(links.links[i].key.text, wanted.text);
    }
}
END_TEST

START_TEST(a_build_id_is_ambiguous_for_good_once_its_code_has_differed)
{
    make_folder();
    ck_assert(!link_index(1, 7, 0).ambiguous); /* a part has only the sample */
    ck_assert(!link_index(2, 7, 70).ambiguous);
    ck_assert(!link_index(3, 0, 0).ambiguous); /* a debug file has no code */
    ck_assert(link_index(4, 7, 71).ambiguous);
    ck_assert(link_index(2, 7, 70).ambiguous);
}
END_TEST

UNIT_SUITE("cache", the_least_recently_used_index_goes_and_no_foreign_file,
           indexes_of_fresh_links_push_out_each_other,
           the_newest_index_stays_although_it_is_past_the_limit, lists_of_build_ids_outlive_indexes,
           lists_of_build_ids_do_not_crowd_out_indexes,
           what_a_killed_indexer_left_goes_and_what_a_live_one_has_stays,
           a_failure_counts_under_its_conditions_until_it_expires_or_is_pruned,
           a_build_id_lists_its_latest_indexes_once_each,
           a_build_id_is_ambiguous_for_good_once_its_code_has_differed)
