// link: -pthread
#include <concurrentqueue/moodycamel/concurrentqueue.h>

int main() {
    moodycamel::ConcurrentQueue<int> queue;
    int item = 0;
    return !queue.enqueue(42) || !queue.try_dequeue(item) || item != 42;
}
