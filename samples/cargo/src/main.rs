//! Finds the start below a limit that has the longest Collatz sequence.

#[inline(never)]
fn steps(mut value: u64) -> u32 {
    let mut count = 0;
    while value != 1 {
        value = if value % 2 == 0 { value / 2 } else { 3 * value + 1 };
        count += 1;
    }
    count
}

fn main() {
    let limit = std::env::args().nth(1).and_then(|text| text.parse().ok()).unwrap_or(1000);
    println!("{}", (1..limit).max_by_key(|&start| steps(start)).unwrap_or(1));
}
