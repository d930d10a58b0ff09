/* One attempt at one report, from the store to the server. */
#pragma once

#include "daemon/forwarder/ledger.h"
#include "daemon/forwarder/sentry.h"

/* Returns the report's new state. After LEDGER_WAITING, `answer` has the cause. A report that is
 * refused or unreadable is named in the log. */
enum ledger_state deliver(struct sentry *sentry, struct store *store,
                          const struct ledger_item *item, struct sentry_answer *answer);
