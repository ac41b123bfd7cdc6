// Ways in which C++ code gets another name or place than the source gives it. See arms.h.
#include "arms.h"

#include <coroutine>

APART static void file_local(unsigned x)
{
    if (x % 16 < 13)
        yes("file_local");
    else
        no("not file_local");
}

static INLINED void local_inlined(unsigned x)
{
    if (x % 16 < 3)
        yes("local_inlined");
    else
        no("not local_inlined");
}

// GCC inlines it late, and leaves no symbol.
static void called_once(unsigned x)
{
    if (x % 16 < 12)
        yes("called_once");
    else
        no("not called_once");
}

namespace
{
APART void unnamed_space(unsigned x)
{
    if (x % 16 < 2)
        yes("unnamed_space");
    else
        no("not unnamed_space");
}

// Inlined at one call and not at the other.
void both_ways(unsigned x)
{
    if (x % 16 < 14)
        yes("both_ways");
    else
        no("not both_ways");
}

struct Hidden {
    APART explicit Hidden(unsigned x)
    {
        if (x % 16 < 4)
            yes("hidden_constructor");
        else
            no("not hidden_constructor");
    }
};
} // namespace

void (*volatile by_pointer)(unsigned) = both_ways;

template <unsigned limit> APART void instance(unsigned x)
{
    if (x % 16 < limit)
        yes(limit < 8 ? "low_instance" : "high_instance");
    else
        no(limit < 8 ? "not low_instance" : "not high_instance");
}

template <class Step> APART void repeat(Step step)
{
    for (unsigned x = 0; x < rounds; x++)
        step(x);
}

APART void lambdas()
{
    repeat([](unsigned x) {
        if (x % 16 < 3)
            yes("inlined_lambda");
        else
            no("not inlined_lambda");
    });
    repeat([](auto x) {
        if (x % 16 < 13)
            yes("generic_lambda");
        else
            no("not generic_lambda");
    });
    unsigned limit = rounds / 16;
    repeat([&limit, // The capture list is longer than a line.
            unused = 0](unsigned x) APART {
        if (x % 16 < limit)
            yes("called_lambda");
        else
            no("not called_lambda");
    });
    repeat([](unsigned outer) {
        auto inner = [](unsigned x) {
            if (x % 16 < 14)
                yes("inner_lambda");
            else
                no("not inner_lambda");
        };
        inner(outer);
    });
}

void (*volatile converted)(unsigned) = [](unsigned x) {
    if (x % 16 < 2)
        yes("converted_lambda");
    else
        no("not converted_lambda");
};

// Its lambda has a symbol that other units share.
APART inline void shared_lambdas()
{
    repeat([](unsigned x) {
        if (x % 16 < 12)
            yes("shared_lambda");
        else
            no("not shared_lambda");
    });
}

// Its complete and base constructors are one function with two names, and so are its destructors.
struct Aliased {
    APART explicit Aliased(unsigned x);
    APART ~Aliased();
    unsigned x;
};

Aliased::Aliased(unsigned x) : x(x)
{
    if (x % 16 < 3)
        yes("constructor");
    else
        no("not constructor");
}

Aliased::~Aliased()
{
    if (x % 16 < 13)
        yes("destructor");
    else
        no("not destructor");
}

struct Inlined {
    INLINED explicit Inlined(unsigned x)
    {
        if (x % 16 < 14)
            yes("inlined_constructor");
        else
            no("not inlined_constructor");
    }
};

// Too large for GCC to inline before it reads the profile.
struct Larger {
    explicit Larger(unsigned x)
    {
        if (x % 16 < 3)
            yes("larger_constructor");
        else
            no("not larger_constructor");
        no("");
    }
};

struct Left {
    virtual void left()
    {
    }
};

struct Right {
    virtual void turn(unsigned x) = 0;
};

struct Both : Left, Right {
    void turn(unsigned x) override;
};

void Both::turn(unsigned x)
{
    if (x % 16 < 2)
        yes("thunk");
    else
        no("not thunk");
}

// A virtual base makes two functions of its constructor.
struct Diamond : virtual Right {
    APART explicit Diamond(unsigned x);
    APART void turn(unsigned x) override;
};

Diamond::Diamond(unsigned x)
{
    if (x % 16 < 4)
        yes("complete_constructor");
    else
        no("not complete_constructor");
}

void Diamond::turn(unsigned x)
{
    if (x % 16 < 13)
        yes("virtual_thunk");
    else
        no("not virtual_thunk");
}

APART void fail()
{
    if (rounds)
        throw 1;
}

APART void exceptions()
{
    try {
        for (unsigned x = 0; x < rounds; x++) {
            if (x % 16 < 3)
                yes("try_block");
            else
                no("not try_block");
        }
        fail();
    } catch (int) {
        for (unsigned x = 0; x < rounds; x++) {
            if (x % 16 < 14)
                yes("catch_block");
            else
                no("not catch_block");
        }
    }
}

__attribute__((target("default"))) void versioned(unsigned)
{
    no("");
}

__attribute__((target("sse3"))) void versioned(unsigned x)
{
    if (x % 16 < 2)
        yes("versioned");
    else
        no("not versioned");
}

__attribute__((target_clones("sse3", "default"))) void cloned(unsigned x)
{
    if (x % 16 < 13)
        yes("cloned");
    else
        no("not cloned");
}

APART void choose_version(unsigned x)
{
    versioned(x);
    cloned(x);
}

APART void parallel_loop()
{
#pragma omp parallel for
    for (unsigned x = 0; x < rounds; x++) {
        if (x % 16 < 13)
            yes("parallel_loop");
        else
            no("not parallel_loop");
    }
}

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

APART Task coroutine()
{
    for (unsigned x = 0;; x++) {
        if (x % 16 < 3)
            yes("coroutine");
        else
            no("not coroutine");
        co_await std::suspend_always{};
    }
}

APART static Task local_coroutine()
{
    for (unsigned x = 0;; x++) {
        if (x % 16 < 14)
            yes("local_coroutine");
        else
            no("not local_coroutine");
        co_await std::suspend_always{};
    }
}

APART void finish(Task task)
{
    for (unsigned x = 0; x < rounds; x++)
        task.handle.resume();
    task.handle.destroy();
}

APART void turn(Right &right, unsigned x)
{
    Right *volatile unknown = &right;
    unknown->turn(x);
}

extern "C" void run_constructs()
{
    for (unsigned x = 0; x < rounds; x++) {
        file_local(x);
        local_inlined(x);
        unnamed_space(x);
        called_once(x);
        both_ways(x);
        by_pointer(rounds + 5 * x);
        instance<3>(x);
        instance<12>(x);
        converted(x);
        Aliased aliased(x);
        Inlined inlined(x);
        Larger larger(x);
        Hidden hidden(x);
        Both both;
        turn(both, x);
        Diamond diamond(x);
        turn(diamond, x);
        choose_version(x);
    }
    lambdas();
    shared_lambdas();
    exceptions();
    parallel_loop();
    finish(coroutine());
    finish(local_coroutine());
}
