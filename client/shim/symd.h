/* libsymd: builds a raw report and hands it to the symd daemon. */
#ifndef SYMD_H
#define SYMD_H
#endif
