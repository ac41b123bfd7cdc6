// The compiler splits a coroutine into a ramp, a resume part and a destroy part.
#include <coroutine>

static volatile int sink;

struct Generator {
    struct promise_type {
        int value = 0;
        Generator get_return_object()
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
        std::suspend_always yield_value(int yielded)
        {
            value = yielded;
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

    bool advance() const
    {
        handle.resume();
        return !handle.done();
    }
};

__attribute__((noinline)) Generator numbers(int count)
{
    for (int i = 0; i < count; i++) {
        if (i % 3 == 0)
            co_yield i + sink;
        else
            co_yield -i;
    }
}

__attribute__((noinline)) static Generator positive(Generator source)
{
    while (source.advance()) {
        if (source.handle.promise().value > 0)
            co_yield source.handle.promise().value;
    }
    source.handle.destroy();
}

int main()
{
    for (int round = 1; round <= 3; round++) {
        Generator generator = positive(numbers(round * 15));
        while (generator.advance())
            sink = generator.handle.promise().value % 5;
        generator.handle.destroy();
    }
    return 0;
}
