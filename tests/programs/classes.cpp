// Virtual calls, templates, lambdas, static and thread-local initializers, and an exception.
#include <algorithm>

static volatile int sink;
static volatile int size = 24;

namespace shapes
{

struct Shape {
    virtual ~Shape()
    {
        sink = sink + 1;
    }
    virtual int area() const = 0;
};

struct Named {
    virtual int letters() const = 0;
    virtual ~Named() = default;
};

struct Square : Shape {
    int side;
    __attribute__((noinline)) explicit Square(int length) : side(length)
    {
        if (length > 3)
            sink = length;
    }
    int area() const override
    {
        return side * side;
    }
};

// A call through the second base goes through a thunk.
struct Circle : Shape, Named {
    int radius = size;
    int area() const override
    {
        return radius * radius * 3;
    }
    __attribute__((noinline)) int letters() const override
    {
        return radius > sink ? 6 : 7;
    }
};

} // namespace shapes

namespace
{

template <typename Number, int Step> __attribute__((noinline)) Number sum_to(Number limit)
{
    Number sum = 0;
    for (Number i = 0; i < limit; i += Step)
        sum += i * static_cast<Number>(sink);
    return sum;
}

struct Guard {
    ~Guard()
    {
        sink = sink + 2;
    }
};

__attribute__((noinline)) int checked(int value)
{
    Guard guard;
    if (value == 17)
        throw value;
    return value + sink;
}

} // namespace

shapes::Square square(size);
shapes::Circle circle;
thread_local int per_thread = sum_to<int, 1>(size);
template <int Number> inline int per_instance = sum_to<int, Number>(size);

shapes::Shape *volatile all[] = {&square, &circle, &square};
shapes::Named *volatile named = &circle;

int main()
{
    int values[32] = {};
    const int count = size;
    for (int i = 0; i < count; i++) {
        values[i] = (all[i % 3]->area() * (i + named->letters())) % 31;
        try {
            sink = checked(i) % 8;
        } catch (int thrown) {
            sink = thrown;
        }
    }
    std::sort(values, values + count, [](int a, int b) { return a > b; });
    sink = values[3] + per_thread + per_instance<2> + static_cast<int>(sum_to<long, 3>(count));
    return 0;
}
