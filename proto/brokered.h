/* How the broker starts a uid's server: `symd --brokered --config FILE`, already as that uid.
 * Each packet on the channel is one byte and one connection. The server stops when the channel
 * closes, or when it has been idle. */
#pragma once

#define BROKERED_OPTION "brokered"

enum {
    BROKERED_CHANNEL_FD = 3,
    /* The exit status when reports are left in the journal. 1 means that it could not start. */
    BROKERED_UNFINISHED = 75,
};
