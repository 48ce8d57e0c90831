// link: -lhiredis
#include <hiredis/hiredis.h>

int main(void) {
    redisReader *reader = redisReaderCreate();
    void *reply = NULL;
    if (redisReaderFeed(reader, ":42\r\n", 5) != REDIS_OK || redisReaderGetReply(reader, &reply) != REDIS_OK) return 1;
    return !reply || ((redisReply *)reply)->integer != 42;
}
