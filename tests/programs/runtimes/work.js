// Spends the given seconds in leaf(), always below outer() and middle().
function leaf(count) {
    const seen = new Map();
    for (let i = 0; i < count; i++) seen.set(String(i * 7), [i].map(x => x + 1));
    return JSON.stringify([...seen.keys()].sort()).replace(/1+/g, "x").length;
}

function fibonacci(n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function middle(count) {
    return leaf(count) + fibonacci(18);
}

function outer(seconds) {
    for (const end = Date.now() + 1000 * seconds; Date.now() < end; ) middle(200);
}

outer(Number(process.argv[2]));
