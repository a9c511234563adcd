#include "transport/rank/core/match.h"

#include "transport/rank/core/vendor.h"

#include <utlist.h>

static bool tags_match(uint64_t sent, uint64_t wanted, uint64_t mask)
{
    return ((sent ^ wanted) & mask) == 0;
}

void match_post(struct request *receive)
{
    receive->posted = true;
    DL_APPEND(receive->mailbox->posted, receive);
}

void match_unpost(struct request *receive)
{
    if (receive->posted)
        DL_DELETE(receive->mailbox->posted, receive);
    receive->posted = false;
}

void match_arrival(struct mailbox *mailbox, struct arrival *arrival, bool holds)
{
    struct request *receive, *next;

    if (!holds) {
        DL_APPEND(mailbox->unseen, arrival);
        mailbox->has_unseen = true;
        return;
    }
    DL_FOREACH_SAFE (mailbox->posted, receive, next) {
        if (!tags_match(arrival->tag, receive->tag, receive->tag_mask))
            continue;
        bool is_ours = vendor_withdraw(receive);
        match_unpost(receive);
        if (is_ours) {
            arrival_match(arrival, receive);
            return;
        }
    }
    DL_APPEND(mailbox->unexpected, arrival);
}

void match_unseen(struct mailbox *mailbox)
{
    struct arrival *arrival, *next;

    if (!mailbox->unseen)
        return;
    DL_FOREACH_SAFE (mailbox->unseen, arrival, next)
        match_arrival(mailbox, arrival, true);
    mailbox->unseen = nullptr;
    mailbox->has_unseen = false;
}

struct arrival *match_probe(struct mailbox *mailbox, uint64_t tag, uint64_t mask, bool take)
{
    struct arrival *arrival;

    DL_FOREACH (mailbox->unexpected, arrival)
        if (tags_match(arrival->tag, tag, mask))
            break;
    if (arrival && take)
        DL_DELETE(mailbox->unexpected, arrival);
    return arrival;
}
