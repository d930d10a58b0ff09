/* Symbols by name, in the C library and in this program, compared with what the loader says. */
#include <dlfcn.h>
#include <link.h>

#include "lib/base/cleanup.h"
#include "lib/cache/cache.h"
#include "tests/unit/unit.h"

static struct cache *cache;
static struct symbols *names;
static uint64_t bias;

/* The cache's folder cannot be made, so the index is kept in memory. */
static void open_module_at(const void *address)
{
    Dl_info info;
    struct link_map *map;
    ck_assert(dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP));
    bias = map->l_addr;
    struct module_file file = {
        .fd = -1, .path = *map->l_name ? map->l_name : "/proc/self/exe", .kind = INDEX_OF_NAMES};
    ck_assert_int_eq(cache_create(&(struct cache_options){.directory = "/dev/null/x"}, &cache), 0);
    ck_assert_int_eq(cache_get(cache, &file, &names), 0);
}

static void close_module(void)
{
    symbols_release(names);
    cache_destroy(cache);
}

/* Returns 1 if the name has one meaning, as it has where an exported symbol hides local ones. */
static int find_address(const char *name, uint64_t *address)
{
    struct index_symbol first, second;
    int found = index_find_symbol(symbols_index(names), name, 0, &first);
    if (found <= 0)
        return found;
    *address = first.address;
    found = index_find_symbol(symbols_index(names), name, 1, &second);
    return found < 0 ? found : !found || second.is_exported != first.is_exported;
}

static void expect(const char *name, const void *loaded)
{
    uint64_t address;
    ck_assert_msg(find_address(name, &address) == 1, "%s", name);
    ck_assert_uint_eq(address + bias, (uintptr_t)loaded);
}

START_TEST(exported_symbols_and_their_aliases_are_found)
{
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    open_module_at(dlsym(libc, "raise"));
    static const char *const wanted[] = {"raise", "gsignal", "__libc_start_main", "stdout"};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        expect(wanted[i], dlsym(libc, wanted[i]));
    ck_assert_int_eq(find_address("rais", &(uint64_t){0}), 0);
    ck_assert_int_eq(find_address("", &(uint64_t){0}), 0);
    close_module();
    dlclose(libc);
}
END_TEST

START_TEST(a_local_symbol_is_found_unless_there_are_several)
{
    open_module_at(&bias);
    expect("bias", &bias);
    /* Each file of tests has one. */
    ck_assert_int_eq(find_address("add_suite", &(uint64_t){0}), 0);
    struct index_symbol second;
    ck_assert_int_eq(index_find_symbol(symbols_index(names), "add_suite", 1, &second), 1);
    close_module();
}
END_TEST

UNIT_SUITE("symbol_names", exported_symbols_and_their_aliases_are_found,
           a_local_symbol_is_found_unless_there_are_several)
