#include "daemon/indexer/dwarf/names.h"

enum {
    QUALIFIERS_MAX = 64,
    /* Not in the dwarf.h of Debian 12. */
    LANGUAGE_C_PLUS_PLUS_17 = 0x2a,
    LANGUAGE_C_PLUS_PLUS_20 = 0x2b,
    LANGUAGE_HIP = 0x30,
};

static bool has_namespaces(unsigned language)
{
    switch (language) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANGUAGE_C_PLUS_PLUS_17:
    case LANGUAGE_C_PLUS_PLUS_20:
    case LANGUAGE_HIP:
    case DW_LANG_ObjC_plus_plus:
    case DW_LANG_Rust:
        return true;
    default:
        return false;
    }
}

bool names_find_holder(const struct die *die, enum slot slot, struct die *holder)
{
    if (die_has(die, slot)) {
        *holder = *die;
        return true;
    }
    for (int hops = 0; hops < ORIGIN_CHAIN_MAX && die_follow(die, SLOT_ORIGIN, holder); hops++) {
        if (die_has(holder, slot))
            return true;
        die = holder;
    }
    return false;
}

uint32_t names_declared_line(const struct die *die)
{
    struct die holder;
    if (!names_find_holder(die, SLOT_DECL_LINE, &holder))
        return 0;
    return (uint32_t)die_number(&holder, SLOT_DECL_LINE);
}

const char *names_plain(const struct die *die)
{
    struct die holder;
    if (die_has(die, SLOT_NAME))
        return die_string(die, SLOT_NAME);
    return names_find_holder(die, SLOT_NAME, &holder) ? die_string(&holder, SLOT_NAME) : NULL;
}

static const char *unnamed_container(const struct die *container, const char *member)
{
    if (container->abbreviation->tag == DW_TAG_namespace)
        return "(anonymous namespace)";
    return strncmp(member, "operator()", strlen("operator()")) == 0 ? "{lambda}" : "{unnamed type}";
}

/* A definition can lie outside its namespace or class; its declaration never does. */
static void move_to_declaration(struct die *die)
{
    struct die origin;
    for (int hops = 0; hops < ORIGIN_CHAIN_MAX && die_follow(die, SLOT_ORIGIN, &origin); hops++)
        *die = origin;
}

static const char *qualify(const struct die *die, const char *plain, struct buffer *buffer)
{
    const char *parts[QUALIFIERS_MAX] = {plain};
    size_t count = 1;
    struct die container = *die;
    for (; count < QUALIFIERS_MAX; count++) {
        move_to_declaration(&container);
        if (!die_read_parent(&container, &container))
            break;
        if (!buffer)
            return NULL;
        const char *name = names_plain(&container);
        parts[count] = name ? name : unnamed_container(&container, parts[count - 1]);
    }
    if (count == 1)
        return plain;
    buffer_clear(buffer);
    while (count--) {
        buffer_add_text(buffer, parts[count]);
        buffer_add_text(buffer, count ? "::" : "");
    }
    return memory_text_of(buffer);
}

/* Whether it is the plain name after its containers and a dot. */
static bool is_dotted_name(const char *linkage_name, const char *plain)
{
    size_t length = strlen(linkage_name), own = strlen(plain);
    const char *dot = length > own ? linkage_name + length - own - 1 : "";
    return *dot == '.' && strcmp(dot + 1, plain) == 0;
}

struct die_name names_describe(const struct die *die, unsigned language, struct buffer *buffer)
{
    const char *linkage_name = NULL, *plain = NULL;
    struct die origin;
    const struct die *link = die;
    for (int hops = 0; !linkage_name; hops++, link = &origin) {
        linkage_name = die_string(link, SLOT_LINKAGE_NAME);
        plain = plain ? plain : die_string(link, SLOT_NAME);
        /* After link-time optimization, the unit with the code can be in another language. */
        language = link->unit->language ? link->unit->language : language;
        if (!linkage_name && (hops == ORIGIN_CHAIN_MAX || !die_follow(link, SLOT_ORIGIN, &origin)))
            break;
    }
    bool is_in_c = linkage_name && plain && language_is_c(language);
    /* Zig says that it is C. The symbol of a function that it exports has the plain name. */
    if (is_in_c && is_dotted_name(linkage_name, plain))
        return (struct die_name){linkage_name, plain, NULL};
    /* In C a linkage name is an asm label, such as glibc's __GI_raise, or marks an overload. */
    if (linkage_name && (!is_in_c || names_is_mangled(linkage_name)))
        return (struct die_name){.text = linkage_name};
    if (!plain || !has_namespaces(language))
        return (struct die_name){plain, NULL, linkage_name};
    return (struct die_name){qualify(die, plain, buffer), plain, NULL};
}
