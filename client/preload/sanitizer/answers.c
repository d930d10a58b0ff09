#include "client/preload/sanitizer/answers.h"

enum {
    SLOT_SPAN = 4, /* no call instruction is much shorter */
    SLOTS_BETWEEN_MODULES = 40503,
};

static uint32_t key_of(const struct question *question)
{
    return question->module->serial << 2 | question->kind;
}

/* Neighbours share a page, since touching one costs more than a look-up. */
static size_t slot_of(const struct question *question)
{
    uint64_t first = (uint64_t)key_of(question) * SLOTS_BETWEEN_MODULES;
    return (first + question->offset / SLOT_SPAN) % ANSWER_SLOT_COUNT;
}

void answers_add(struct answers *answers, const struct question *question, struct bytes answer)
{
    if (answer.size >= ANSWER_STORE_SIZE - answers->store_used) {
        __builtin_memset(answers->slots, 0, sizeof answers->slots);
        answers->store_used = 0;
    }
    struct wire_writer store = {(uint8_t *)answers->store, ANSWER_STORE_SIZE, answers->store_used};
    answers->slots[slot_of(question)] =
        (struct answer_slot){question->offset, key_of(question), (uint32_t)store.size};
    wire_put_bytes(&store, answer.data, answer.size);
    wire_put_integer(&store, 0, 1);
    answers->store_used = store.size;
}

const char *answers_find(const struct answers *answers, const struct question *question)
{
    const struct answer_slot *slot = &answers->slots[slot_of(question)];
    bool is_there = slot->key == key_of(question) && slot->offset == question->offset;
    return is_there ? answers->store + slot->text : NULL;
}
