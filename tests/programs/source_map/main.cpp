// Functions in the places where C++ compilers hide them: namespaces, classes, other functions and coroutines.
#include "shared.h"

#include <coroutine>
#include <cstdio>

namespace outer::inner
{
struct Counter {
    int total = 0;
    int add(int value);
    int twice(int value)
    {
        return add(value) + mix(value);
    }
    ~Counter()
    {
        std::printf("%d\n", total);
    }
};

__attribute__((noinline)) int Counter::add(int value)
{
    if (value == 999)
        throw value;
    return total += walk(value, total);
}

namespace
{
__attribute__((noinline)) int with_local_class(int value)
{
    struct Local {
        __attribute__((noinline)) static int run(int from)
        {
            return walk(from, from);
        }
    };
    auto lambda = [value](int by) __attribute__((noinline)) { return mix(value * by); };
    return Local::run(value) + lambda(value + 2);
}
} // namespace
} // namespace outer::inner

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) Task produce(outer::inner::Counter &counter, int count)
{
    for (int i = 0; i < count; i++) {
        counter.twice(i);
        co_await std::suspend_always{};
    }
}

int main(int count, char **)
{
    outer::inner::Counter counter;
    Task task = produce(counter, count);
    while (!task.handle.done())
        task.handle.resume();
    task.handle.destroy();
    return counter.twice(outer::inner::with_local_class(count)) + in_both_units(count) + other_work(count) +
           twin_one(count) + twin_two(count);
}
