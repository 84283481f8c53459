#include "server/sessions/purse.h"

bool purse_pay(struct purse *purse, size_t bytes, struct error *err) {
    size_t prepaid = LESSER(bytes, purse->reserved);
    struct error refusal;
    enum reservation outcome = account_reserve(purse->account, (struct charge){bytes - prepaid}, &refusal);
    purse->lacking = outcome == FITS_LATER ? bytes - prepaid : 0;
    if (outcome == RESERVED) purse->reserved -= prepaid;
    if (outcome == NEVER_FITS) *err = refusal;
    return outcome == RESERVED;
}

bool purse_excuse(struct purse *purse, size_t bytes) {
    struct account *account = purse->account;
    if (!bytes || account == account_tenant(account) || account->excused + bytes > account->limit)
        return false;
    account->excused += bytes;
    purse->excused += bytes;
    return true;
}

void purse_empty(struct purse *purse) {
    if (purse->reserved) account_refund(purse->account, (struct charge){purse->reserved});
    if (purse->excused) purse->account->excused -= purse->excused;
    *purse = (struct purse){purse->account};
}
